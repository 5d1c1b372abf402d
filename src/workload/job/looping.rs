//! The run of a job that repeats its launches.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use parking_lot::Mutex;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::direct::Direct;
use super::inputs::quoted;
use super::outputs::file_name;
use super::repeat::Repeat;
use crate::data::{AlignedBytes, Source, Table};
use crate::error::Result;
use crate::interp::Executable;
use crate::packed::Packed;
use crate::ranks::Ranks;
use crate::workload::{
    Bench, CardPass, Carried, Chunk, Collect, Forecast, Loop, Pass, Phase, Setting, Summary, Sums, Sweep, Workload,
    reference_card,
};

pub struct Looping {
    body: Arc<Body>,
    setting: Setting,
    progress: Progress,
    /// The rows that this rank is to write.
    own_rows: Vec<Range<u64>>,
    is_written: bool,
}

#[derive(Default, Serialize, Deserialize)]
struct Progress {
    steps: u64,
    has_converged: bool,
    /// Of the last step's reduced outputs.
    totals: Vec<serde_bytes::ByteBuf>,
}

struct Body {
    pass: Arc<Direct>,
    totals: Mutex<Vec<Bytes>>,
    updates: OnceLock<Result<Vec<Executable>>>,
}

impl Looping {
    pub fn new(pass: Arc<Direct>, setting: Setting) -> Result<Self> {
        pass.check_memory()?;
        let own_rows = Vec::from_iter(setting.ranks.is_first().then_some(0..pass.outline().shape.rows));
        let body = Arc::new(Body { pass, totals: Mutex::default(), updates: OnceLock::new() });
        Ok(Self { body, setting, progress: Progress::default(), own_rows, is_written: false })
    }

    fn has_ended(&self) -> bool {
        self.progress.has_converged || self.progress.steps == self.body.repeat().most_steps()
    }

    fn write(&self) -> Result<()> {
        let (Direct { outputs, .. }, repeat) = (&*self.body.pass, self.body.repeat());
        let files = self.body.pass.create_row_files(&self.setting)?;
        for (file, (name, shape)) in outputs.concatenated.iter().enumerate() {
            let (rows, each) = (repeat.carried[name].saved(), shape.block_rows());
            let blocks = |run: &Range<u64>| (run.start..run.end).step_by(each as usize).zip(std::iter::repeat(run.end));
            let write = |block: &mut AlignedBytes, (start, end): (u64, u64)| {
                let part = start..end.min(start + each);
                rows.read(part.clone(), block.resized(shape.bytes_of(&part)))?;
                files.write(file, start, block)
            };
            Vec::from_iter(self.own_rows.iter().flat_map(blocks))
                .into_par_iter()
                .try_for_each_init(Default::default, write)?;
        }
        for (name, variable) in repeat.variables() {
            let (values, shape) = (Table::read(&*variable.saved())?, variable.shape());
            let lengths = &[shape.rows, shape.dims as u64][..if shape.dims > 1 { 2 } else { 1 }];
            self.setting.save(&file_name(name), shape.element, lengths, values.bytes())?;
        }
        outputs.save(&Vec::from_iter(self.progress.totals.iter().map(|bytes| bytes.to_vec().into())), &self.setting)?;
        // The first rank syncs the result, and cannot do so for the others.
        if self.setting.ranks.is_first() { Ok(()) } else { files.flush() }
    }
}

impl Workload for Looping {
    fn forecast(&self) -> Result<Forecast> {
        Ok(self.body.pass.forecast())
    }

    fn phase(&self) -> Option<Phase> {
        (!self.is_written).then_some(if self.has_ended() { Phase::Writing } else { Phase::Iterating })
    }

