//! Planning and running a workload.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use serde::Deserialize;

use super::data::Rows;
use super::{Data, Error, Flags, parse};

/// A workload with its options and devices.
#[derive(Debug, Clone)]
#[must_use]
pub struct Workload {
    name: OsString,
    flags: Flags,
}

/// How the rows are split, and what that is predicted to take.
#[derive(Debug, Clone, Deserialize)]
#[non_exhaustive]
pub struct Plan {
    /// In the order in which they were named.
    pub devices: Vec<Share>,
    /// One sweep over all rows.
    pub predicted_pass_seconds: f64,
    /// The same, if every device took as many rows.
    pub even_split_pass_seconds: f64,
    /// From reading to the written result.
    pub predicted_total_seconds: f64,
    /// All that the command prints with `--json`.
    #[serde(skip)]
    pub json: String,
}

/// One device's part of a pass.
#[derive(Debug, Clone, Deserialize)]
#[non_exhaustive]
pub struct Share {
    /// As it was named.
    pub device: String,
    /// All that it takes.
    pub rows: u64,
    /// Those that stay on a card between passes.
    pub resident_rows: u64,
    /// When it should finish.
    pub predicted_seconds: f64,
    /// When it did, unless it was emulated or only planned for.
    pub measured_seconds: Option<f64>,
}

/// A finished run. Its arrays are files in the folder that it was given.
#[derive(Debug, Clone, Deserialize)]
#[non_exhaustive]
pub struct Run {
    /// With the split that was run. Its `json` is the run's.
    #[serde(flatten)]
    pub plan: Plan,
    /// None if a card was emulated.
    pub measured_pass_seconds: Option<f64>,
    /// One for a workload that does not iterate.
    pub iterations: u32,
    /// False if the limit on iterations ended it.
    pub converged: bool,
    /// Zero for a workload that does not cluster.
    pub clusters: usize,
    /// Of k-means.
    pub inertia: Option<f64>,
}

impl Workload {
    /// `kmeans`, `sort` or any other that the command knows, or the path of a `job.yaml`.
    pub fn new(name: impl Into<OsString>) -> Self {
        Self { name: name.into(), flags: Flags::default() }
    }

    /// Adds one, such as `gpu:0`, `cpu` or `sim:h100`. With none, it uses the GPUs found, or else the CPU.
    pub fn device(self, device: &str) -> Self {
        self.option("device", device)
    }

    /// A flag of `warpplan plan` or `run` that takes a value, without its dashes: `k`, `max-iter`.
    pub fn option(mut self, name: &str, value: impl ToString) -> Self {
        self.flags.set(name, value);
        self
    }

    /// One that takes none: `overwrite`, `descending`.
    pub fn switch(mut self, name: &str) -> Self {
        self.flags.add(name, None);
        self
    }

    /// Needs none of the cards to be here.
    pub fn plan(&self, data: &Data) -> Result<Plan, Error> {
        let json = self.call("plan", self.flags.clone(), data)?;
        parse(&json).map(|plan| Plan { json, ..plan })
    }

    /// Writes the result to the folder `out`, whole or not at all.
    pub fn run(&self, data: &Data, out: impl AsRef<Path>) -> Result<Run, Error> {
        if let Rows::Sized { .. } = data.0 {
            return Err(Error::input("a run needs the rows themselves, not only their size"));
        }
        let mut flags = self.flags.clone();
        flags.add("out", Some(out.as_ref().as_os_str()));
        let json = self.call("run", flags, data)?;
        parse(&json).map(|run: Run| Run { plan: Plan { json, ..run.plan }, ..run })
    }

    fn call(&self, command: &str, mut flags: Flags, data: &Data) -> Result<String, Error> {
        match &data.0 {
            Rows::Files(path) => flags.call(command, &[&self.name, path.as_ref()], None),
            Rows::Held(rows) => flags.call(command, &[&self.name, OsStr::new("the values")], Some(rows)),
            Rows::Sized { rows, columns } => {
                flags.set("rows", rows);
                flags.set("dims", columns);
                flags.call(command, &[&self.name], None)
            }
        }
    }
}
