//! One try of a pass: this rank's devices get their jobs, and all ranks learn how every device fared.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::review::{Answer, Finished};
use super::{Executor, watchdog};
use crate::data::Shape;
use crate::device::{Claims, Device, Job, Outcome};
use crate::error::{Error, Result};
use crate::exec::placement::Placement;
use crate::exec::record::TimedPass;
use crate::exec::workers::Fault;
use crate::model::DeviceKind;
use crate::workload::Sums;

/// Passes shorter than this are polled for, unless a CPU device could use the core.
const SHORT_PASS: Duration = Duration::from_millis(20);
/// With fewer sums, one thread does the work between two passes.
const MANY_CELLS: usize = 1 << 15;

#[derive(Clone, Copy)]
pub struct Attempt<'a> {
    pub kind: &'static str,
    pub shape: Shape,
    pub placement: &'a Placement,
    pub sum_cells: usize,
    /// The granule at which devices may take each other's rows, if they may.
    pub trading: Option<u64>,
    /// See [`Job::held_share`].
    pub held_share: f64,
    pub start: Instant,
    /// Whether it is the very pass that the plan was made for.
    pub is_typical: bool,
    /// Whether it belongs in the timeline.
    pub is_shown: bool,
}

impl Executor<'_> {
    /// Returns the sums of all ranks and the pass's times, unless a device was lost. `check` gives the collector's error.
    pub(super) fn attempt<S: ?Sized + Send + Sync + 'static, C: ?Sized + Send + Sync + 'static>(
        &mut self,
        attempt: Attempt,
        (stage, collector): (Arc<S>, Arc<C>),
        run: fn(&mut dyn Device, &Job<S, C>) -> Result<Outcome>,
        check: impl Fn() -> Result<()>,
    ) -> Result<Option<(Sums, TimedPass)>> {
        let Attempt { kind, shape, placement, held_share, .. } = attempt;
        let (split, main, planned) = (placement.split(), &self.shares.sweeps[0], self.shares.planned(kind, shape));
        let (is_main, recurring) = (kind == main.kind, kind == main.kind || shape == main.shape);
        let busy = Vec::from_iter(self.platform.local_members().filter(|device| split[*device] > 0));
        let local_part = busy.iter().map(|device| split[*device]).sum::<u64>() as f64 / shape.rows as f64;
        let progress_per_row = planned.pass_nanoseconds() / planned.shape.rows as f64 / local_part;
        if attempt.sum_cells >= MANY_CELLS && self.are_cards(&busy) {
            self.spin_wait.extend(None);
        }
        let mut shared = attempt.trading.map(|granule| self.backlog(&busy, attempt, granule).into_iter());
        for &device in &busy {
            let mut job = Job::new(stage.clone(), collector.clone(), placement.runs[device].clone(), recurring);
            job.claims = shared.as_mut().and_then(Iterator::next).unwrap_or(job.claims);
            let most_rows = watchdog::most_rows(&self.platform.members[device], device, planned);
            let (traced, monitor) = (self.record.timeline.is_some(), self.monitor.clone());
            let job = Job { traced, monitor, most_rows, progress_per_row, held_share, ..job };
            let deadline = self.deadlines.of(device, &planned.costs.devices[device], split[device]);
            self.workers.send(device, job.watch.clone(), deadline, Box::new(move |device| run(device, &job)))?;
        }

        let (sums, answers) = self.answers(attempt, &busy, &check)?;
        let mut pass = self.review(answers, attempt.start)?;
        pass.iter_mut().for_each(|pass| pass.steady &= attempt.is_typical);
        if let Some(timeline) = self.record.timeline.as_mut().filter(|_| attempt.is_shown) {
            timeline.end_pass(kind, attempt.start, is_main, pass.as_ref().is_some_and(|pass| pass.steady));
        }
        Ok(pass.map(|pass| (sums, pass)))
    }

    /// None if any of the devices is emulated, since that one's clock is its model.
    fn backlog(&self, devices: &[usize], Attempt { kind, shape, placement, .. }: Attempt, granule: u64) -> Vec<Claims> {
        if devices.iter().any(|device| matches!(self.platform.members[*device].spec.kind, DeviceKind::Emulated(_))) {
            return Vec::new();
        }
        let split = placement.split();
        let seconds = self.shares.planned(kind, shape).costs.finish_seconds(&split);
        let planned = |device: &usize| (placement.runs[*device].clone(), split[*device] as f64 / seconds[*device]);
        Claims::shared(devices.iter().map(planned), granule)
    }

    /// Whether the host's cores have no rows of their own.
    fn are_cards(&self, devices: &[usize]) -> bool {
        devices.iter().all(|device| matches!(self.platform.members[*device].spec.kind, DeviceKind::Gpu(_)))
    }

    fn answers(
        &mut self,
        Attempt { placement, sum_cells, is_shown, .. }: Attempt,
        busy: &[usize],
        check: &dyn Fn() -> Result<()>,
    ) -> Result<(Sums, Vec<Answer>)> {
        let polling = if self.are_cards(busy) { SHORT_PASS } else { Duration::ZERO };
        let mut timeline = self.record.timeline.as_mut().filter(|_| is_shown);
        let (mut sums, mut answers) = (Sums::default(), Vec::<Answer>::new());
        while let Some((device, reply)) = self.workers.next(polling, self.may_stop.then_some(&self.monitor.cancel))? {
            check()?;
            answers.push(match reply {
                // The data or the kernel is at fault, and would be on any device.
                Err(Fault::Failed(error)) if error.is_bad_input() => return Err(error),
                Err(fault) => (device, Err(fault)),
                Ok((outcome, seconds)) => {
                    sums = sums.plus(outcome.sums);
                    self.deadlines.note(device, seconds);
                    let rows = outcome.rows.unwrap_or_else(|| placement.rows_of(device));
                    let Outcome { steady, peak_memory, reduced_capacity, spans, .. } = outcome;
                    if let Some(timeline) = &mut timeline {
                        timeline.note_spans(device, spans);
                    }
                    (device, Ok(Finished { rows, seconds, steady, peak_memory, reduced_capacity }))
                }
            });
        }
        let (ranks, mine) = (&self.platform.ranks, (placement.digest(), answers));
        let (all, sums) = if ranks.count() == 1 && sums.len() == sum_cells {
            (vec![mine], sums)
        } else {
            let mut cells = sums.into_vec();
            cells.resize(sum_cells, 0);
            (ranks.gather_and_add(mine, &mut cells)?, Sums::Owned(cells))
        };
        if all.iter().any(|(digest, _)| *digest != all[0].0) {
            return Err(Error::failure("the ranks disagree on the split; all must run the same build of warpplan"));
        }
        let answers: Vec<Answer> = all.into_iter().flat_map(|(_, answers)| answers).collect();
        if let Some(timeline) = timeline {
            let finished = answers.iter().filter_map(|(device, answer)| Some((*device, answer.as_ref().ok()?)));
            finished.for_each(|(device, finished)| timeline.note_job(device, finished.rows, finished.seconds));
        }
        Ok((sums, answers))
    }
}
