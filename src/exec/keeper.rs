//! When checkpoints are written: now and then, before the result, and as a run is cut short.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use serde::Serialize;

use super::checkpoint::{self, Checkpoint};
use super::identity::Identity;
use crate::data::{Sink, Source};
use crate::error::{Error, Result};
use crate::monitor::Monitor;
use crate::units::Seconds;
use crate::workload::{Phase, Workload};

const USUAL_INTERVAL: Seconds = Seconds(60.0);
/// Unless the user sets the interval, it is at least this many times what the last checkpoint took.
const WORK_FOR_EACH: f64 = 100.0;
/// Writing a result is what fills a disk, so this much work is secured first.
const WORTH_SECURING: Seconds = Seconds(5.0);

/// `cost` is what the last one took.
pub fn checkpoint_interval(every: Option<Seconds>, cost: Seconds) -> Seconds {
    every.unwrap_or((cost * WORK_FOR_EACH).max(USUAL_INTERVAL))
}

#[derive(Clone)]
pub struct Keeping {
    pub path: PathBuf,
    pub every: Option<Seconds>,
    /// To go on from.
    pub earlier: Option<Checkpoint>,
}

#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Kept {
    /// The steps that earlier processes had taken.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resumed_at_step: Option<u64>,
    pub checkpoints: u64,
    pub checkpoint_seconds: Seconds,
}

pub struct Keeper {
    /// None on a rank that writes no checkpoints.
    path: Option<PathBuf>,
    pub every: Option<Seconds>,
    identity: Identity,
    source: Arc<dyn Source>,
    steps: u64,
    /// Of the last checkpoint.
    saved_steps: u64,
    tried_at: Instant,
    cost: Seconds,
    is_failing: bool,
    pub kept: Kept,
}

impl Keeper {
    /// Brings the workload to the earlier checkpoint, if there is one.
    pub fn resume(
        workload: &mut dyn Workload,
        keeping: Option<Keeping>,
        identity: Identity,
        source: Arc<dyn Source>,
        writes: bool,
    ) -> Result<Self> {
        let mut kept = Kept::default();
        if let Some(Keeping { path, earlier: Some(earlier), .. }) = &keeping {
            let unusable = |fault: &str, error| checkpoint::unusable(path, format!("{fault} {error}"));
            earlier.identity.check_same(&identity).map_err(|error| unusable("was made", error))?;
            workload.restore(&earlier.snapshot).map_err(|error| unusable("cannot be used:", error))?;
            checkpoint::read_rows(path, &workload.carried())?;
            kept.resumed_at_step = Some(earlier.steps);
        }
        let (path, every) = keeping.map(|keeping| (keeping.path, keeping.every)).unzip();
        let steps = kept.resumed_at_step.unwrap_or(0);
        Ok(Self {
            path: path.filter(|_| writes),
            every: every.flatten(),
            identity,
            source,
            steps,
            saved_steps: steps,
            tried_at: Instant::now(),
            cost: Seconds(0.0),
            is_failing: false,
            kept,
        })
    }

    pub fn after_step(&mut self, workload: &dyn Workload, monitor: &Monitor) -> Result<()> {
        self.steps += 1;
        let least = self.cost * WORK_FOR_EACH;
        let interval = checkpoint_interval(self.every, self.cost);
        let waited = Seconds::since(self.tried_at);
        let is_due = match workload.phase() {
            None => false,
            Some(Phase::Writing) => waited >= interval || waited >= least.max(WORTH_SECURING),
            Some(_) => waited >= interval,
        };
        if !is_due {
            return Ok(());
        }
        // State that may stem from other data must not replace a good checkpoint.
        self.source.check_unchanged()?;
        let saved = self.save(workload);
        if let Some(error) = saved.as_ref().err().filter(|_| !self.is_failing) {
            monitor.warn(format_args!("{error}; the run goes on, and keeps any earlier checkpoint"));
        }
        self.is_failing = saved.is_err();
        Ok(())
    }

    /// Secures what was done before `error`, and adds the way on to its message.
    pub fn cut_short(&mut self, workload: &dyn Workload, sink: &Sink, error: Error) -> Error {
        if error.is_bad_input() {
            return error;
        }
        // The half-written result may be what has filled the disk.
        if self.path.is_some() {
            sink.truncate_files();
        }
        let unsaved = self.source.check_unchanged().and_then(|()| self.save(workload)).err();
        let way_on = self.path.as_ref().filter(|_| self.saved_steps > 0).map(|path| {
            format!("pass --resume to go on from the checkpoint {}, on the same or other devices", path.display())
        });
        unsaved.map(|cause| cause.to_string()).into_iter().chain(way_on).fold(error, Error::followed_by)
    }

    fn save(&mut self, workload: &dyn Workload) -> Result<()> {
        let Some(path) = self.path.as_ref().filter(|_| self.steps > self.saved_steps) else { return Ok(()) };
        let start = Instant::now();
        let Some(snapshot) = workload.snapshot()? else { return Ok(()) };
        let written = Checkpoint { identity: self.identity.clone(), steps: self.steps, snapshot }
            .write(path, &workload.carried());
        (self.tried_at, self.cost) = (Instant::now(), Seconds::since(start));
        self.kept.checkpoint_seconds += self.cost;
        written?;
        self.saved_steps = self.steps;
        self.kept.checkpoints += 1;
        Ok(())
    }
}
