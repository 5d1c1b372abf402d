//! A whole run: read, plan, step the workload to its end, and say what it took.

use std::sync::Arc;
use std::time::Instant;

use super::deadline::USUAL_TIMEOUT;
use super::executor::Executor;
use super::identity::Identity;
use super::keeper::{Keeper, Keeping};
use super::open::{self, Opener, Opening};
use super::stopwatch::Stopwatch;
use super::summary::{Published, RunSummary, with_measurements};
use super::timeline::Timeline;
use super::workers::DeviceWorkers;
use crate::data::{Shape, Sink, Source};
use crate::error::Result;
use crate::monitor::{Activity, Amount, Monitor};
use crate::plan::{Chores, Elapsed, Plan, Platform, SavedPlan, Strategy};
use crate::ranks::Ranks;
use crate::units::Seconds;
use crate::workload::{Answers, Input, Phase, Request, Setting, Workload};

/// Where a run's split comes from.
pub struct Planning<'a> {
    pub platform: Platform,
    pub strategy: Strategy,
    pub saved: Option<&'a SavedPlan>,
}

/// What a run does about faults, and what it keeps of its course.
pub struct RunOptions<'a> {
    pub checkpoints: Option<Keeping>,
    pub monitor: Monitor,
    pub answers: Answers,
    /// The silence that a card is allowed beyond what its estimate gives it.
    pub timeout: Seconds,
    pub open: &'a Opener<'a>,
    /// Whether the summary is to have a timeline.
    pub traced: bool,
    /// Whether the run goes on with the defaults of release 0.1, which its checkpoints and its report then say.
    pub released_defaults: bool,
    /// Takes each whole result that comes before the last.
    pub publish_interim: Option<&'a mut dyn FnMut(RunSummary) -> Result<()>>,
}

impl Default for RunOptions<'_> {
    fn default() -> Self {
        Self {
            checkpoints: None,
            monitor: Monitor::default(),
            answers: Answers::default(),
            timeout: USUAL_TIMEOUT,
            open: &open::open_device,
            traced: false,
            released_defaults: false,
            publish_interim: None,
        }
    }
}

