//! One pass at a time, on all devices of all ranks at once. A pass in which a card is lost is made again without it.

mod attempt;
mod looping;
mod review;
mod watchdog;

use std::sync::Arc;
use std::time::Duration;

use attempt::{Action, Attempt};

use super::deadline::Deadlines;
use super::delivery::Delivery;
use super::record::{Record, TimedPass};
use super::shares::Shares;
use super::workers::DeviceWorkers;
use crate::device::SpinWait;
use crate::error::Result;
use crate::monitor::Monitor;
use crate::plan::{Plan, Platform, Strategy};
use crate::units::{Bytes, Seconds};
use crate::workload::{Collect, Loop, Outline, Pass, Steps, Sums, Sweep};

/// After a pass that takes longer, waking the host's threads costs little beside it.
const AWAKE: Duration = Duration::from_millis(30);

pub struct Executor<'a> {
    platform: &'a Platform,
    workers: DeviceWorkers,
    deadlines: Deadlines,
    spin_wait: SpinWait,
    /// Of the pass that the plan was made for. One of its kind that yields less does less work.
    main: Outline,
    /// Of what the last step of a loop has left.
    version: u64,
    /// How often a loop's state is to reach the host, if the user has said.
    pub save_every: Option<Seconds>,
    /// What that took the last time.
    saving: Seconds,
    passes: u64,
    latest_pass: Option<Seconds>,
    /// Whether cancelling cuts a pass off.
    pub may_stop: bool,
    pub monitor: Monitor,
    pub shares: Shares,
    pub record: Record,
}

impl<'a> Executor<'a> {
    pub fn new(plan: &'a Plan, workers: DeviceWorkers, main: Outline, strategy: Strategy, timeout: Seconds) -> Self {
        let (split, devices) = (plan.sweeps[0].split.clone(), plan.platform.members.len());
        Self {
            platform: &plan.platform,
            workers,
            deadlines: Deadlines::new(devices, timeout),
            spin_wait: SpinWait::new(AWAKE),
            main,
            version: 0,
            save_every: None,
            saving: Seconds(0.0),
            passes: 0,
            latest_pass: None,
            may_stop: true,
            monitor: Monitor::default(),
            shares: Shares::new(&plan.sweeps, strategy, main.is_repeated),
            record: Record { split, peak_memory: vec![Bytes(0); devices], ..Record::default() },
        }
    }

    fn held_share(&self, outline: &Outline, collector: &dyn Collect) -> f64 {
        let planned = self.shares.planned(outline.kind, outline.shape);
        let outputs = outline.output_bytes * outline.shape.rows as f64;
        let writable = self.platform.hosts[self.platform.ranks.index()].storage.0 * planned.pass_nanoseconds() / 1e9;
        collector.most_held(outputs as u64, writable as u64) as f64 / outputs.max(1.0)
    }

    /// Takes note of a pass that is whole.
    fn conclude(&mut self, kind: &str, pass: TimedPass, has_moved_rows: bool) -> Result<()> {
        self.record.first_pass.get_or_insert(pass.seconds);
        self.latest_pass = Some(pass.seconds);
        self.record.corrections += u32::from(has_moved_rows);
        if pass.steady {
            self.shares.observe(&pass.devices)?;
        } else if has_moved_rows && !self.main.is_repeated {
            // In a loop, the rows that move also pass through the devices that lose them.
            self.shares.observe_partial_pass(&pass.steady_devices)?;
        }
        if kind == self.main.kind {
            self.record.note(pass);
        }
        Ok(())
    }
}

impl Sweep for Executor<'_> {
    fn sweep(&mut self, pass: Arc<dyn Pass>, collector: Arc<dyn Collect>) -> Result<Sums> {
        let (outline, ranks) = (pass.outline(), &self.platform.ranks);
        let moves_rows = outline == self.main && self.shares.correct();
        let held_share = if outline.keeps_rows() { 0.0 } else { self.held_share(&outline, &*collector) };
        let mut delivery = Delivery::new(collector.clone(), outline.retry);
        self.passes += 1;
        loop {
            let placement = &self.shares.place(outline.kind, outline.shape);
            let attempt = Attempt { held_share, ..Attempt::new(&pass, &delivery, placement) };
            let is_ready =
                outline.keeps_rows() || self.attempt(Attempt { action: Action::Prepare, ..attempt })?.is_some();
            let completed = if is_ready { self.attempt(attempt) } else { Ok(None) };
            delivery.close();
            if let Some(completed) = completed? {
                collector.meet(ranks)?;
                self.record.corrections += u32::from(completed.times.split != placement.split());
                return self.conclude(outline.kind, completed.times, moves_rows).map(|()| completed.sums);
            }
            delivery = delivery.again(collector.clone(), ranks)?;
        }
    }

    fn repeat(&mut self, body: Arc<dyn Loop>, most: u64) -> Result<Steps> {
        loop {
            if let Some(steps) = self.make_steps(&body, most)? {
                body.carried().iter().for_each(|carried| carried.mark_saved());
                return Ok(steps);
            }
            body.carried().iter().for_each(|carried| carried.rewind());
            self.version += 1;
        }
    }
}
