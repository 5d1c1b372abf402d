//! One try of a pass: this rank's devices get their orders, and all ranks learn how every device fared.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::review::{Answer, Finished};
use super::{Executor, watchdog};
use crate::backend::Nature;
use crate::device::{Claims, Device, PlannedWork, WorkDone, WorkOrder, pieces};
use crate::error::{Error, ErrorKind, Result};
use crate::exec::delivery::Delivery;
use crate::exec::placement::Placement;
use crate::exec::record::TimedPass;
use crate::exec::workers::Fault;
use crate::workload::{Outline, Pass, Sums};

/// Passes shorter than this are polled for, unless a CPU device could use the core.
const SHORT_PASS: Duration = Duration::from_millis(20);
/// Then only after passes as short as this, of which waking would be a large part.
const BRIEF_PASS: Duration = Duration::from_micros(500);
/// With fewer sums, one thread does the work between two passes.
const MANY_CELLS: usize = 1 << 15;

#[derive(Clone, Copy)]
pub struct Attempt<'a> {
    pub pass: &'a Arc<dyn Pass>,
    pub delivery: &'a Arc<Delivery>,
    pub placement: &'a Placement,
    pub action: Action<'a>,
    /// These two are as in [`WorkOrder`].
    pub version: Option<u64>,
    pub alone_for: Option<u64>,
    /// See [`WorkOrder::held_share`].
    pub held_share: f64,
    /// Whether cancelling may cut it off.
    pub may_stop: bool,
}

/// As the methods of [`Device`].
#[derive(Clone, Copy)]
pub enum Action<'a> {
    Prepare,
    Run,
    /// For this placement. With none, all rows are saved.
    Save(Option<&'a Placement>),
}

type Act = fn(&mut dyn Device, &WorkOrder) -> Result<WorkDone>;

pub struct Completed {
    /// The sums of all ranks, and the steps and the state of a card that went on alone.
    pub done: WorkDone,
    /// Of one step, if there were several.
    pub times: TimedPass,
}

impl<'a> Attempt<'a> {
    pub fn new(pass: &'a Arc<dyn Pass>, delivery: &'a Arc<Delivery>, placement: &'a Placement) -> Self {
        let (version, alone_for, held_share) = Default::default();
        Self { pass, delivery, placement, action: Action::Run, version, alone_for, held_share, may_stop: true }
    }
}