/// `started` is when the user began to wait.
pub fn run_with(
    run_options: RunOptions,
    request: &Request,
    source: Arc<dyn Source>,
    planning: Planning,
    sink: &Sink,
    started: Instant,
) -> Result<RunSummary> {
    let Planning { platform, strategy, saved } = planning;
    let RunOptions { checkpoints, monitor, answers, timeout, open, traced, released_defaults, mut publish_interim } =
        run_options;
    open::check_runnable(&platform)?;
    let ranks = platform.ranks.clone();
    let mut stopwatch = Stopwatch::new(started, source.decoding_seconds());

    let opening = Opening::start(platform.clone(), Some(&source).filter(|rows| request.rereads_rows(rows.shape())));
    let prepare = || {
        let (mut workload, identity) = start(request, &source, answers, sink, &ranks, &monitor)?;
        let identity = Identity { released_defaults, ..identity };
        let surveying = Some(stopwatch.end_reading());
        let _task = monitor.start(Activity::Planning, Amount::Unknown);
        let (shape, forecast) = (source.shape(), workload.forecast()?);
        let input =
            if shape.rows == 0 { Input::described(Shape { rows: 1, ..shape }) } else { Input::Rows(source.clone()) };
        opening.compile(&forecast);
        let keeper = Keeper::resume(&mut *workload, checkpoints, identity.clone(), source.clone(), ranks.is_first())?;
        let split = saved.map(|saved| saved.split_for(&platform, &forecast)).transpose()?;
        let plan = Plan::new(platform, &forecast, &input, strategy, split)?;
        let elapsed = Elapsed { surveying, planning: stopwatch.end_planning() };
        let summary =
            plan.summary(&Chores::new(&plan.platform, &forecast, &input, elapsed)?, request, &forecast, &input);
        saved.map_or(Ok(()), |saved| saved.check_memory(&summary))?;
        Ok((workload, identity, keeper, forecast.passes[0].outline(), plan, summary))
    };
    let prepared: Result<_> = prepare();
    let opened = opening.finish();
    let (mut workload, identity, mut keeper, main, plan, summary) = prepared?;
    for (index, cause) in plan.unfit.iter().filter(|_| ranks.is_first()) {
        monitor.warn(format_args!("{} is left out: {cause}", plan.platform.name_of(*index)));
    }
    let fit = opened?.into_iter().filter(|(index, _)| !plan.unfit.contains_key(index));
    let devices = fit.map(|(index, opened)| Ok((index, open(&plan, index, opened)?)));
    let workers = DeviceWorkers::start(devices.collect::<Result<_>>()?)?;
    let mut executor = Executor::new(&plan, workers, main, strategy, timeout);
    (executor.monitor, executor.save_every) = (monitor.clone(), keeper.every);
    executor.may_stop = !workload.ends_when_stopped();
    executor.record.timeline = traced.then(|| Timeline::new(started));
    for (name, took) in stopwatch.end_opening() {
        executor.record.timeline.iter_mut().for_each(|timeline| timeline.end_step(name, took, None));
    }

    let work = plan.sweeps.iter().map(|sweep| sweep.pass_nanoseconds() * sweep.times as f64).sum::<f64>() as u64;
    let is_endless = request.takes_streams() && source.origin().is_some_and(|origin| origin.piped);
    let task = monitor.start(Activity::Running, if is_endless { Amount::Unknown } else { Amount::AtMost(work) });
    let summarise = |workload: &dyn Workload, executor: &Executor, keeper: &Keeper, stopwatch: &Stopwatch| {
        let (record, result) = (&executor.record, workload.summary());
        let (mut planned, pass_seconds) = with_measurements(summary.clone(), &plan, &executor.shares.sweeps[0], record);
        let mut fingerprint = identity.fingerprint.clone();
        if let Some(stream) = &result.stream {
            (planned.data_rows, fingerprint) = (stream.rows, format!("xxh3:{}", stream.digest()));
        }
        if source.shape().rows == 0 {
            (planned.rows, planned.data_rows, planned.devices) = (0, 0, Vec::new());
        }
        let emulated = planned.devices.iter().any(|device| device.emulated && device.rows > 0);
        let timed = pass_seconds.or(record.first_pass).zip(record.first_pass).filter(|_| !emulated);
        RunSummary {
            plan: planned,
            split: strategy,
            corrections: record.corrections,
            incidents: record.incidents.clone(),
            fingerprint,
            published: Published { released_defaults, answers, ..Published::default() },
            kept: keeper.kept,
            measured: timed.map(|(pass, first_pass)| stopwatch.measured(pass, first_pass)),
            result,
            timeline: None,
        }
    };
    while let Some(phase) = workload.phase() {
        let (name, is_iteration): (&str, _) = (phase.into(), phase == Phase::Iterating);
        match is_iteration {
            true => monitor.step(format_args!("iteration {}", stopwatch.iterations + 1)),
            false => monitor.step(name),
        }
        workload.step(&mut executor).map_err(|error| keeper.cut_short(&*workload, sink, error))?;
        keeper.after_step(&*workload, &monitor)?;
        if let Some(publish) = publish_interim.as_mut().filter(|_| workload.has_interim_result()) {
            publish(summarise(&*workload, &executor, &keeper, &stopwatch))?;
        }
        let took = stopwatch.end_step(phase, 1 + std::mem::take(&mut executor.further_steps));
        if let Some(timeline) = &mut executor.record.timeline {
            timeline.end_step(name, took, workload.gauge().filter(|_| is_iteration));
        }
    }
    drop(task);
    source.check_unchanged()?;
    let summary = summarise(&*workload, &executor, &keeper, &stopwatch);
    Ok(RunSummary { timeline: executor.record.timeline, ..summary })
}

/// Reads and checks all rows, once the ranks have found that they were given the same job.
pub fn start(
    request: &Request,
    source: &Arc<dyn Source>,
    answers: Answers,
    sink: &Sink,
    ranks: &Ranks,
    monitor: &Monitor,
) -> Result<(Box<dyn Workload>, Identity)> {
    if request.takes_streams() {
        ranks.refuse_several(&request.to_string())?;
    }
    let _task = monitor.start(Activity::Checking, Amount::Bytes(source.shape().bytes()));
    let sampled = Identity::of(request, &**source)?;
    sampled.check_common(ranks)?;
    let setting = Setting::new(sink.clone(), ranks.clone(), monitor.clone()).for_rows(&**source, answers)?;
    let workload = request.start(source.clone(), &setting)?;
    if !workload.spans_ranks() {
        ranks.refuse_several(&request.to_string())?;
    }
    let identity = sampled.with_digest(setting.digest());
    identity.check_common(ranks).map(|()| (workload, identity))
}
