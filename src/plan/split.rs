//! Whole slabs for each device.

use serde::Serialize;

use super::costs::Costs;
use super::{program, turns};
use crate::data::Shape;
use crate::error::Result;
use crate::workload::slab_rows;

/// Among more devices than this, the slabs that rounding leaves are dealt many at a time.
const FEW_DEVICES: usize = 256;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Strategy {
    /// The plan, corrected as passes are timed
    #[default]
    Planned,
    /// The plan alone
    Fixed,
    /// The same number of rows each, for comparison
    Even,
    /// In proportion to memory, for comparison
    Memory,
}

/// The units in which rows are handed out. They depend on the data alone, and only the last may be short.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Slabs {
    pub rows: u64,
    pub rows_each: u64,
}

impl Slabs {
    pub fn of(shape: Shape, granule: u64) -> Self {
        Self { rows: shape.rows, rows_each: slab_rows(shape, granule) }
    }

    /// The split with the shortest pass.
    pub fn best_split(self, costs: &Costs) -> Result<Vec<u64>> {
        let remaining = Vec::from_iter(costs.remaining());
        let (mut split, costs) = (vec![0; costs.devices.len()], costs.among(&remaining));
        let shares =
            self.round(&program::solve(&costs, self.rows)?, |split, more| costs.finish_seconds_with(split, more));
        let shares = turns::level(&costs, shares, self.rows_each);
        remaining.into_iter().zip(shares).for_each(|(device, rows)| split[device] = rows);
        Ok(split)
    }

    /// Every share rounded up: quicker to find than the best split, and its pass is no shorter.
    pub fn generous_split(self, costs: &Costs) -> Result<Vec<u64>> {
        let whole = |rows: f64| (rows.round() as u64).next_multiple_of(self.rows_each).min(self.rows);
        Ok(program::solve(costs, self.rows)?.into_iter().map(whole).collect())
    }

    /// A device of no weight gets no row.
    pub fn in_proportion(self, weights: &[f64]) -> Vec<u64> {
        let total: f64 = weights.iter().sum();
        let ideal: Vec<f64> = weights.iter().map(|weight| self.rows as f64 * weight / total).collect();
        let excess = |rows: u64, ideal: f64| if ideal > 0.0 { rows as f64 - ideal } else { f64::INFINITY };
        self.round(&ideal, |split, more| {
            split.iter().zip(&ideal).map(|(rows, ideal)| excess(rows + more, *ideal)).collect()
        })
    }

    /// Rounds down, then gives each slab that is left to the device where `harms(split, more rows)` is least.
    fn round(self, ideal: &[f64], harms: impl Fn(&[u64], u64) -> Vec<f64>) -> Vec<u64> {
        let mut left = self.rows;
        let mut split = Vec::new();
        for rows in ideal {
            let whole = (*rows as u64).min(left) / self.rows_each * self.rows_each;
            left -= whole;
            split.push(whole);
        }
        while left > 0 {
            let more = left.min(self.rows_each);
            let mut takers = Vec::from_iter(harms(&split, more).into_iter().enumerate());
            takers.sort_by(|a, b| a.1.total_cmp(&b.1));
            // Each device would get its turn that a slab harms less than a second slab harms any.
            let least_second = || harms(&split, 2 * more).into_iter().fold(f64::INFINITY, f64::min);
            let bar = if split.len() > FEW_DEVICES { least_second() } else { f64::NEG_INFINITY };
            let turns = takers.partition_point(|(_, harm)| *harm <= bar).max(1);
            for (device, _) in &takers[..turns] {
                let more = more.min(left);
                (split[*device], left) = (split[*device] + more, left - more);
            }
        }
        split
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::super::costs::{DeviceCost, PerRow, SharedCost};
    use super::{Costs, Slabs};

    fn device() -> impl Strategy<Value = DeviceCost> {
        let sometimes = |most: f64| prop_oneof![Just(0.0), 0.0..most];
        (sometimes(60.0), sometimes(10.0), 0.1..3.0, 1.0..1.5, 0.0..4.0, sometimes(1.0), 0u64..50).prop_map(
            |(fixed, fill, compute, slower, upload, download, resident_capacity): (
                f64,
                f64,
                f64,
                f64,
                f64,
                f64,
                u64,
            )| DeviceCost {
                fixed,
                exchange: 0.0,
                fill,
                compute: PerRow { resident: compute, streamed: compute * slower },
                upload: PerRow::when_streamed(upload),
                download: PerRow::always(download),
                resident_capacity,
                priced_from: None,
            },
        )
    }

    fn brute_force(costs: &Costs, split: &mut Vec<u64>, left: u64) -> f64 {
        let is_last = split.len() + 1 == costs.devices.len();
        let mut least = f64::INFINITY;
        for rows in if is_last { left } else { 0 }..=left {
            split.push(rows);
            least = least.min(if is_last { costs.pass_seconds(split) } else { brute_force(costs, split, left - rows) });
            split.pop();
        }
        least
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 600, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn no_split_beats_the_plan(devices in prop::collection::vec(device(), 1..=4), rows in 1u64..60) {
            let costs = Costs { devices, ..Costs::default() };
            let split = Slabs { rows, rows_each: 1 }.best_split(&costs).unwrap();
            prop_assert_eq!(split.iter().sum::<u64>(), rows);
            prop_assert!(costs.pass_seconds(&split) <= brute_force(&costs, &mut Vec::new(), rows) * (1.0 + 1e-9));
        }

        #[test]
        fn behind_a_shared_link_no_split_beats_the_plan_by_a_row(
            devices in prop::collection::vec(device(), 2..=3),
            rows in 1u64..150,
            link in 0.2..3.0,
            spared in 0.0..20.0,
        ) {
            let users = vec![(0, PerRow::when_streamed(link)), (1, PerRow::when_streamed(link))];
            let shared = vec![SharedCost { name: "link".into(), users, spared }];
            let costs = Costs { devices, shared, ..Costs::default() };
            let split = Slabs { rows, rows_each: 1 }.best_split(&costs).unwrap();
            prop_assert_eq!(split.iter().sum::<u64>(), rows);
            prop_assert!(costs.pass_seconds(&split) <= brute_force(&costs, &mut Vec::new(), rows) + link);
        }
    }

    #[test]
    fn among_many_devices_a_fast_one_takes_several_slabs_before_a_slow_one_takes_any() {
        let device = |index| DeviceCost {
            compute: PerRow::always(if index % 100 == 0 { 1.0 } else { 50.0 }),
            ..DeviceCost::default()
        };
        let costs = Costs { devices: (0..1000).map(device).collect(), ..Costs::default() };
        for (rows, seconds) in [(300, 30.0), (1000, 50.0), (1500, 51.0)] {
            let split = Slabs { rows, rows_each: 1 }.best_split(&costs).unwrap();
            assert_eq!((split.iter().sum::<u64>(), costs.pass_seconds(&split)), (rows, seconds));
        }
    }

    #[test]
    fn proportional_splits_are_whole_slabs_but_for_one() {
        assert_eq!(Slabs { rows: 103, rows_each: 8 }.in_proportion(&[1.0, 1.0, 2.0]), [24, 24, 55]);
    }
}