impl Executor<'_> {
    /// None if a device was lost.
    pub(super) fn attempt(&mut self, attempt: Attempt) -> Result<Option<Completed>> {
        let (Attempt { pass, delivery, placement, action, version, alone_for, held_share, .. }, start) =
            (attempt, Instant::now());
        let (outline @ Outline { kind, shape, .. }, split) = (pass.outline(), placement.split());
        let (planned, is_main) = (self.shares.planned(kind, shape), kind == self.main.kind);
        let busy = Vec::from_iter(self.platform.local_members().filter(|device| split[*device] > 0));
        let local_part = busy.iter().map(|device| split[*device]).sum::<u64>() as f64 / shape.rows as f64;
        let progress_per_row = planned.pass_nanoseconds() / planned.shape.rows as f64 / local_part;
        self.keep_cores_awake(&busy, &outline);
        let mut shared = self.backlog(&busy, &outline, placement).into_iter();
        for &device in &busy {
            let (rows, act): (_, Act) = match action {
                Action::Prepare => (Some(placement), |device, order| device.prepare(order)),
                Action::Run => (Some(placement), |device, order| device.run(order)),
                Action::Save(next) => (next, |device, order| device.save(order)),
            };
            let rows = rows.map(|placement| placement.runs[device].clone()).unwrap_or_default();
            let mut order = WorkOrder::new(pass.clone(), delivery.clone(), rows, is_main || shape == self.main.shape);
            if let Some(claims) = shared.next() {
                order.claims = claims;
                if outline.keeps_rows() && self.platform.members[device].is(Nature::Accelerator) {
                    let kept = self.kept_rows(device, &outline, placement);
                    (order.rows, order.traded_rows) = (pieces::slice(&order.rows, 0..kept), Some(split[device] - kept));
                }
            }
            let order = WorkOrder {
                version,
                alone_for,
                traced: self.record.timeline.is_some(),
                monitor: self.monitor.clone(),
                progress_per_row,
                held_share,
                most_rows: watchdog::most_rows(&self.platform.members[device], device, planned),
                ..order
            };
            let deadline = self.deadlines.of(device, &planned.costs.devices[device], split[device]);
            self.workers.send(device, order.watch.clone(), deadline, Box::new(move |device| act(device, &order)))?;
        }

        let (done, answers) = self.answers(attempt, &busy, outline.sum_cells)?;
        self.keep_cores_awake(&busy, &outline);
        let mut times = self.review(answers, start, done.steps.unwrap_or(1))?;
        times.iter_mut().for_each(|times| times.steady &= outline == self.main);
        if let Some(timeline) = self.record.timeline.as_mut().filter(|_| matches!(action, Action::Run)) {
            timeline.end_pass(kind, start, is_main, times.as_ref().is_some_and(|times| times.steady));
        }
        Ok(times.map(|times| Completed { done, times }))
    }

    /// For the host's work on many sums, unless its cores have rows of their own.
    fn keep_cores_awake(&self, busy: &[usize], outline: &Outline) {
        if outline.sum_cells.max(self.main.sum_cells) >= MANY_CELLS && self.are_cards(busy) {
            // With no idle core, the threads of two cards may share one, and then take turns.
            self.spin_wait.extend(None, if busy.len() > 1 { busy.len() + 1 } else { 0 });
        }
    }

    /// The holds of devices that may take each other's rows. Emulated ones may not, since their clock is their model.
    fn backlog(&self, devices: &[usize], outline: &Outline, placement: &Placement) -> Vec<Claims> {
        let is_emulated = |device: &usize| self.platform.members[*device].is(Nature::Emulated);
        let (split, kept) = (placement.split(), |device: usize| self.kept_rows(device, outline, placement));
        let may_trade = *outline == self.main && !outline.is_repeated && devices.len() > 1;
        let has_loose_rows =
            !outline.keeps_rows() || may_trade && devices.iter().any(|each| kept(*each) < split[*each]);
        if !has_loose_rows || !self.shares.is_corrected() || devices.iter().any(is_emulated) {
            return Vec::new();
        }
        let seconds = self.shares.planned(outline.kind, outline.shape).costs.finish_seconds(&split);
        let planned = |&device: &usize| PlannedWork {
            runs: pieces::slice(&placement.runs[device], kept(device)..split[device]),
            kept_rows: kept(device),
            rows_a_second: split[device] as f64 / seconds[device],
        };
        Claims::shared(devices.iter().map(planned), outline.granule)
    }

    /// Those that stay on the device, and so are not for trade.
    fn kept_rows(&self, device: usize, outline: &Outline, placement: &Placement) -> u64 {
        let capacity = self.shares.planned(outline.kind, outline.shape).costs.devices[device].resident_capacity;
        let keeps = outline.keeps_rows() && self.platform.members[device].is(Nature::Accelerator);
        if keeps { placement.rows_of(device).min(capacity) } else { 0 }
    }

    /// Whether the host's cores have no rows of their own.
    fn are_cards(&self, devices: &[usize]) -> bool {
        devices.iter().all(|device| self.platform.members[*device].is(Nature::Accelerator))
    }

    /// Also what they have done together.
    fn answers(&mut self, attempt: Attempt, busy: &[usize], sum_cells: usize) -> Result<(WorkDone, Vec<Answer>)> {
        let (placement, is_shown) = (attempt.placement, matches!(attempt.action, Action::Run));
        let cancel = (self.may_stop && attempt.may_stop).then_some(&self.monitor.cancel);
        let is_brief = self.latest_pass.is_some_and(|latest| latest.0 < BRIEF_PASS.as_secs_f64());
        let polling = if self.are_cards(busy) { SHORT_PASS } else { BRIEF_PASS * u32::from(is_brief) };
        let mut timeline = self.record.timeline.as_mut().filter(|_| is_shown);
        let (mut sums, mut answers, mut steps, mut state) = (Sums::default(), Vec::<Answer>::new(), None, Vec::new());
        while let Some((device, reply)) = self.workers.next(polling, cancel)? {
            attempt.delivery.check()?;
            answers.push(match reply {
                // The data, the kernel or a disk is at fault, and would be on any device.
                Err(Fault::Failed(error)) if matches!(error.kind(), ErrorKind::BadInput | ErrorKind::Disk) => {
                    return Err(error);
                }
                Err(fault) => (device, Err(fault)),
                Ok((done, seconds)) => {
                    (sums, steps, state) = (sums.plus(done.sums), done.steps, done.state);
                    self.deadlines.note(device, seconds);
                    let rows = done.rows.unwrap_or_else(|| placement.rows_of(device));
                    let WorkDone { is_unfinished, steady, peak_memory, reduced_capacity, spans, counts, .. } = done;
                    if let Some(timeline) = &mut timeline {
                        timeline.note_spans(device, spans);
                    }
                    (
                        device,
                        Ok(Finished { rows, is_unfinished, seconds, steady, peak_memory, reduced_capacity, counts }),
                    )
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
        Ok((WorkDone { sums, steps, state, ..WorkDone::default() }, answers))
    }
}
