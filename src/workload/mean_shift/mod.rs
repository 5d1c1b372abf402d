//! Mean shift with a uniform kernel. Coordinates are counted in bandwidths, so that a window is the unit ball.

mod bandwidth;
mod descriptor;
mod estimate;
mod fit;
mod forecast;
mod frame;
mod grid;
mod journeys;
mod landscape;
mod limits;
mod modes;
mod nearest;
mod options;
mod predict;
mod seeds;
mod shift;
mod stand_in;

pub(super) use bandwidth::FARTHEST;
pub use bandwidth::{Bandwidth, Scales};
pub(super) use descriptor::ShiftFlags;
pub(super) use frame::{AXES, sampling_step, widest_columns};
pub(super) use grid::{Grid, Points};
pub(super) use landscape::{Landscape, RESTING};
pub(super) use modes::distinct_modes;
pub(super) use nearest::{Nearest, nearest_points};
pub use options::Options;
pub use predict::Stored;
pub(super) use seeds::{Seeds, end_to_end};
pub(super) use shift::Shift;
