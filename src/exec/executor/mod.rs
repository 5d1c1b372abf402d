//! One pass at a time, on all devices of all ranks at once. A pass in which a card is lost is made again without it.

mod attempt;
mod review;
mod watchdog;

use std::sync::Arc;
use std::time::{Duration, Instant};

use attempt::Attempt;

use super::deadline::Deadlines;
use super::gate::Gate;
use super::ledger::Ledger;
use super::record::{Record, TimedPass};
use super::shares::Shares;
use super::workers::DeviceWorkers;
use crate::device::SpinWait;
use crate::error::Result;
use crate::monitor::Monitor;
use crate::plan::{Plan, Platform, Strategy};
use crate::units::{Bytes, Seconds};
use crate::workload::{Batches, Collect, Gather, Results, Stage, Sums, Sweep};

/// After a pass that takes longer, waking the host's threads costs little beside it.
const AWAKE: Duration = Duration::from_millis(30);

pub struct Executor<'a> {
    platform: &'a Platform,
    workers: DeviceWorkers,
    deadlines: Deadlines,
    spin_wait: SpinWait,
    /// What the pass that the plan was made for yields. One of its kind that yields less does less work.
    main_results: Results,
    passes: u64,
    /// Whether cancelling cuts a pass off.
    pub may_stop: bool,
    pub monitor: Monitor,
    pub shares: Shares,
    pub record: Record,
}

impl<'a> Executor<'a> {
    pub fn new(
        plan: &'a Plan,
        workers: DeviceWorkers,
        main_results: Results,
        strategy: Strategy,
        timeout: Seconds,
    ) -> Self {
        let (split, devices) = (plan.sweeps[0].split.clone(), plan.platform.members.len());
        Self {
            platform: &plan.platform,
            workers,
            deadlines: Deadlines::new(devices, timeout),
            spin_wait: SpinWait::new(AWAKE),
            main_results,
            passes: 0,
            may_stop: true,
            monitor: Monitor::default(),
            shares: Shares::new(&plan.sweeps, strategy),
            record: Record { split, peak_memory: vec![Bytes(0); devices], ..Record::default() },
        }
    }

    fn held_share(&self, stage: &dyn Batches, gatherer: &dyn Gather) -> f64 {
        let (shape, planned) = (stage.shape(), self.shares.planned(stage.kind(), stage.shape()));
        let outputs = stage.traffic().output * shape.rows as f64;
        let writable = self.platform.hosts[self.platform.ranks.index()].storage.0 * planned.pass_nanoseconds() / 1e9;
        gatherer.most_held(outputs as u64, writable as u64) as f64 / outputs.max(1.0)
    }

    /// Takes note of a pass that is whole.
    fn conclude(&mut self, kind: &str, pass: TimedPass) -> Result<()> {
        self.record.first_pass.get_or_insert(pass.seconds);
        if pass.steady {
            self.shares.observe(&pass.devices)?;
        }
        if kind == self.shares.sweeps[0].kind {
            self.record.note(pass);
        }
        Ok(())
    }
}

impl Sweep for Executor<'_> {
    fn sweep(&mut self, stage: Arc<dyn Stage>, collector: Arc<dyn Collect>) -> Result<Sums> {
        let (kind, shape, results) = (stage.kind(), stage.source().shape(), stage.results());
        let (main, ranks) = (&self.shares.sweeps[0], &self.platform.ranks);
        let is_typical = kind == main.kind && shape == main.shape && results == self.main_results;
        let moves_rows = is_typical && self.shares.correct();
        self.record.corrections += u32::from(moves_rows);
        self.passes += 1;

        let (sum_cells, ledger) = (results.sum_cells, Arc::new(Ledger::new(collector.clone(), results)));
        loop {
            let (start, placement) = (Instant::now(), self.shares.place(kind, shape));
            let attempt = Attempt {
                kind,
                shape,
                placement: &placement,
                sum_cells,
                trading: None,
                held_share: 0.0,
                start,
                is_typical,
                is_shown: true,
            };
            let job = (stage.clone(), ledger.clone() as Arc<dyn Collect>);
            match self.attempt(attempt, job, |device, job| device.run(job), || ledger.check())? {
                Some((sums, pass)) => {
                    collector.meet(ranks)?;
                    if moves_rows && !pass.steady {
                        self.shares.observe_partial_pass(&pass.steady_devices)?;
                    }
                    return self.conclude(kind, pass).map(|()| sums);
                }
                None => ledger.compare(ranks)?,
            }
        }
    }

    fn run_batches(&mut self, stage: Arc<dyn Batches>, gatherer: Arc<dyn Gather>) -> Result<()> {
        let (kind, shape) = (stage.kind(), stage.shape());
        let trading = self.shares.is_corrected().then(|| stage.granule());
        let held_share = self.held_share(&*stage, &*gatherer);
        self.passes += 1;
        loop {
            let (placement, gate) = (&self.shares.place(kind, shape), Arc::new(Gate::new(gatherer.clone())));
            let job = || (stage.clone(), gate.clone() as Arc<dyn Gather>);
            let attempt = |is_shown| Attempt {
                kind,
                shape,
                placement,
                sum_cells: 0,
                trading,
                held_share,
                start: Instant::now(),
                is_typical: false,
                is_shown,
            };
            if self.attempt(attempt(false), job(), |device, job| device.prepare_batches(job), || Ok(()))?.is_none() {
                continue;
            }
            let outcome = self.attempt(attempt(true), job(), |device, job| device.run_batches(job), || gate.check());
            gate.close();
            match outcome? {
                Some((_, pass)) => {
                    gatherer.meet(&self.platform.ranks)?;
                    self.record.corrections += u32::from(pass.split != placement.split());
                    return self.conclude(kind, pass);
                }
                None => gatherer.forget(),
            }
        }
    }
}
