//! Gaussian mixtures by EM in float64, with the same bytes on every back end.

mod block;
mod cpu;
mod cpu_moments;
mod densities;
mod descriptor;
mod elementary;
mod expect;
mod files;
mod fit;
mod fixed_point;
mod forecast;
mod launch;
mod mixture;
mod options;
mod root;
mod search;
mod shares;
mod spread;
mod start;
mod task;

pub(super) use block::Block;
pub(super) use descriptor::SearchFlags;
pub(super) use expect::Blocked;
pub use files::FILES;
pub(super) use fit::label;
pub(super) use forecast::{Rehearsal, rehearsal_rows};
pub use mixture::{Component, Covariance, Mixture};
pub use options::{Options, Starts};

pub use super::Counts;
pub(super) use root::Root;
pub(super) use search::{Candidate, Search, best, winners};
pub(super) use shares::{ANSWERS, Shares};
pub(super) use spread::{Values, within_variance};
pub(super) use start::Start;
pub(super) use task::{Extent, TILE_ROWS};
