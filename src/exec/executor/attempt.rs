//! One try of a pass: this rank's devices get their jobs, and all ranks learn how every device fared.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Executor;
use super::review::{Answer, Finished};
use crate::data::Shape;
use crate::device::{Device, Job, Outcome, add_sums};
use crate::error::{Error, Result};
use crate::exec::crew::Fault;
use crate::exec::placement::Placement;
use crate::exec::record::TimedPass;
use crate::model::DeviceKind;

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
    ) -> Result<Option<(Vec<i64>, TimedPass)>> {
        let Attempt { kind, shape, placement, .. } = attempt;
        let (split, main, planned) = (placement.split(), &self.shares.sweeps[0], self.shares.planned(kind, shape));
        let (is_main, recurring) = (kind == main.kind, kind == main.kind || shape == main.shape);
        let busy = Vec::from_iter(self.platform.local_members().filter(|device| split[*device] > 0));
        let local_part = busy.iter().map(|device| split[*device]).sum::<u64>() as f64 / shape.rows as f64;
        let progress_per_row = planned.pass_nanoseconds() / planned.shape.rows as f64 / local_part;
        if attempt.sum_cells >= MANY_CELLS && self.are_cards(&busy) {
            self.vigil.extend();
        }
        for &device in &busy {
            let job = Job::new(stage.clone(), collector.clone(), placement.runs[device].clone(), recurring);
            let job = Job { traced: self.record.timeline.is_some(), progress_per_row, ..job };
            let deadline = self.deadlines.of(device, &planned.costs.devices[device], split[device]);
            self.crew.send(device, job.watch.clone(), deadline, Box::new(move |device| run(device, &job)))?;
        }

        let (sums, answers) = self.answers(attempt, &busy, &check)?;
        let mut pass = self.review(answers, attempt.start)?;
        pass.iter_mut().for_each(|pass| pass.steady &= attempt.is_typical);
        if let Some(timeline) = self.record.timeline.as_mut().filter(|_| attempt.is_shown) {
            timeline.end_pass(kind, attempt.start, is_main, pass.as_ref().is_some_and(|pass| pass.steady));
        }
        Ok(pass.map(|pass| (sums, pass)))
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
    ) -> Result<(Vec<i64>, Vec<Answer>)> {
        let polling = if self.are_cards(busy) { SHORT_PASS } else { Duration::ZERO };
        let mut timeline = self.record.timeline.as_mut().filter(|_| is_shown);
        let (mut sums, mut answers) = (Vec::new(), Vec::<Answer>::new());
        while let Some((device, reply)) = self.crew.next(polling, self.may_stop)? {
            check()?;
            answers.push(match reply {
                // The data or the kernel is at fault, and would be on any device.
                Err(Fault::Failed(error @ Error::Input(_))) => return Err(error),
                Err(fault) => (device, Err(fault)),
                Ok((outcome, seconds)) => {
                    sums = add_sums(sums, outcome.sums);
                    self.deadlines.note(device, seconds);
                    let Outcome { steady, peak_memory, reduced_capacity, spans, .. } = outcome;
                    if let Some(timeline) = &mut timeline {
                        timeline.note_spans(device, spans);
                    }
                    (device, Ok(Finished { seconds, steady, peak_memory, reduced_capacity }))
                }
            });
        }
        sums.resize(sum_cells, 0);
        let all = self.platform.ranks.gather_and_add((placement.digest(), answers), &mut sums)?;
        if all.iter().any(|(digest, _)| *digest != all[0].0) {
            return Err(Error::failure("the ranks disagree on the split; all must run the same build of warpplan"));
        }
        let answers: Vec<Answer> = all.into_iter().flat_map(|(_, answers)| answers).collect();
        if let Some(timeline) = timeline {
            let split = placement.split();
            let finished = answers.iter().filter_map(|(device, answer)| Some((*device, answer.as_ref().ok()?)));
            finished.for_each(|(device, finished)| timeline.note_job(device, split[device], finished.seconds));
        }
        Ok((sums, answers))
    }
}
