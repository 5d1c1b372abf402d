//! The run of a job that launches the user's own kernels: one pass.

use std::sync::Arc;

use super::direct::Direct;
use super::gathering::Gathering;
use crate::error::Result;
use crate::workload::{Forecast, Phase, Setting, Summary, Sweep, Workload};

pub struct Run {
    pub stage: Arc<Direct>,
    pub setting: Setting,
    pub is_done: bool,
}

impl Workload for Run {
    fn forecast(&self) -> Result<Forecast> {
        Ok(self.stage.forecast())
    }

    fn phase(&self) -> Option<Phase> {
        (!self.is_done).then_some(Phase::Iterating)
    }

    fn step(&mut self, devices: &mut dyn Sweep) -> Result<()> {
        let gathering = Arc::new(Gathering::new(self.stage.clone(), &self.setting)?);
        devices.run_batches(self.stage.clone(), gathering.clone())?;
        gathering.save(&self.setting)?;
        self.is_done = true;
        self.stage.job.check_unchanged()
    }

    fn summary(&self) -> Summary {
        Summary::of_files(self.stage.outputs.files())
    }

    fn spans_ranks(&self) -> bool {
        true
    }
}
