//! Running: a workload, a saved plan or a stored model, into a folder or into memory.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::finished::{Comparison, Verdict};
use super::input::Use;
use super::out::{Found, Outputs};
use super::reads;
use super::running::{RunFlags, Task};
use super::runtime::Call;
use crate::data::{
    Array, CardArray, Form, LABELS, LABELS_CSV, LABELS_PARQUET, LabelViews, Operand, Origin, Sharing, Sink, Source,
};
use crate::error::{Error, Result};
use crate::exec::{Keeping, RunOptions, RunSummary, StoredReport};
use crate::files::{Footprint, REPORT};
use crate::flags::{Flags, Given};
use crate::plan::SavedPlan;
use crate::report::Ran;
use crate::workload::answers::{CLUSTERS, SIZES};
use crate::workload::{Answers, Request};
use crate::{ranks, store};

/// The array in which a run into memory leaves its state.
pub const STATE: &str = "state.json";

#[derive(Debug, Clone)]
pub enum Subject {
    /// By name, or the path of a `job.yaml`.
    Workload(String),
    Plan(PathBuf),
    /// An earlier result, with which the rows are labelled.
    Model(Operand),
}

pub struct Outcome {
    pub ran: Ran,
    /// None of a run into a folder.
    pub arrays: BTreeMap<String, Array>,
    /// Of rows that lie on a card: those with an entry for each row.
    #[cfg_attr(not(feature = "python"), allow(dead_code))]
    pub card_arrays: BTreeMap<String, CardArray>,
}

/// Without `--out`, the result stays in memory and no file is written.
pub fn run(subject: &Subject, data: Option<&Operand>, mut given: Given, call: &Call) -> Result<Outcome> {
    let (flags, mut footprint) = (&RunFlags::take(&mut given)?, Footprint::default());
    let (mut saved, mut model) = (None, None);
    let request = match subject {
        Subject::Workload(name) => Request::new(name, given)?,
        Subject::Plan(_) if given.left_over().is_some() => {
            return Err(Error::input("a plan holds its workload and options; give at most its data"));
        }
        Subject::Plan(path) => {
            let saved: &SavedPlan = saved.insert(store::read_yaml(path)?);
            footprint.read("--plan", path);
            reads::of_devices(saved.fleet.devices(), &mut footprint);
            saved.workload.clone()
        }
        Subject::Model(result) => {
            given.finish("predict")?;
            let absent = || Error::input(format!("{result} holds no result: it has no {REPORT}"));
            let model: &StoredReport = model.insert(StoredReport::of(result)?.ok_or_else(absent)?);
            for folder in result.path().iter() {
                model
                    .owned(folder, &[])
                    .iter()
                    .for_each(|record| footprint.read("the model", &folder.join(&record.file)));
            }
            model.workload.predicting(result)?
        }
    };
    flags.answers.check(request.answers(), &request)?;
    if flags.views.labels_parquet && !has_labels(&request)? {
        return Err(Error::input("--labels-parquet is for a clustering that writes labels"));
    }
    let data = data.cloned().or_else(|| Some(saved.as_ref()?.data.path.clone()?.into()));
    let missing = if saved.is_some() {
        "the plan was made without a file, so give one"
    } else {
        "a run needs the rows themselves, not only their size"
    };
    let task = Task { request, data: data.ok_or_else(|| Error::input(missing))?, saved, model, flags, call };
    match &flags.folder.out {
        Some(out) => into_folder(task, out, footprint).map(|ran| Outcome {
            ran,
            arrays: BTreeMap::new(),
            card_arrays: BTreeMap::new(),
        }),
        None => into_memory(task),
    }
}

fn has_labels(request: &Request) -> Result<bool> {
    Ok(request.form()? == Form::Floats && request.files()?.iter().any(|name| name == LABELS))
}

fn into_memory(mut task: Task) -> Result<Outcome> {
    task.refuse_files()?;
    let source = task.open(task.wanted()?)?;
    let sink = Sink::memory(&*source);
    let mut summary =
        task.execute(&source, &sink, RunOptions { answers: task.flags.answers, ..RunOptions::default() })?;
    summary.published.read = source.origin().map(Origin::options_by_name).unwrap_or_default();
    summary.result.warnings.iter().for_each(|warning| task.call.monitor().warn(warning));
    let mut arrays = sink.take_arrays();
    arrays.extend(summary.result.next_state.take().map(|state| (STATE.to_owned(), Array::of_text(state.text))));
    let card_arrays = sink.take_card_arrays();
    summary.result.fault.take().map_or(Ok(Outcome { ran: Ran::Now(summary.into()), arrays, card_arrays }), Err)
}

