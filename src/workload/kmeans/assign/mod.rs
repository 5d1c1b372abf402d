//! The one stage of k-means: label every row, then add it to its cluster or measure its distance.

mod card_buffers;
mod card_launches;
mod labelling;
mod on_card;
mod on_host;
mod pricing;
mod stage;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::Arc;

use on_card::OnCard;
pub use stage::{Assign, Purpose};

use super::savings;
use crate::data::{Precision, Room};
use crate::error::Result;
use crate::launch::Launch;
use crate::timing::{Extrapolation, RarePaths};
use crate::workload::input::room_of;
use crate::workload::{Chunk, Collect, CpuThread, Declared, Labelling, Outline, Pass, Target};

impl Pass for Assign {
    fn outline(&self) -> Outline {
        let is_adding = matches!(self.purpose, Purpose::Accumulate { .. } | Purpose::Weigh(_));
        let results = self.results();
        let plain = results.outline(if is_adding { "accumulate" } else { "measure" }, &*self.source);
        let row_bytes = plain.input_bytes as u64 + self.weights.as_ref().map_or(0, |_| size_of::<f64>() as u64);
        let one_in = self.batch.map_or(1, |batch| batch.period);
        let (input_bytes, resident_bytes) = (row_bytes as f64 / one_in as f64, row_bytes + results.memo_bytes);
        Outline { one_in, input_bytes, resident_bytes, ..plain }
    }

    fn room(&self) -> Arc<Room> {
        room_of(&*self.source)
    }

    fn declare(&self, target: Target) -> Result<Declared> {
        Ok(OnCard::new(self, target).declare())
    }

    fn complete(&self, target: Target, chunk: &mut Chunk) -> Result<()> {
        let on_card = OnCard::new(self, target);
        on_card.fit_buffers(chunk);
        chunk.launches = on_card.launches(chunk, self.batch);
        Ok(())
    }

    fn further_step(&self, target: Target, chunk: &Chunk, step: u64) -> Option<Vec<Launch>> {
        OnCard::new(self, target).further_step(chunk, step)
    }

    fn withdrawal(&self, target: Target, chunk: &Chunk) -> Option<Launch> {
        OnCard::new(self, target).withdrawal(chunk)
    }

    fn run_on_cpu(&self, rows: Range<u64>, thread: &mut CpuThread, collector: &dyn Collect) -> Result<()> {
        let (source, rows) = match self.real_batch() {
            Some(batch) => (&batch.of(&self.source), batch.among(&rows)),
            None => (&self.source, rows),
        };
        thread.take_block((source, rows.clone()), &self.results(), collector, |block, outputs, sums| {
            match source.shape().precision() {
                _ if block.is_empty() => {}
                Precision::F32 => self.run::<f32>(rows.start, bytemuck::cast_slice(block), outputs, sums),
                Precision::F64 => self.run::<f64>(rows.start, bytemuck::cast_slice(block), outputs, sums),
            }
        })
    }

    fn as_labelling(&self) -> Option<&dyn Labelling> {
        self.batch.is_none().then_some(self)
    }

    fn cpu_rows(&self, rows: u64, threads: u64) -> u64 {
        let outline = self.outline();
        outline.usual_cpu_rows(rows / outline.one_in, threads) * self.real_batch().map_or(1, |batch| batch.period)
    }

    fn scale(&self) -> f64 {
        self.sample.as_ref().map_or(1.0, |sample| sample.repeats)
    }

    fn typical_contents(&self, target: Target, buffer: &str) -> Result<Option<Vec<u8>>> {
        OnCard::new(self, target).typical_contents(buffer)
    }

    fn extrapolation(
        &self,
        target: Target,
        chunk: &Chunk,
        launch: &Launch,
        passes: u64,
    ) -> Result<Option<Extrapolation>> {
        OnCard::new(self, target).extrapolation(chunk, launch, passes)
    }

    fn share_left_on_cpu(&self, passes: u64, free_bytes: u64) -> Result<f64> {
        let bounded = self.sample.as_ref().filter(|_| self.results().memo_bytes > 0);
        bounded.map_or(Ok(1.0), |sample| savings::time_left_on_cpu(sample, passes, free_bytes))
    }

    fn rare_paths(&self, target: Target, chunk: &Chunk, has_memo: bool) -> Result<Option<RarePaths>> {
        OnCard::new(self, target).rare_paths(chunk, has_memo)
    }
}
