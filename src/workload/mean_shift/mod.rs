//! Mean shift with a uniform kernel. Coordinates are counted in bandwidths, so that a window is the unit ball.

mod bandwidth;
mod fit;
mod grid;
mod modes;
mod nearest;
mod options;
mod predict;
mod shift;

pub use bandwidth::{Bandwidth, Scales};
pub use fit::{MeanShift, forecast};
pub(super) use grid::Grid;
pub(super) use modes::{distinct_modes, seeds};
pub(super) use nearest::Nearest;
pub use options::Options;
pub use predict::{Predict, Stored};
pub(super) use shift::{Landscape, Shift};
