//! The library's steps, with options by name.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use pyo3::prelude::*;

use super::arrays::Array;
use super::dlpack::CardTensor;
use super::rows::Rows;
use super::waiting::wait_for;
use crate::data::Operand;
use crate::error::Result;
use crate::exec::Timeline;
use crate::flags::{Flags, Given, Value};
use crate::report::html::{Pictured, RunPage};
use crate::report::{Ran, Report};
use crate::steps::{self, Outcome, RunFlags, Subject};
use crate::workload::{Named, job};

/// A report as JSON, as text and as a page.
type Printed = (String, String, Option<String>);
type Finished = (Printed, BTreeMap<String, Array>, BTreeMap<String, CardTensor>);
/// A name with no value is a switch.
type Options = Vec<(String, Option<Argument>)>;

#[derive(FromPyObject)]
pub enum Argument {
    Rows(Py<Rows>),
    Text(OsString),
}

impl Argument {
    fn operand(self) -> Operand {
        match self {
            Self::Rows(rows) => rows.get().0.clone(),
            Self::Text(path) => path.into(),
        }
    }
}

fn given(options: Options) -> Given {
    let mut given = Given::default();
    for (name, value) in options {
        let value = match value {
            None => Value::Switch,
            Some(Argument::Text(text)) => Value::Text(text),
            Some(rows) => Value::Held(Arc::new(rows.operand())),
        };
        given.set(&name, value);
    }
    given
}

fn printed(report: &(impl Report + Pictured)) -> Result<Printed> {
    Ok((report.json()?, report.text(), Some(report.page())))
}

#[pyfunction]
pub fn estimate(file: PathBuf, data: Option<Argument>, options: Options, watcher: &Bound<PyAny>) -> PyResult<Printed> {
    let (data, given) = (data.map(Argument::operand), given(options));
    wait_for(watcher, move |call| printed(&steps::estimate::estimate(&file, data.as_ref(), given, call)?))
}

#[pyfunction]
pub fn plan(workload: String, data: Option<Argument>, options: Options, watcher: &Bound<PyAny>) -> PyResult<Printed> {
    let (data, given) = (data.map(Argument::operand), given(options));
    wait_for(watcher, move |call| printed(&steps::plan(&workload, data.as_ref(), given, call)?))
}

#[pyfunction]
pub fn run(workload: String, data: Argument, options: Options, watcher: &Bound<PyAny>) -> PyResult<Finished> {
    finish(Subject::Workload(workload), data.operand(), given(options), watcher)
}

#[pyfunction]
pub fn predict(model: Argument, data: Argument, options: Options, watcher: &Bound<PyAny>) -> PyResult<Finished> {
    finish(Subject::Model(model.operand()), data.operand(), given(options), watcher)
}

fn finish(subject: Subject, data: Operand, given: Given, watcher: &Bound<PyAny>) -> PyResult<Finished> {
    wait_for(watcher, move |call| {
        let Outcome { ran, arrays, card_arrays } = steps::run(&subject, Some(&data), given, call)?;
        let untraced = Timeline::new(Instant::now());
        let page = match &ran {
            Ran::Now(summary) => Some(
                RunPage { summary, timeline: summary.timeline.as_ref().unwrap_or(&untraced), scatter: None }.page(),
            ),
            Ran::Earlier { .. } => None,
        };
        Ok((
            (ran.json()?, ran.text(), page),
            arrays.into_iter().map(|(name, array)| (name, Array(array))).collect(),
            card_arrays.into_iter().map(|(name, array)| (name, CardTensor(array))).collect(),
        ))
    })
}

#[pyfunction]
pub fn is_job(workload: &str) -> bool {
    job::Options::answers_to(workload)
}

/// The names that every run takes. A job takes any other name for one of its settings.
#[pyfunction]
pub fn run_options() -> Vec<String> {
    RunFlags::list().into_iter().map(|flag| flag.name).collect()
}
