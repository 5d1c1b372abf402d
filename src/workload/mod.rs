//! What can be planned and run: the mathematics, the CPU path and the launches. Nothing below names a workload.

pub mod answers;
mod census;
pub mod columns;
mod counts;
mod descriptor;
mod distance;
mod distances;
pub mod fingerprint;
mod forecast;
mod gathered;
pub mod gmm;
pub mod incremental;
mod input;
pub mod job;
pub mod kmeans;
mod labels;
pub mod mean_shift;
mod pass;
mod read_ahead;
mod request;
mod row_files;
mod setting;
mod shortlists;
pub mod sort;
mod summary;
mod sums;
mod weighted;

pub use answers::Answers;
pub use census::{Profile, ProfiledCluster, ProfiledColumn};
pub use counts::Counts;
pub use descriptor::{Descriptor, GivenStart, Named};
pub use forecast::{ExpectedPass, Forecast, HostWork, slab_rows};
use gathered::Gathered;
pub use input::Input;
use labels::LABEL_BYTES;
use labels::Labels;
pub use pass::*;
pub use read_ahead::read_ahead;
pub use request::Request;
pub use setting::Setting;
pub use summary::{Blocks, Candidate, Change, ChangeAt, Changes, Summary, Written};
pub use sums::Sums;
pub use weighted::WeightsFrom;

pub use crate::data::LABELS;
use crate::error::{Error, Result};
use crate::packed::Packed;

/// A state machine. All that it needs to go on lies in its state between two steps.
pub trait Workload {
    /// Like [`Descriptor::forecast`], with what reading all rows has taught.
    fn forecast(&self) -> Result<Forecast>;

    /// What the next step does, or nothing once the result is written.
    fn phase(&self) -> Option<Phase>;

    fn step(&mut self, devices: &mut dyn Sweep) -> Result<()>;

    fn summary(&self) -> Summary;

    /// Whether the last step has written a whole result, though more steps follow.
    fn has_interim_result(&self) -> bool {
        false
    }

    /// How near the last step came to the end of its iterations, for a picture.
    fn gauge(&self) -> Option<Gauge> {
        None
    }

    /// Its state, for a checkpoint. A step that fails must leave it as it was, and no file that a step has written is
    /// kept with it. A workload that has none starts afresh.
    fn snapshot(&self) -> Result<Option<Packed>> {
        Ok(None)
    }

    /// The rest of its state, which may be too large for memory. A checkpoint holds what was last saved of each.
    fn carried(&self) -> Vec<std::sync::Arc<Carried>> {
        Vec::new()
    }

    /// Goes on from the snapshot of one that had the same request and data.
    fn restore(&mut self, _snapshot: &Packed) -> Result<()> {
        Err(Error::failure("this workload takes no checkpoints"))
    }

    /// Whether it reads and writes through its [`Setting`], and its collectors [meet](Collect::meet).
    fn spans_ranks(&self) -> bool {
        false
    }

    /// Whether it watches the cancel token itself and then ends with a result, as one on an endless stream must.
    /// Any other is cut off in the middle of a pass.
    fn ends_when_stopped(&self) -> bool {
        false
    }
}

/// A quantity that falls, and the limit at which iterations stop.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Gauge {
    pub name: &'static str,
    pub value: f64,
    pub limit: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Phase {
    Seeding,
    Iterating,
    Writing,
}
