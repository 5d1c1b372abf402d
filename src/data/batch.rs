//! A mini-batch: one row in so many, from all over the data, so that the order of the rows cannot bias it.
//!
//! Consecutive rows form bundles, and `period` bundles a stratum. A batch takes one bundle of each stratum: the one that
//! is drawn for that stratum, moved on by the batch's turn. The batches of all turns have each row once.

use std::ops::Range;

use crate::random::Draws;

/// It is the start of `Task` in kernels/rows/gather.cu.
#[derive(Debug, Clone, Copy, bytemuck::NoUninit)]
#[repr(C)]
pub struct Batch {
    pub draws: Draws,
    pub period: u64,
    /// Below the period.
    pub turn: u64,
    /// A power of two.
    pub bundle_rows: u64,
    /// So many consecutive strata share a draw, so that one strided copy takes their bundles. A power of two.
    pub strata_a_draw: u64,
}

/// So many runs of so many rows, from an index of a batch on. In the data they lie a stratum apart.
pub struct Strided {
    pub index: u64,
    pub runs: u64,
    pub run_rows: u64,
}

impl Batch {
    /// The data's row that has this index in the batch. It rises with the index.
    pub fn row(&self, index: u64) -> u64 {
        let stratum = index / self.bundle_rows;
        let pick = (self.draws.below(stratum / self.strata_a_draw, self.period) + self.turn) % self.period;
        (stratum * self.period + pick) * self.bundle_rows + index % self.bundle_rows
    }

    /// The indices of the batch's rows among these of the data.
    pub fn among(&self, rows: &Range<u64>) -> Range<u64> {
        let before = |row: u64| {
            let first = row / self.stratum_rows() * self.bundle_rows;
            first + row.saturating_sub(self.row(first)).min(self.bundle_rows)
        };
        before(rows.start)..before(rows.end)
    }

    /// The most that any such batch has among so many consecutive rows.
    pub fn most_among(&self, rows: u64) -> u64 {
        ((rows.div_ceil(self.stratum_rows()) + 1) * self.bundle_rows).min(rows)
    }

    pub fn stratum_rows(&self) -> u64 {
        self.period * self.bundle_rows
    }

    /// The most rows that one strided copy takes.
    pub fn rows_a_draw(&self) -> u64 {
        self.strata_a_draw * self.bundle_rows
    }

    /// The fewest copies that take these indices.
    pub fn strided(self, Range { start: mut next, end }: Range<u64>) -> impl Iterator<Item = Strided> {
        std::iter::from_fn(move || {
            let (index, left) = (next, (end - next).min(self.rows_a_draw() - next % self.rows_a_draw()));
            let run_rows = left.min(self.bundle_rows - index % self.bundle_rows);
            let runs = if run_rows == self.bundle_rows { left / run_rows } else { 1 };
            next += runs * run_rows;
            (left > 0).then_some(Strided { index, runs, run_rows })
        })
    }

    /// Calls `fill` for each part of `to` that lies in one piece in the data, with the number of its first item there.
    /// `to` starts at item `first` of the batch. A row has `row_items` items, and an item `item_bytes`.
    pub fn fill_parts<E>(
        &self,
        (first, row_items, item_bytes): (u64, u64, u64),
        mut to: &mut [u8],
        fill: impl Fn(u64, &mut [u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        let (mut item, bundle) = (first, self.bundle_rows * row_items);
        while !to.is_empty() {
            let items = (bundle - item % bundle).min(to.len() as u64 / item_bytes);
            let part;
            (part, to) = to.split_at_mut((items * item_bytes) as usize);
            fill(self.row(item / row_items) * row_items + item % row_items, part)?;
            item += items;
        }
        Ok(())
    }
}
