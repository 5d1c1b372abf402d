//! Keeps a pass's memo true while rows come and go. Those that stay keep theirs, so a corrected split costs little.

use std::sync::Arc;

use super::lanes::Flight;
use super::{Pipeline, Task};
use crate::device::gpu::Gpu;
use crate::device::pieces::Piece;
use crate::device::storage::Place;
use crate::error::Result;
use crate::workload::{Chunk, PassBuffer};

#[derive(Default)]
pub enum Memo {
    /// It must start from zeros.
    #[default]
    Stale,
    /// As a pass with so many sums has left it. One with others, as for another k, cannot go on from it.
    Current { sum_cells: usize },
    /// It holds for the first so many rows, once these chunks' launches have withdrawn the others.
    Partial { kept_rows: u64, leaving: Vec<(Piece, Arc<Chunk>)> },
}

impl Task<'_> {
    pub(super) fn has_memo(&self) -> bool {
        self.pass.declared.buffers.iter().any(|buffer| buffer.is_memo() && buffer.bytes(1) > 0)
    }

    fn row_memos(&self) -> impl Iterator<Item = &PassBuffer> {
        self.resident_buffers().filter(|buffer| buffer.is_memo() && buffer.bytes(1) > 0)
    }
}

impl<G: Gpu> Pipeline<G> {
    pub(super) fn has_current_memo(&self, task: &Task) -> bool {
        matches!(self.resident.memo, Memo::Current { sum_cells } if sum_cells == task.pass.outline.sum_cells)
    }

    /// What will be left of it when only the first `kept_rows` stay, and there are so many `rows` in all.
    pub(super) fn memo_keeping(&self, kept_rows: u64, rows: u64, task: &Task) -> Option<Memo> {
        let fits = |memo: &PassBuffer| memo.bytes(rows) <= self.storage.size(&memo.name, Place::Resident);
        if kept_rows == 0 || !task.has_memo() || !self.has_current_memo(task) || !task.row_memos().all(fits) {
            return None;
        }
        let leaving = self.resident.segments.iter().filter_map(|segment| segment.beyond(kept_rows));
        let withdrawing = |piece: Piece| task.pass.withdrawing(piece.rows.clone()).map(|chunk| (piece, chunk.into()));
        Some(Memo::Partial { kept_rows, leaving: leaving.map(withdrawing).collect::<Option<_>>()? })
    }

    /// On the first chunk's lane, once the common buffers are filled and before any row is overwritten. Returns
    /// whether there was anything to do.
    pub(super) fn update_row_memos(&mut self, first: &Flight, task: &Task) -> Result<bool> {
        if !task.has_resident_rows || !task.has_memo() || self.has_current_memo(task) {
            return Ok(false);
        }
        let current = Memo::Current { sum_cells: task.pass.outline.sum_cells };
        let (kept_rows, leaving) = match std::mem::replace(&mut self.resident.memo, current) {
            Memo::Partial { kept_rows, leaving } => (kept_rows, leaving),
            _ => Default::default(),
        };
        for (piece, chunk) in leaving {
            let flight = self.flight(first.lane, piece, chunk);
            self.launch(&flight, &flight.chunk.launches, task)?;
        }
        let new_rows = self.resident.rows() - kept_rows;
        for memo in task.row_memos().filter(|_| new_rows > 0) {
            let start = self.storage.address(&memo.name, Place::Resident) + memo.bytes(kept_rows);
            self.gpu.zero(first.lane, start, memo.bytes(new_rows))?;
        }
        Ok(true)
    }

    /// Whether the memo that all rows share must start from zeros.
    pub(super) fn lacks_common_memo(&self, task: &Task) -> bool {
        task.has_memo() && !self.has_current_memo(task) && !matches!(self.resident.memo, Memo::Partial { .. })
    }
}
