//! The rows that stay on a card from pass to pass.

use std::ops::Range;
use std::sync::Arc;

use super::input::{self, ALIGNMENT};
use super::memo::Memo;
use super::{Pipeline, Task};
use crate::data::Source;
use crate::device::gpu::Gpu;
use crate::device::pieces::{self, Piece};
use crate::device::storage::Place;
use crate::error::Result;
use crate::workload::{Lifetime, PassBuffer};

#[derive(Default)]
pub struct Resident {
    /// In the order of their positions. Each has its own halo.
    pub segments: Vec<Piece>,
    source: Option<Arc<dyn Source>>,
    /// Of what a loop has left there.
    pub version: Option<u64>,
    pub memo: Memo,
}

impl Resident {
    pub fn rows(&self) -> u64 {
        pieces::count(&runs_of(&self.segments))
    }
}

fn runs_of(segments: &[Piece]) -> Vec<Range<u64>> {
    segments.iter().map(|segment| segment.rows.clone()).collect()
}

/// Says of each segment how many of its rows are among the first `loaded` of all.
pub fn mark_loaded(segments: &mut [Piece], mut loaded: u64) {
    for segment in segments {
        segment.loaded = loaded.min(segment.rows.end - segment.rows.start);
        loaded -= segment.loaded;
    }
}

impl Task<'_> {
    pub(super) fn resident_buffers(&self) -> impl Iterator<Item = &PassBuffer> {
        self.pass.declared.buffers.iter().filter(|buffer| buffer.lifetime == Lifetime::Resident && !buffer.is_common())
    }

    /// The rows that the resident buffers need for these segments.
    fn extent(&self, segments: &[Piece]) -> u64 {
        segments.last().map_or(0, |Piece { rows, position, .. }| {
            position.unwrap_or(0) + pieces::count(&[self.pass.outline.window(rows)])
        })
    }
}

impl<G: Gpu> Pipeline<G> {
    /// Whether the buffer needs no memory of ours.
    pub(super) fn lies_here(&self, buffer: &PassBuffer) -> bool {
        input::in_place(&self.gpu, buffer).is_some()
    }

    /// Those of the order's rows that can stay, and how many of them are in place already.
    pub(super) fn segments(&self, task @ Task { order, pass, .. }: &Task) -> (Vec<Piece>, u64) {
        let (outline, mut segments) = (pass.outline, Vec::new());
        let (longest, unit) = match outline.is_repeated {
            true => {
                let units =
                    task.resident_buffers().map(|buffer| ALIGNMENT >> (buffer.bytes(1) | ALIGNMENT).trailing_zeros());
                (self.layout.longest_launch.min(order.most_rows), units.fold(1, u64::max))
            }
            false => (u64::MAX / 2, 1),
        };
        for run in pieces::at_most(&order.rows, longest) {
            let position = task.extent(&segments).next_multiple_of(unit);
            let room = self.layout.resident_capacity.saturating_sub(position);
            let end =
                if run.start + room < run.end { run.start + room / outline.granule * outline.granule } else { run.end };
            segments.extend((end > run.start).then_some(Piece {
                rows: run.start..end,
                position: Some(position),
                loaded: 0,
            }));
            if end < run.end {
                break;
            }
        }

        let source = task.resident_buffers().find_map(PassBuffer::source);
        let is_same = source.zip(self.resident.source.as_ref()).is_some_and(|(now, before)| Arc::ptr_eq(&now, before));
        let is_current = is_same && self.resident.version == order.version;
        let fits = |buffer: &PassBuffer| {
            buffer.bytes(task.extent(&segments)) <= self.storage.size(&buffer.name, Place::Resident)
                || self.lies_here(buffer)
        };
        let is_kept = is_current && task.resident_buffers().filter(|buffer| !buffer.is_memo()).all(fits);
        let in_place =
            if is_kept { pieces::common_start(&runs_of(&self.resident.segments), &runs_of(&segments)) } else { 0 };
        (segments, in_place)
    }

