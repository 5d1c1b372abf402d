//! Which rows each device has. A device's rows are a stack: a new split moves only the tops, so most stay loaded.

use std::hash::BuildHasher;
use std::ops::Range;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Placement {
    pub runs: Vec<Vec<Range<u64>>>,
    /// Every run starts at a multiple of this.
    granule: u64,
}

impl Placement {
    /// At most one share of a split is not whole granules.
    pub fn new(split: &[u64], granule: u64) -> Self {
        let mut placement = Self { runs: vec![Vec::new(); split.len()], granule };
        let mut start = 0;
        for (device, rows) in placement.whole(split).into_iter().enumerate() {
            placement.push(device, start..start + rows);
            start += rows;
        }
        placement.add_tail(split);
        placement
    }

    pub fn split(&self) -> Vec<u64> {
        (0..self.runs.len()).map(|device| self.rows_of(device)).collect()
    }

    pub fn rows_of(&self, device: usize) -> u64 {
        self.runs[device].iter().map(|run| run.end - run.start).sum()
    }

    pub fn digest(&self) -> u64 {
        rustc_hash::FxBuildHasher.hash_one(self)
    }

    /// `split` has the same total.
    pub fn change_to(&mut self, split: &[u64]) {
        let (before, after) = (self.split(), self.whole(split));
        let mut spare = Vec::new();
        for (runs, (had, gets)) in self.runs.iter_mut().zip(before.iter().zip(&after)) {
            pop(runs, had % self.granule);
            spare.extend(pop(runs, (had - had % self.granule).saturating_sub(*gets)));
        }
        for (device, (had, gets)) in self.whole(&before).into_iter().zip(after).enumerate() {
            pop(&mut spare, gets.saturating_sub(had)).into_iter().for_each(|run| self.push(device, run));
        }
        self.add_tail(split);
    }

    fn whole(&self, split: &[u64]) -> Vec<u64> {
        split.iter().map(|rows| rows - rows % self.granule).collect()
    }

    /// The last, short granule goes on top of the device whose share has room for it.
    fn add_tail(&mut self, split: &[u64]) {
        let total: u64 = split.iter().sum();
        if let Some(device) = split.iter().position(|rows| rows % self.granule > 0) {
            self.push(device, total - total % self.granule..total);
        }
    }

    fn push(&mut self, device: usize, run: Range<u64>) {
        match self.runs[device].last_mut() {
            _ if run.is_empty() => {}
            Some(top) if top.end == run.start => top.end = run.end,
            _ => self.runs[device].push(run),
        }
    }
}

fn pop(runs: &mut Vec<Range<u64>>, mut rows: u64) -> Vec<Range<u64>> {
    let mut taken = Vec::new();
    while rows > 0
        && let Some(top) = runs.pop()
    {
        let cut = top.end - rows.min(top.end - top.start);
        rows -= top.end - cut;
        taken.push(cut..top.end);
        runs.extend((cut > top.start).then_some(top.start..cut));
    }
    taken
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Draws;

    #[test]
    fn every_row_has_one_device_through_any_changes() {
        let mut placement = Placement::new(&[803, 0, 3200, 4000], 8);
        for round in 0..200 {
            let cuts = Draws::new(round).distinct(3, 1001);
            let mut split =
                [cuts[0], cuts[1] - cuts[0], cuts[2] - cuts[1], 1000 - cuts[2]].map(|granules| 8 * granules);
            split[round as usize % 4] += 3;
            placement.change_to(&split);
            assert_eq!(placement.split(), split);
            let mut rows: Vec<u64> = placement.runs.iter().flatten().cloned().flatten().collect();
            rows.sort_unstable();
            assert_eq!(rows, Vec::from_iter(0..8003));
            assert!(placement.runs.iter().flatten().all(|run| run.start % 8 == 0));
        }
    }
}
