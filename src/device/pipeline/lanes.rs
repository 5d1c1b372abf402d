//! One piece of a job on one lane: copied in, launched, copied out and collected.

use std::ops::Range;

use rayon::prelude::*;

use super::Pipeline;
use crate::device::gpu::{Gpu, RowCopy};
use crate::device::pieces::{Piece, Place};
use crate::device::spans::Activity;
use crate::device::storage::Role;
use crate::device::{Job, Watch};
use crate::error::Result;
use crate::launch::Launch;
use crate::workload::Results;

/// The rows whose outputs one core collects at a time.
const COLLECTED_ROWS: u64 = 1 << 14;

impl<G: Gpu> Pipeline<G> {
    pub(super) fn start(
        &mut self,
        lane: usize,
        piece: &Piece,
        job: &Job,
        results: &Results,
        inputs: &[u64],
    ) -> Result<()> {
        let source = job.stage.source();
        let (rows, row_bytes) = (piece.rows.end - piece.rows.start, source.shape().row_bytes());
        let (address, memo) = match piece.place {
            Place::Resident { position } | Place::Loading { position } => (
                self.storage.address(Role::ResidentRows) + position * row_bytes,
                (results.memo_bytes > 0).then(|| self.storage.address(Role::Memo) + position * results.memo_bytes),
            ),
            Place::Streamed => {
                (self.storage.reserve(&mut self.gpu, Role::Chunk(lane), self.layout.chunk_rows * row_bytes)?, None)
            }
        };
        if !matches!(piece.place, Place::Resident { .. }) {
            let again = job.recurring && piece.place == Place::Streamed;
            let copy = RowCopy { source, rows: piece.rows.clone(), again, watch: &job.watch };
            let upload = |gpu: &mut G| gpu.upload_rows(lane, address, copy);
            self.tracer.around(&mut self.gpu, (Activity::CopyIn, lane, &piece.rows), upload)?;
        }

        let (offsets, output_bytes) = output_offsets(results, rows);
        let room = output_offsets(results, self.layout.chunk_rows).1;
        let outputs = self.storage.reserve(&mut self.gpu, Role::Outputs(lane), room)?;
        let sums = self.storage.address(if memo.is_some() { Role::KeptSums } else { Role::FreshSums });
        let mut addresses = vec![address, memo.unwrap_or(0), sums];
        addresses.extend(offsets.iter().map(|offset| outputs + offset).chain(inputs.iter().copied()));
        let launches = job.stage.launches(&self.model, piece.rows.clone());
        self.launch(lane, &piece.rows, &launches, &addresses, &job.watch)?;
        if output_bytes > 0 {
            let download = |gpu: &mut G| gpu.download(lane, &[Range { start: outputs, end: outputs + output_bytes }]);
            self.tracer.around(&mut self.gpu, (Activity::CopyOut, lane, &piece.rows), download)?;
            self.awaited[lane] = Some(piece.rows.clone());
        }
        job.show_progress(&piece.rows);
        Ok(())
    }

    pub(super) fn launch(
        &mut self,
        lane: usize,
        rows: &Range<u64>,
        launches: &[Launch],
        addresses: &[u64],
        watch: &Watch,
    ) -> Result<()> {
        self.tracer.around(&mut self.gpu, (Activity::Kernels, lane, rows), |gpu| {
            launches.iter().try_for_each(|launch| {
                let mut launch = || gpu.launch(lane, launch, addresses);
                if G::IS_EMULATED { watch.on_host(launch) } else { launch() }
            })
        })
    }

    /// Waits for the lane, and hands its outputs to the collector.
    pub(super) fn finish(&mut self, lane: usize, job: &Job, results: &Results) -> Result<()> {
        let bytes = self.gpu.finish(lane)?;
        let Some(rows) = self.awaited[lane].take() else { return Ok(()) };
        let count = rows.end - rows.start;
        let offsets = output_offsets(results, count).0;
        let collect = |block: u64| {
            let (from, to) = (block * COLLECTED_ROWS, count.min((block + 1) * COLLECTED_ROWS));
            let part =
                |(offset, size): (&u64, &u64)| &bytes[(offset + from * size) as usize..(offset + to * size) as usize];
            job.collector.collect(rows.start + from, &Vec::from_iter(offsets.iter().zip(&results.outputs).map(part)))
        };
        job.watch.on_host(|| (0..count.div_ceil(COLLECTED_ROWS)).into_par_iter().try_for_each(collect))
    }
}

/// Where each output of this many rows starts in a lane's buffer, and where the last ends. The widest come first,
/// which aligns them all.
fn output_offsets(results: &Results, rows: u64) -> (Vec<u64>, u64) {
    let sizes = || results.outputs.iter().zip(0..).map(|(size, index)| (*size, index));
    let offset =
        |(size, index)| rows * sizes().filter(|other| (size, index) < *other).map(|(size, _)| size).sum::<u64>();
    (sizes().map(offset).collect(), rows * results.output_bytes_per_row())
}
