//! How the outputs of a job's batches meet: row after row, or reduced.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::{Mutex, MutexGuard};

use super::declared::Declared;
use super::direct::Direct;
use super::outputs::{Outputs, file_name};
use super::reduction::{Reduction, Totals};
use super::write_behind::WriteBehind;
use crate::data::{Form, Reader};
use crate::error::Result;
use crate::ranks::Ranks;
use crate::workload::row_files::RowFiles;
use crate::workload::{Gather, Setting};

pub struct Gathering {
    stage: Arc<Direct>,
    files: WriteBehind,
    totals: Vec<Mutex<Totals>>,
}

impl Gathering {
    pub fn new(stage: Arc<Direct>, setting: &Setting) -> Result<Self> {
        let Outputs { concatenated, reduced } = &stage.outputs;
        let file = &stage.job.file;
        let has_columns = |name: &String| Declared::new(file, &file.concatenate[name]).count.is_some();
        let files = concatenated.iter().map(|(name, shape)| (file_name(name), *shape, has_columns(name)));
        let room = Reader::of(Form::AsStored, Some(&*stage.job.data))?.room;
        let files = WriteBehind::new(RowFiles::create(setting, files)?, room);
        Ok(Self { totals: reduced.iter().map(|(_, reduction)| reduction.start().into()).collect(), files, stage })
    }

    pub fn save(&self, setting: &Setting) -> Result<()> {
        for (name, reduction, totals) in self.reductions() {
            setting.save(&file_name(name), reduction.element, &[reduction.count], &reduction.bytes_of(&totals)?)?;
        }
        let files = self.files.finish()?;
        // The first rank syncs the result, and cannot do so for the others.
        if setting.ranks.is_first() { Ok(()) } else { files.flush() }
    }

    fn reductions(&self) -> impl Iterator<Item = (&String, &Reduction, MutexGuard<'_, Totals>)> {
        let pairs = self.stage.outputs.reduced.iter().zip(&self.totals);
        pairs.map(|((name, reduction), totals)| (name, reduction, totals.lock()))
    }
}

impl Gather for Gathering {
    fn gather(&self, rows: Range<u64>, outputs: &[Bytes]) -> Result<()> {
        let (concatenated, halo) = (&self.stage.outputs.concatenated, self.stage.job.window(&rows).start..rows.start);
        for ((_, reduction, mut totals), bytes) in self.reductions().zip(&outputs[concatenated.len()..]) {
            reduction.fold(&mut totals, reduction.totals_of(bytes));
        }
        concatenated.iter().zip(outputs).enumerate().try_for_each(|(file, ((_, shape), bytes))| {
            let skipped = shape.bytes_of(&halo);
            self.files.write(file, rows.start, &bytes.slice(skipped..skipped + shape.bytes_of(&rows)))
        })
    }

    fn most_held(&self, outputs: u64, writable: u64) -> u64 {
        outputs.saturating_sub(writable).min(self.files.room())
    }

    fn forget(&self) {
        self.reductions().for_each(|(_, reduction, mut totals)| *totals = reduction.start());
    }

    fn meet(&self, ranks: &Ranks) -> Result<()> {
        for (_, reduction, mut totals) in self.reductions() {
            let all = ranks.gather(std::mem::replace(&mut *totals, reduction.start()))?;
            all.into_iter().for_each(|part| reduction.fold(&mut totals, part));
        }
        Ok(())
    }
}
