//! Mini-batches: each centre is a running average of the rows that it has drawn, which forgets less and less.

mod averages;
mod merges;
mod probe;
mod revival;
mod splits;

use std::sync::Arc;

pub use averages::Averages;
pub use splits::probed_rows;

use super::adding::Adding;
use super::onward::{self, Onward};
use super::options::Metric;
use super::rows::Rows;
use super::schedule::Schedule;
use crate::error::Result;
use crate::workload::Sweep;

pub struct Minibatch<'a> {
    pub rows: &'a Rows,
    pub adding: Adding,
    pub metric: Metric,
    pub schedule: Schedule,
}

impl Minibatch<'_> {
    /// Makes this step and perhaps more, and says how many.
    pub fn advance(&self, mut averages: Averages, step: u64, devices: &mut dyn Sweep) -> Result<(Averages, u64)> {
        let Self { rows, adding, metric, schedule } = self;
        if let Some(draws) = schedule.revival_before(step) {
            revival::revive(&mut averages, rows, *metric, draws, devices)?;
        }
        let Averages { centres, masses } = averages;
        let onward = Onward::Batches { schedule: *schedule, step, masses: masses.clone() };
        let pass = rows.pass(&centres, adding.purpose(false)).in_batch(schedule.batch(step));
        let pass = pass.going_on(onward, *metric);
        let swept = devices.sweep_onward(Arc::new(pass), schedule.steps_in_a_row(step))?;

        let centres = onward::last_centres(&swept, centres.dims).map_or(centres, Arc::new);
        let last = Averages { centres, masses: onward::last_masses(&swept).unwrap_or(masses) };
        Ok((last.absorb(adding, &swept.sums, schedule.kept(step + swept.steps - 1), *metric), swept.steps))
    }
}