    /// Cuts the order's rows into pieces, and makes room for those that stay. Also says whether nothing has changed
    /// since the last pass.
    pub(super) fn deal(&mut self, task: &mut Task) -> Result<(Vec<Piece>, bool)> {
        let (order, outline) = (task.order, task.pass.outline);
        let (mut segments, in_place) = if order.recurring { self.segments(task) } else { Default::default() };
        let (all, resident) = (pieces::count(&order.rows), pieces::count(&runs_of(&segments)));
        (task.has_resident_rows, task.has_streamed_rows) =
            (resident > 0, resident < all || order.traded_rows.is_some());
        mark_loaded(&mut segments, in_place);
        if order.recurring {
            self.settle(segments.clone(), in_place, task)?;
        }
        let lacks_memo = resident > 0 && task.has_memo() && !self.has_current_memo(task);

        let streamed = pieces::slice(&order.rows, resident..all);
        if order.recurring {
            let loose = if order.traded_rows.is_some() { order.claims.untaken() } else { Vec::new() };
            self.prepare_sources(
                &pieces::slice(&order.rows, in_place..resident),
                &[streamed.clone(), loose].concat(),
                task,
            )?;
        }
        let turns = order.traded_rows.unwrap_or(0).div_ceil(self.streamed_rows(task));
        let streamed = pieces::at_most(&streamed, self.streamed_rows(task)).chain((0..turns).map(|_| 0..0));
        let streamed = streamed.map(Piece::streamed).collect();
        let pieces = if outline.is_repeated {
            pieces::interleave(streamed, segments)
        } else {
            let chunk_rows = self.layout.chunk_rows.min(order.most_rows);
            let longest = self.layout.longest_launch_of(&task.pass);
            let is_here = |buffer: &PassBuffer| buffer.source().is_none() || self.lies_here(buffer);
            let loaded = if task.resident_buffers().all(is_here) { resident } else { in_place };
            pieces::cut(&order.rows, [loaded, resident], streamed, chunk_rows, longest.min(order.most_rows))
        };
        Ok((pieces, in_place == resident && !lacks_memo))
    }

    /// For the rows that are `loaded` now, and those that may be `streamed` in any pass. Done chunk by chunk, it would
    /// hold up the copies of every card.
    fn prepare_sources(&mut self, loaded: &[Range<u64>], streamed: &[Range<u64>], task: &Task) -> Result<()> {
        task.order.watch.on_host(|| {
            for source in task.resident_buffers().filter_map(PassBuffer::source) {
                self.gpu.pin_rows(source.stored().unwrap_or(&source), streamed);
                self.gpu.prepare_rows(source.stored().unwrap_or(&source), loaded);
            }
            Ok(())
        })
    }

    fn settle(&mut self, segments: Vec<Piece>, in_place: u64, task: &Task) -> Result<()> {
        let (extent, outline) = (task.extent(&segments), task.pass.outline);
        if in_place < self.resident.rows() || segments.iter().any(|segment| !segment.is_loaded()) {
            self.resident.memo = self.memo_keeping(in_place, extent, task).unwrap_or_default();
            self.looping.iter_mut().for_each(|looping| looping.chunks.clear());
        }
        (self.resident.segments, self.resident.source) =
            (segments, task.resident_buffers().find_map(PassBuffer::source));
        // Some room to spare, so that a corrected split need not load everything again.
        let most = self.layout.resident_capacity.min(outline.shape.rows) + outline.halo.iter().sum::<u64>();
        let room = (extent + extent / 4).min(most).max(extent);
        for buffer in task.resident_buffers() {
            if buffer.bytes(extent) > self.storage.size(&buffer.name, Place::Resident) && !self.lies_here(buffer) {
                self.storage.reserve(&mut self.gpu, &buffer.name, Place::Resident, buffer.bytes(room))?;
            }
        }
        Ok(())
    }
}