/// Nothing is read of the data until all outputs are held.
fn into_folder(mut task: Task, out: &Path, mut footprint: Footprint) -> Result<Ran> {
    let (flags, monitor, ranks) = (task.flags, task.call.monitor(), ranks::world());
    flags.device_timeout.iter().for_each(|timeout| ranks.set_timeout(*timeout));
    let state = task.declare_reads(&mut footprint)?;
    let mut files = [task.request.files()?, vec![REPORT.to_owned()]].concat();
    let (mut outputs, found) = flags.folder.take(out, footprint, &files, state.as_deref(), &flags.pictures, monitor)?;
    let report = found.report.clone().map(StoredReport::parse).transpose()?;

    let wanted =
        Use { sharing: Some(Sharing { ranks: ranks.clone(), folder: found.decoded.clone() }), ..task.wanted()? };
    let released_defaults = keep_released_defaults(&mut task, &found, report.as_ref());
    let mut source = task.open(if released_defaults { wanted.with_released_defaults() } else { wanted })?;

    // A result that is made again keeps the files that it had.
    let earlier = report.as_ref().filter(|_| !flags.folder.overwrite);
    let had = |name| earlier.is_some_and(|report| report.lists(name));
    let answers = flags.answers.or(earlier.map(|report| report.published.answers).unwrap_or_default());
    let views = LabelViews {
        labels_csv: flags.views.labels_csv || had(LABELS_CSV),
        labels_parquet: flags.views.labels_parquet || had(LABELS_PARQUET),
    };
    files.extend(answers.files());
    if has_labels(&task.request)? {
        files.extend(views.files(&*source).into_iter().map(String::from));
    }
    let (usual, is_clustering) = (files.len(), task.request.form()? == Form::Floats);
    files.extend([SIZES, CLUSTERS].into_iter().filter(|_| is_clustering).map(String::from));
    if let Some(report) = report {
        // A result from before there were sizes is whole without them.
        let files = if report.lists(SIZES) { &files } else { &files[..usual] };
        if is_finished(&task, out, &report, &mut source, (files, answers), &found)? {
            return Ok(Ran::Earlier { folder: out.to_owned(), report: report.text });
        }
    }
    ranks.by_first(|| outputs.iter_mut().try_for_each(|outputs| outputs.declare(&files)))?;

    let publish = |outputs: &mut Option<Outputs>, summary: &mut RunSummary| {
        outputs.iter_mut().try_for_each(|outputs| outputs.publish(summary, &*source, views))
    };
    let keeping = Keeping { path: found.checkpoint_path, every: flags.checkpoint_every, earlier: found.checkpoint };
    let options = RunOptions {
        checkpoints: Some(keeping),
        answers,
        released_defaults,
        publish_interim: Some(&mut |mut summary| publish(&mut outputs, &mut summary)),
        ..RunOptions::default()
    };
    let mut summary = task.execute(&source, &Sink::Folder(found.staging), options)?;
    // No result appears unless every rank got this far.
    ranks.gather(())?;
    publish(&mut outputs, &mut summary)?;
    if let Some(Outputs { pictures, .. }) = &outputs {
        summary.result.warnings.iter().for_each(|warning| monitor.warn(warning));
        pictures.write(&summary, &*source, out)?;
    }
    let Some(fault) = summary.result.fault.take() else { return Ok(Ran::Now(summary.into())) };
    let also = state.map(|state| format!(", and are in {}", state.display())).unwrap_or_default();
    Err(fault.followed_by(format!("the first {} rows are labelled in {}{also}", summary.plan.data_rows, out.display())))
}

/// Whether `--resume` has found this work begun by release 0.1. The request then takes that release's defaults.
fn keep_released_defaults(task: &mut Task, found: &Found, report: Option<&StoredReport>) -> bool {
    let earlier = found.checkpoint.as_ref().map(|checkpoint| checkpoint.identity.clone());
    let earlier = earlier.or(report.map(StoredReport::identity));
    let Some(earlier) = earlier.filter(|earlier| earlier.released_defaults && task.saved.is_none()) else {
        return false;
    };
    let mut request = task.request.clone();
    request.keep_defaults_of(&earlier.workload);
    let goes_on = !task.flags.folder.overwrite || earlier.check_options(&request).is_ok();
    if goes_on {
        task.request = request;
    }
    goes_on
}

/// Another run's result is an error, unless it may be replaced.
fn is_finished(
    Task { request, flags, call, .. }: &Task,
    folder: &Path,
    report: &StoredReport,
    source: &mut Arc<dyn Source>,
    (files, answers): (&[String], Answers),
    Found { staging, .. }: &Found,
) -> Result<bool> {
    let lacks_a_picture = flags.pictures.paths().any(|path| !path.is_file());
    let comparison =
        Comparison { report, request, folder, staging, files, answers, lacks_a_picture, monitor: call.monitor() };
    match comparison.verdict(source, &ranks::world())? {
        Verdict::Other(change) if !flags.folder.overwrite => Err(Error::input(format!(
            "the result in {} was made {change}; pass --overwrite to replace it",
            folder.display()
        ))),
        verdict => Ok(matches!(verdict, Verdict::Finished)),
    }
}
