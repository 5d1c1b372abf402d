//! The rows that a card has still to make batches of.

use std::collections::VecDeque;
use std::ops::Range;

use crate::device::Claims;
use crate::error::Result;
use crate::workload::{Batch, GROWTH};

/// Rows, and the factor on their heap.
pub type Task = (Range<u64>, u64);

pub struct Tasks<'a> {
    /// Rows whose heap has overflowed.
    retries: VecDeque<Task>,
    claims: &'a Claims,
    growth: u64,
}

impl<'a> Tasks<'a> {
    pub fn of(claims: &'a Claims) -> Self {
        Self { retries: VecDeque::new(), claims, growth: 1 }
    }

    pub fn retry(&mut self, (rows, growth): Task) {
        let grown = growth.saturating_mul(GROWTH);
        // The rows still to come may be like these, but not like one freak among them.
        self.growth = grown.min(GROWTH * GROWTH).max(self.growth);
        self.retries.push_front((rows, grown));
    }

    /// `cut` makes a batch from the start of a task, and says where that ends.
    pub fn next(&mut self, cut: impl FnOnce(Task) -> Result<(Batch, u64)>) -> Result<Option<(Task, Batch)>> {
        let (is_retry, fresh) = (!self.retries.is_empty(), || Some((self.claims.take(u64::MAX, 1)?, self.growth)));
        let Some((rows, growth)) = self.retries.pop_front().or_else(fresh) else { return Ok(None) };
        let (batch, end) = cut((rows.clone(), growth))?;
        if !is_retry {
            self.claims.put_back(end..rows.end);
        } else if end < rows.end {
            self.retries.push_front((end..rows.end, growth));
        }
        Ok(Some(((rows.start..end, growth), batch)))
    }
}
