//! The run of a job that launches the user's own kernels once: one pass, and the rest of its writing.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::direct::Direct;
use super::write_behind::WriteBehind;
use crate::data::{Form, Reader};
use crate::error::Result;
use crate::ranks::Ranks;
use crate::workload::{Collect, Forecast, Phase, Setting, Summary, Sweep, Workload};

pub struct Run {
    pass: Arc<Direct>,
    setting: Setting,
    state: State,
}

enum State {
    Launching,
    /// With the totals of the reduced outputs.
    Writing(Arc<Collector>, Vec<Bytes>),
    Finished,
}

struct Collector {
    pass: Arc<Direct>,
    files: WriteBehind,
}

impl Run {
    pub fn new(pass: Arc<Direct>, setting: Setting) -> Result<Self> {
        pass.check_memory().map(|()| Self { pass, setting, state: State::Launching })
    }
}

impl Workload for Run {
    fn forecast(&self) -> Result<Forecast> {
        Ok(self.pass.forecast())
    }

    fn phase(&self) -> Option<Phase> {
        match self.state {
            State::Launching => Some(Phase::Iterating),
            State::Writing(..) => Some(Phase::Writing),
            State::Finished => None,
        }
    }

    fn step(&mut self, devices: &mut dyn Sweep) -> Result<()> {
        let (pass, setting) = (&self.pass, &self.setting);
        self.state = match &self.state {
            State::Launching => {
                let room = Reader::of(Form::AsStored, Some(&*pass.job.data))?.room;
                let files = WriteBehind::new(pass.create_row_files(setting)?, room);
                let collector = Arc::new(Collector { pass: pass.clone(), files });
                let limbs = devices.sweep(pass.clone(), collector.clone())?;
                State::Writing(collector, pass.outputs.totals(&limbs)?)
            }
            State::Writing(collector, totals) => {
                pass.outputs.save(totals, setting)?;
                let files = collector.files.finish()?;
                // The first rank syncs the result, and cannot do so for the others.
                if !setting.ranks.is_first() {
                    files.flush()?;
                }
                State::Finished
            }
            State::Finished => State::Finished,
        };
        pass.job.check_unchanged()
    }

    fn summary(&self) -> Summary {
        Summary::of_files(self.pass.outputs.files())
    }

    fn spans_ranks(&self) -> bool {
        true
    }
}

impl Collect for Collector {
    fn collect(&self, rows: Range<u64>, outputs: &[Bytes]) -> Result<()> {
        let mut concatenated = outputs[self.pass.outputs.reduced.len()..].iter().enumerate();
        concatenated.try_for_each(|(file, bytes)| self.files.write(file, rows.start, bytes))?;
        self.pass.outputs.collect(rows, outputs)
    }

    fn most_held(&self, outputs: u64, writable: u64) -> u64 {
        outputs.saturating_sub(writable).min(self.files.room())
    }

    fn forget(&self) {
        self.pass.outputs.forget();
    }

    fn meet(&self, ranks: &Ranks) -> Result<()> {
        self.pass.outputs.meet(ranks)
    }
}
