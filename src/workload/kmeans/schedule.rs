//! The course of a mini-batch fit: its batches, how much the averages forget, and when idle centres are revived. It
//! follows from the data's shape, k and the seed, and so is the same on any devices.

use crate::data::{Batch, Shape};
use crate::random::Draws;

/// A batch has at least so many rows for each centre, and in all, since an update costs the same for any batch.
const ROWS_A_CENTRE: u64 = 4;
const FEWEST_ROWS: u64 = 1024;
/// Batches grow beyond that while there are still so many steps.
const USUAL_STEPS: u64 = 128;
/// By default there are so many epochs, or down to one if a centre sees enough rows in those. Little data gets more.
const USUAL_EPOCHS: f64 = 5.0;
const ENOUGH_ROWS_A_CENTRE: f64 = 16384.0;
const FEWEST_STEPS: u64 = 64;
/// At the start, a centre is the average of about so many rows. But it forgets at most this share in a step.
const FIRST_MEMORY: f64 = 20.0;
const MOST_FORGETTING: f64 = 0.8;
/// The share that it keeps as the closing steps begin, in which it forgets nothing more.
const KEPT_AT_CLOSING: f64 = 0.5;
/// Centres are revived when so many hundredths of the steps are done.
const REVIVALS: [u64; 6] = [3, 9, 18, 30, 44, 60];
/// Large batches take runs of rows with this many values, which are quicker to read. They still have so many runs for
/// each centre, and in all.
const BUNDLE_VALUES: u64 = 1 << 15;
const BUNDLES_A_CENTRE: u64 = 16;
const FEWEST_BUNDLES: u64 = 1 << 14;
/// Smaller batches take single rows.
const LEAST_BUNDLED_ROWS: u64 = 1 << 18;
/// So many runs share a draw, and cross the link in one copy. That leaves as many draws, for data that repeats.
const STRATA_A_DRAW: u64 = FEWEST_BUNDLES.isqrt();

#[derive(Debug, Clone, Copy)]
pub struct Schedule {
    pub steps: u64,
    /// The steps of an epoch.
    pub period: u64,
    bundle_rows: u64,
    /// The share that the averages forget in the first step. None if they go on from an earlier fit, and forget nothing.
    first_forgetting: Option<f64>,
    draws: Draws,
}

impl Schedule {
    pub fn usual_epochs(rows: u64, clusters: usize) -> f64 {
        let enough = (ENOUGH_ROWS_A_CENTRE * clusters as f64 / rows as f64).ceil().min(USUAL_EPOCHS);
        enough.max(FEWEST_STEPS.div_ceil(rows.div_ceil(fewest_rows(clusters))) as f64)
    }

    pub fn new(Shape { rows, dims, .. }: Shape, clusters: usize, epochs: f64, draws: Draws) -> Self {
        // Powers of two fill a card's last wave of blocks.
        let usual = ((epochs * rows as f64) as u64 / USUAL_STEPS).max(1);
        let period = rows.div_ceil(fewest_rows(clusters).max(1 << usual.ilog2()));
        let fewest = if rows / period < LEAST_BUNDLED_ROWS { LEAST_BUNDLED_ROWS } else { FEWEST_BUNDLES };
        let bundles = fewest.max(BUNDLES_A_CENTRE * clusters as u64);
        let bundle_rows = 1 << (BUNDLE_VALUES / dims as u64).min(rows / period / bundles).max(1).ilog2();
        let rows_a_centre = rows as f64 / period as f64 / clusters as f64;
        let first_forgetting = Some((rows_a_centre / FIRST_MEMORY).min(MOST_FORGETTING));
        Self { steps: (epochs * period as f64).ceil() as u64, period, bundle_rows, first_forgetting, draws }
    }

    /// For centres that stand for earlier rows.
    pub fn going_on(self) -> Self {
        Self { first_forgetting: None, ..self }
    }

    /// The last epoch is whole. Within one, consecutive batches take rows that lie far apart in their strata.
    pub fn batch(&self, step: u64) -> Batch {
        let Self { steps, period, bundle_rows, draws, .. } = *self;
        let place = step + steps.next_multiple_of(period) - steps;
        let is_coprime = |stride: &u64| num_integer::gcd(*stride, period) == 1;
        let stride = (period * 5 / 13..).find(is_coprime).unwrap_or(1);
        let turn = (u128::from(place) * u128::from(stride) % u128::from(period)) as u64;
        let strata_a_draw = if bundle_rows > 1 { STRATA_A_DRAW } else { 1 };
        Batch { draws: draws.fork(place / period), period, turn, bundle_rows, strata_a_draw }
    }

    /// The share of its mass that a centre's average keeps in this step. A batch of all rows needs no average.
    pub fn kept(&self, step: u64) -> f64 {
        let Some(first) = self.first_forgetting else { return 1.0 };
        let closing = self.steps - self.period.min(self.steps / 3);
        match step {
            _ if self.period == 1 => 0.0,
            _ if step < closing => 1.0 - first * (1.0 - step as f64 / self.steps as f64),
            _ if step == closing => KEPT_AT_CLOSING,
            _ => 1.0,
        }
    }

    fn revivals(&self) -> impl Iterator<Item = u64> {
        let steps = REVIVALS.map(|hundredths| 1 + self.steps * hundredths / 100);
        steps.into_iter().filter(|step| *step < self.steps && self.first_forgetting.is_some())
    }

    /// The draws of the revival that comes before this step, if one does.
    pub fn revival_before(&self, step: u64) -> Option<Draws> {
        self.revivals().any(|due| due == step).then(|| self.draws.fork(!step))
    }

    /// The steps from this one up to the next revival, or to the end.
    pub fn steps_in_a_row(&self, step: u64) -> u64 {
        self.revivals().find(|due| *due > step).unwrap_or(self.steps) - step
    }

    pub fn revival_count(&self) -> u64 {
        self.revivals().count() as u64
    }
}

fn fewest_rows(clusters: usize) -> u64 {
    (ROWS_A_CENTRE * clusters as u64).max(FEWEST_ROWS).next_power_of_two()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::launch::Scalar;

    #[test]
    fn the_last_epoch_has_every_row_once() {
        for (rows, epochs) in [(900, 3.0), (12_289, 1.5), (40_000, 2.3)] {
            let schedule = Schedule::new(Shape { rows, dims: 3, element: Scalar::F32 }, 7, epochs, Draws::new(1));
            let batches = (schedule.steps - schedule.period..schedule.steps).map(|step| schedule.batch(step));
            let mut seen =
                Vec::from_iter(batches.flat_map(|batch| batch.among(&(0..rows)).map(move |at| batch.row(at))));
            seen.sort_unstable();
            assert_eq!(seen, Vec::from_iter(0..rows));
            assert_eq!(schedule.steps, (epochs * rows.div_ceil(1024) as f64).ceil() as u64);
        }
    }
}
