//! What planning and running return.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::data::Array;
use crate::error::{Error, Result};
use crate::plan::{DeviceShare, PlanSummary};
use crate::report::{Ran, Report};
use crate::steps::Outcome;
use crate::workload::Summary;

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

/// A finished run.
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
    /// Of a mixture: the mean over the rows.
    pub log_likelihood: Option<f64>,
    /// Of a mixture.
    pub bic: Option<f64>,
    /// These were also sent as events.
    pub warnings: Vec<String>,
    /// By the names that they would have as files, such as `labels.npy`. A run into a folder has none.
    #[serde(skip)]
    pub arrays: BTreeMap<String, Array>,
}

impl Plan {
    pub(super) fn new(summary: &PlanSummary, json: String) -> Self {
        let share = |share: &DeviceShare| Share {
            device: share.device.clone(),
            rows: share.rows,
            resident_rows: share.resident_rows,
            predicted_seconds: share.predicted_seconds.0,
            measured_seconds: share.measured_seconds.map(|time| time.0),
        };
        Self {
            devices: summary.devices.iter().map(share).collect(),
            predicted_pass_seconds: summary.predicted_pass_seconds.0,
            even_split_pass_seconds: summary.even_split_pass_seconds.0,
            predicted_total_seconds: summary.predicted_total_seconds.0,
            json,
        }
    }
}

impl Run {
    pub(super) fn new(Outcome { ran, arrays, .. }: Outcome) -> Result<Self> {
        let json = ran.json()?;
        let Ran::Now(summary) = ran else {
            // All that is left of a run that `resume` found finished is its report.
            let stored: Self =
                serde_json::from_str(&json).map_err(|cause| Error::input(cause).at("the stored report"))?;
            return Ok(Self { plan: Plan { json, ..stored.plan }, ..stored });
        };
        let plan = Plan::new(&summary.plan, json);
        let measured_pass_seconds = summary.measured.map(|measured| measured.measured_pass_seconds.0);
        let Summary { iterations, converged, clusters, inertia, log_likelihood, bic, warnings, .. } = summary.result;
        Ok(Self {
            plan,
            measured_pass_seconds,
            iterations,
            converged,
            clusters,
            inertia,
            log_likelihood,
            bic,
            warnings,
            arrays,
        })
    }
}
