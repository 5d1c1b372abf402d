//! The work that a run will do, told before it starts.

use std::ops::{Add, Mul};
use std::sync::Arc;

use super::{Outline, Pass};
use crate::data::Shape;
use crate::units::{KIB, Seconds};

pub struct Forecast {
    /// The first is the pass that the run repeats, and that the plan is made for.
    pub passes: Vec<ExpectedPass>,
    /// What the first pass splits between the devices: "rows", or such as "seeds".
    pub items: &'static str,
    pub host: HostWork,
    /// Of each file that is large.
    pub written_bytes: Vec<u64>,
}

/// The host's work between passes, as one core's time. It is counted and never timed, so that a plan is the same
/// under any load. Each workload's rates are those that `microbench/peers/run.py host` measures on a Xeon.
#[derive(Debug, Clone, Copy, Default)]
pub struct HostWork {
    serial: Seconds,
    parallel: Seconds,
    /// As the last, but a card that goes on alone does it instead.
    updating: Seconds,
}

impl HostWork {
    pub const fn serial(seconds: f64) -> Self {
        Self { serial: Seconds(seconds), parallel: Seconds(0.0), updating: Seconds(0.0) }
    }

    /// Work that all cores share.
    pub const fn parallel(seconds: f64) -> Self {
        Self { serial: Seconds(0.0), parallel: Seconds(seconds), updating: Seconds(0.0) }
    }

    /// The same work, as the update between two steps of the main pass.
    pub fn between_steps(self) -> Self {
        Self { parallel: Seconds(0.0), updating: self.updating + self.parallel, ..self }
    }

    /// The rest, and the updates.
    pub fn seconds_on(self, cores: usize) -> [Seconds; 2] {
        [self.serial + self.parallel * (1.0 / cores as f64), self.updating * (1.0 / cores as f64)]
    }
}

impl Add for HostWork {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self {
            serial: self.serial + other.serial,
            parallel: self.parallel + other.parallel,
            updating: self.updating + other.updating,
        }
    }
}

impl Mul<f64> for HostWork {
    type Output = Self;
    fn mul(self, times: f64) -> Self {
        Self { serial: self.serial * times, parallel: self.parallel * times, updating: self.updating * times }
    }
}

pub struct ExpectedPass {
    /// A typical one, which may be over a sample of the rows.
    pub work: Arc<dyn Pass>,
    /// The rows that the real one sweeps.
    pub rows: u64,
    pub times: u64,
    /// False if the workload makes them up, as it does seeds.
    pub reads_input: bool,
}

impl ExpectedPass {
    /// Most runs converge within 64 passes, whatever they are allowed.
    pub fn usual_times(&self) -> u64 {
        self.times.min(64)
    }

    pub fn once(work: Arc<dyn Pass>) -> Self {
        Self { rows: work.outline().shape.rows, work, times: 1, reads_input: false }
    }

    /// Of the real one.
    pub fn outline(&self) -> Outline {
        let outline = self.work.outline();
        Outline { shape: Shape { rows: self.rows, ..outline.shape }, ..outline }
    }

    pub fn shape(&self) -> Shape {
        self.outline().shape
    }
}

impl Forecast {
    /// One that suits every pass, since they share their splits.
    pub fn granule(&self) -> u64 {
        self.passes.iter().map(|pass| pass.outline().granule).max().unwrap_or(1)
    }
}

/// The unit in which rows are handed out. There are many, so that rounding costs no balance, and they are small, so
/// that any memory holds a few.
pub fn slab_rows(shape: Shape, granule: u64) -> u64 {
    1 << (shape.rows / 4096).min(8 * KIB / shape.row_bytes()).max(granule).ilog2()
}