    fn step(&mut self, devices: &mut dyn Sweep) -> Result<()> {
        if self.has_ended() {
            self.write()?;
            self.is_written = true;
        } else {
            let made = devices.repeat(self.body.clone(), self.body.repeat().most_steps() - self.progress.steps)?;
            let totals = self.body.totals.lock().iter().map(|bytes| bytes.to_vec().into()).collect();
            self.progress =
                Progress { steps: self.progress.steps + made.count, has_converged: made.has_converged, totals };
            self.own_rows = made.own_rows;
        }
        self.body.pass.job.check_unchanged()
    }

    fn summary(&self) -> Summary {
        let (repeat, Progress { steps, has_converged, .. }) = (self.body.repeat(), &self.progress);
        let variables = repeat.variables().map(|(name, variable)| (file_name(name), variable.shape().rows));
        let files = Summary::of_files(self.body.pass.outputs.files().chain(variables));
        Summary { iterations: *steps as u32, converged: *has_converged || repeat.until.is_none(), ..files }
    }

    fn snapshot(&self) -> Result<Option<Packed>> {
        // At the end, ranks no longer send each other their rows.
        (!self.has_ended() || self.setting.ranks.count() == 1).then(|| Packed::of(&self.progress)).transpose()
    }

    fn carried(&self) -> Vec<Arc<Carried>> {
        self.body.carried()
    }

    fn restore(&mut self, snapshot: &Packed) -> Result<()> {
        snapshot.unpack().map(|progress| self.progress = progress)
    }

    fn spans_ranks(&self) -> bool {
        true
    }
}

impl Body {
    fn repeat(&self) -> &Repeat {
        self.pass.repeat.as_ref().expect("only a job with a `repeat` loops")
    }

    /// In the interpreter, so that every rank comes to the same values.
    fn update(&self, totals: &[Bytes]) -> Result<()> {
        let target = reference_card()?;
        let (declared, launches) = self.pass.declare_whole(target, totals.iter().cloned())?;
        let pass = CardPass { pass: &*self.pass, target, outline: self.pass.outline(), declared: declared.into() };
        let chunk = Chunk::new(&pass.outline, &pass.declared.buffers, 0..0);
        let updates =
            self.updates.get_or_init(|| launches.iter().map(|launch| Executable::new(&launch.kernel)).collect());
        let mut bench = Bench::new(&pass, &chunk)?;
        for (executable, launch) in updates.as_ref().map_err(Clone::clone)?.iter().zip(&launches) {
            bench.run_as(executable, launch)?;
        }
        for (name, variable) in self.repeat().variables() {
            let index = chunk.buffers.index_of(&quoted(name)).expect("every variable is declared");
            variable.write(0, &bench.read(index, 0..variable.shape().bytes())?)?;
        }
        Ok(())
    }
}

impl Loop for Body {
    fn pass(&self) -> Arc<dyn Pass> {
        self.pass.clone()
    }

    fn carried(&self) -> Vec<Arc<Carried>> {
        self.repeat().carried.values().cloned().collect()
    }

    fn end_step(&self, limbs: &Sums, is_updated: bool) -> Result<bool> {
        let (repeat, totals) = (self.repeat(), self.pass.outputs.totals(limbs)?);
        if !is_updated && repeat.variables().next().is_some() {
            self.update(&totals)?;
        }
        *self.totals.lock() = totals.clone();
        let Some(until) = &repeat.until else { return Ok(false) };
        match self.pass.outputs.reduced.iter().zip(totals).find(|((name, _), _)| *name == until.name) {
            Some((_, total)) => until.holds(&total),
            None => until.holds(Table::read(&*repeat.carried[&until.name].next())?.bytes()),
        }
    }
}

impl Collect for Body {
    fn collect(&self, rows: Range<u64>, outputs: &[Bytes]) -> Result<()> {
        self.pass.outputs.collect(rows, outputs)
    }

    fn forget(&self) {
        self.pass.outputs.forget();
    }

    fn meet(&self, ranks: &Ranks) -> Result<()> {
        self.pass.outputs.meet(ranks)
    }
}
