//! Planning and running a workload.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::data::{Data, DataView};
use super::results::{Plan, Run};
use crate::data::{HostArray, Operand};
use crate::error::{Error, Result};
use crate::files::REPORT;
use crate::flags::{Given, Value};
use crate::report::Report;
use crate::steps::{self, Runtime, Subject};
use crate::workload::{Named, job};

/// A workload with its options and devices.
#[derive(Debug, Clone)]
#[must_use]
pub struct Workload {
    subject: Subject,
    given: Given,
    runtime: Option<Runtime>,
}

impl Workload {
    /// `kmeans`, `sort` or any other that the command knows, or the path of a `job.yaml`.
    pub fn new(name: impl Into<OsString>) -> Self {
        Self::of(Subject::Workload(name.into().to_string_lossy().into()))
    }

    /// The workload, the options and the split of a plan that was saved with the option `out`.
    pub fn from_plan(file: impl Into<PathBuf>) -> Self {
        Self::of(Subject::Plan(file.into()))
    }

    /// Labels new rows with the result in this folder, as `warpplan predict` does.
    pub fn predicting_from(folder: impl Into<PathBuf>) -> Self {
        Self::of(Subject::Model(folder.into().into()))
    }

    /// Labels new rows with the result of a run in memory.
    pub fn predicting(run: &Run) -> Self {
        let arrays = run.arrays.iter().map(|(name, array)| (name.clone(), HostArray::of_result(array)));
        let report = (REPORT.to_owned(), HostArray::of_text(run.plan.json.clone()));
        Self::of(Subject::Model(Operand::folder("the result", arrays.chain([report]).collect())))
    }

    fn of(subject: Subject) -> Self {
        Self { subject, given: Given::default(), runtime: None }
    }

    /// Without this, each call has a runtime of its own.
    pub fn on(self, runtime: &Runtime) -> Self {
        Self { runtime: Some(runtime.clone()), ..self }
    }

    /// Adds one, such as `gpu:0`, `cpu` or `sim:h100`. With none, it uses the GPUs found, or else the CPU.
    pub fn device(self, device: &str) -> Self {
        self.option("device", device)
    }

    /// A flag of `warpplan plan` or `run` that takes a value, without its dashes: `k`, `max-iter`.
    pub fn option(mut self, name: &str, value: impl ToString) -> Self {
        self.given.set_text(name, value);
        self
    }

    /// One that takes none: `overwrite`, `descending`.
    pub fn switch(mut self, name: &str) -> Self {
        self.given.set(name, Value::Switch);
        self
    }

    /// Data for an option that names a file, such as `init`, `values` or `state`, or for one of a job's inputs.
    pub fn input(mut self, name: &str, data: Data) -> Self {
        let is_job = matches!(&self.subject, Subject::Workload(name) if job::Options::answers_to(name));
        match data.operand(name, None) {
            Some(file) if is_job && file.path().is_some() => self.given.set_text("set", format!("{name}={file}")),
            Some(operand) => self.given.set(if is_job { "set" } else { name }, Value::Held(Arc::new(operand))),
            None => self.given.set(name, Value::Switch),
        }
        self
    }

    /// Needs none of the cards to be here.
    pub fn plan(&self, data: &DataView) -> Result<Plan> {
        let Subject::Workload(name) = &self.subject else {
            return Err(Error::input("only a workload can be planned, and not a saved plan or a result"));
        };
        let (mut given, call) = (self.given.clone(), self.runtime.clone().unwrap_or_default().call());
        data.size().into_iter().flatten().for_each(|(name, count)| given.set_text(name, count));
        data.lend(|rows| steps::plan(name, rows, given, &call).and_then(|plan| Ok(Plan::new(&plan, plan.json()?))))
    }

    /// Writes the result to the folder `out`, whole or not at all.
    pub fn run(&self, data: &DataView, out: impl AsRef<Path>) -> Result<Run> {
        let mut workload = self.clone();
        workload.given.set("out", Value::Text(out.as_ref().into()));
        workload.run_in_memory(data)
    }

    /// Returns the result as [`Run::arrays`]. It writes no file, and so takes no checkpoints.
    pub fn run_in_memory(&self, data: &DataView) -> Result<Run> {
        let call = self.runtime.clone().unwrap_or_default().call();
        data.lend(|rows| steps::run(&self.subject, rows, self.given.clone(), &call).and_then(Run::new))
    }
}
