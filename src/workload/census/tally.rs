//! Each cluster's count and sums, for some of the rows.

use std::sync::Arc;

use super::binned_sum::BinnedSum;
use crate::data::{Room, SpillArray};
use crate::error::Result;

pub struct Tally {
    pub counts: SpillArray<u64>,
    /// The first line is of all rows: a spare cell, and each column's squares about its shift. Then each cluster has a
    /// line: its weight, and each column's sum. Empty if only rows are counted.
    pub sums: SpillArray<BinnedSum>,
    line: usize,
}

impl Tally {
    pub fn new(clusters: usize, line: usize, room: &Arc<Room>) -> Result<Self> {
        Ok(Self {
            counts: SpillArray::zeroed(clusters, room)?,
            sums: SpillArray::zeroed((1 + clusters) * line, room)?,
            line,
        })
    }

    pub fn of_all(&self) -> &[BinnedSum] {
        &self.sums[..self.line]
    }

    pub fn of_cluster(&self, cluster: usize) -> &[BinnedSum] {
        &self.sums[(1 + cluster) * self.line..][..self.line]
    }

    /// `values` are the row's in the columns that are summed, each with that column's shift.
    #[inline(always)]
    pub fn add_row(&mut self, cluster: usize, weight: f64, values: impl Iterator<Item = (f64, f64)>) {
        let (all, clusters) = self.sums.split_at_mut(self.line);
        let own = &mut clusters[cluster * self.line..][..self.line];
        own[0].add(weight);
        for ((sum, squares), (value, shift)) in own[1..].iter_mut().zip(&mut all[1..]).zip(values) {
            sum.add_product(weight, value);
            squares.add_product(weight, (value - shift) * (value - shift));
        }
    }

    /// Those of another tally, which has no more clusters.
    pub fn merge(&mut self, counts: &[u64], sums: impl Iterator<Item = BinnedSum>) {
        self.counts.iter_mut().zip(counts).for_each(|(all, part)| *all += part);
        self.sums.iter_mut().zip(sums).for_each(|(all, part)| all.merge(part));
    }
}
