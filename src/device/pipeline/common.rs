//! The buffers that all of a card's chunks share: filled before the first, and collected after the last.

use std::ops::Range;

use super::lanes::{Flight, fill_plainly};
use super::{Pipeline, Task};
use crate::device::gpu::{Gpu, RowCopy, landed_parts};
use crate::device::order::WorkDone;
use crate::device::pieces::Piece;
use crate::device::storage::Place;
use crate::error::Result;
use crate::workload::{Chunk, HEAP_UNIT, Lifetime, Meeting, PassBuffer, Sums};

impl Task<'_> {
    /// Each with every place in which it has a copy.
    pub(super) fn common_buffers<'a>(&self, chunk: &'a Chunk) -> Vec<(&'a PassBuffer, Place)> {
        let mut all = Vec::new();
        for buffer in chunk.buffers.iter().filter(|buffer| buffer.is_common() && buffer.bytes(0) > 0) {
            let is_kept = buffer.lifetime == Lifetime::Resident && self.has_resident_rows;
            all.extend(is_kept.then_some((buffer, Place::Resident)));
            all.extend((!is_kept || self.has_streamed_rows).then_some((buffer, Place::Common)));
        }
        all
    }
}

impl<G: Gpu> Pipeline<G> {
    /// On the first chunk's lane. Returns whether there was anything to do.
    pub(super) fn fill_common(&mut self, first: &Flight, task: &Task) -> Result<bool> {
        let renews_memo = task.has_resident_rows && self.lacks_common_memo(task);
        let mut stale = task.common_buffers(&first.chunk);
        stale.retain(|(buffer, place)| match place {
            Place::Resident => renews_memo,
            _ => !task.is_next_step || !matches!(buffer.meeting, Meeting::None),
        });

        for (buffer, place) in &stale {
            let address = self.storage.address(&buffer.name, *place);
            match buffer.source() {
                Some(source) => {
                    let copy = RowCopy { source: &source, rows: 0..source.shape().rows, watch: &task.order.watch };
                    self.gpu.upload_rows(first.lane, address, copy)?;
                }
                None => fill_plainly(&mut self.gpu, first.lane, address, buffer, buffer.bytes(0))?,
            }
        }
        let has_updated_memos = self.update_row_memos(first, task)?;
        if !task.is_next_step {
            // Of a common memo, it gets the copy that lasts.
            let piece = Piece { position: task.has_resident_rows.then_some(0), ..first.piece.clone() };
            self.launch(&self.flight(first.lane, piece, first.chunk.clone()), &task.pass.declared.setup, task)?;
        }
        Ok(!stale.is_empty() || has_updated_memos)
    }

    /// Variables go to the host only if the card has updated them.
    pub(super) fn collect_common(
        &mut self,
        lane: usize,
        chunk: &Chunk,
        done: &mut WorkDone,
        task: &Task,
    ) -> Result<()> {
        let mut wanted = task.common_buffers(chunk);
        wanted.retain(|(buffer, _)| match buffer.meeting {
            Meeting::Add | Meeting::Heap => true,
            Meeting::Carry(_) => done.steps.is_some(),
            Meeting::Collect => done.steps > Some(1),
            Meeting::None => false,
        });
        let parts = Vec::from_iter(wanted.iter().map(|(buffer, place)| {
            let start = self.storage.address(&buffer.name, *place);
            Range {
                start,
                end: start + if matches!(buffer.meeting, Meeting::Heap) { HEAP_UNIT } else { buffer.bytes(0) },
            }
        }));
        if !parts.is_empty() {
            self.gpu.download(lane, &parts)?;
        }
        let (landed, order) = (self.gpu.finish(lane)?, task.order);
        for (((buffer, _), part), place) in wanted.iter().zip(&parts).zip(landed_parts(&parts)) {
            let bytes = landed.slice(place);
            match &buffer.meeting {
                Meeting::Carry(carried) => order.watch.on_host(|| carried.write(0, &bytes))?,
                Meeting::Heap => {
                    let used = self.fetch_heap(lane, buffer, part.start, &bytes)?;
                    order.watch.on_host(|| order.collector.collect(0..0, used.as_slice()))?;
                }
                Meeting::Collect => done.state.push(bytes),
                _ => done.sums = std::mem::take(&mut done.sums).plus(Sums::Lent(bytes)),
            }
        }
        Ok(())
    }
}
