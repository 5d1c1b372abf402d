//! Hands each row to a collector once, however often a pass has to be tried.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, MutexGuard};
use rangemap::RangeSet;

use crate::error::{Error, Result};
use crate::ranks::Ranks;
use crate::workload::{Collect, Results};

pub struct Ledger {
    collector: Arc<dyn Collect>,
    /// The bytes a row of each output.
    sizes: Vec<u64>,
    collected: Mutex<RangeSet<u64>>,
    /// The collector's own, for which no device is to blame.
    failure: OnceLock<Error>,
}

impl Ledger {
    pub fn new(collector: Arc<dyn Collect>, results: Results) -> Self {
        Self { collector, sizes: results.outputs, collected: Mutex::default(), failure: OnceLock::new() }
    }

    pub fn check(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// Before rows change hands: learns which of them other ranks have collected.
    pub fn compare(&self, ranks: &Ranks) -> Result<()> {
        let mine: Vec<Range<u64>> = self.collected().iter().cloned().collect();
        let all = ranks.gather(mine)?;
        self.collected().extend(all.concat());
        Ok(())
    }

    fn collected(&self) -> MutexGuard<'_, RangeSet<u64>> {
        self.collected.lock()
    }
}

impl Collect for Ledger {
    fn collect(&self, first_row: u64, outputs: &[&[u8]]) -> Result<()> {
        let Some((first, size)) = outputs.iter().zip(&self.sizes).find(|(bytes, _)| !bytes.is_empty()) else {
            return Ok(());
        };
        let rows = first_row..first_row + first.len() as u64 / size;
        let mut collected = self.collected();
        let fresh = Vec::from_iter(collected.gaps(&rows));
        collected.insert(rows);
        drop(collected);

        for run in fresh {
            let offset = |row: u64, size: u64| ((row - first_row) * size) as usize;
            let parts = outputs.iter().zip(&self.sizes);
            let parts =
                Vec::from_iter(parts.map(|(bytes, &size)| &bytes[offset(run.start, size)..offset(run.end, size)]));
            self.collector.collect(run.start, &parts).inspect_err(|error| _ = self.failure.set(error.clone()))?;
        }
        Ok(())
    }
}
