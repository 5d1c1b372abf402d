//! A plan as a file, and the checks that it still fits the data and the devices.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::platform::Platform;
use super::split::Slabs;
use super::summary::PlanSummary;
use crate::data::{ReadOptions, Shape, Source, Table};
use crate::error::{Error, Result};
use crate::launch::Scalar;
use crate::model::Fleet;
use crate::random::Draws;
use crate::store::{self, Format};
use crate::units::{Seconds, Spelled};
use crate::workload::{Forecast, Input, Request, Retry};

const FINGERPRINTED_ROWS: u64 = 1024;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SavedPlan {
    format: Format,
    pub workload: Request,
    pub data: SavedData,
    pub fleet: Fleet,
    predicted_pass: Spelled<Seconds>,
    /// One for each device of the fleet, in its order.
    shares: Vec<SavedShare>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SavedData {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<PathBuf>,
    #[serde(default, skip_serializing_if = "ReadOptions::is_default")]
    pub read: ReadOptions,
    /// Their names, where the file has them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<String>,
    rows: u64,
    dims: usize,
    pub dtype: Scalar,
    /// A hash of a fixed sample of the rows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    fingerprint: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedShare {
    device: String,
    /// What the share was priced on.
    hardware: String,
    rows: u64,
    resident_rows: u64,
    finish: Spelled<Seconds>,
}

impl SavedPlan {
    pub fn new(
        summary: &PlanSummary,
        platform: &Platform,
        fleet: Fleet,
        input: &Input,
        path: Option<&Path>,
    ) -> Result<Self> {
        let Shape { rows, dims, element } = input.shape();
        let fingerprint = match input {
            Input::Rows(source) => Some(fingerprint(&**source)?),
            Input::Shape(..) => None,
        };
        let origin = if let Input::Rows(source) = input { source.origin() } else { None };
        let path = path.filter(|_| origin.is_none_or(|origin| !origin.piped)).map(store::absolute);
        let read = origin.map(|origin| origin.options.clone()).unwrap_or_default();
        let columns = origin.map(|origin| origin.provenance.input_names()).unwrap_or_default();
        let shares = summary.devices.iter().zip(&platform.members).map(|(share, member)| SavedShare {
            device: share.device.clone(),
            hardware: member.hardware.description.clone(),
            rows: share.rows,
            resident_rows: share.resident_rows,
            finish: Spelled(share.predicted_seconds),
        });
        Ok(Self {
            format: Format,
            workload: summary.workload.with_absolute_paths(),
            data: SavedData { path, read, columns, rows, dims, dtype: element, fingerprint },
            fleet: fleet.with_absolute_paths(),
            predicted_pass: Spelled(summary.predicted_pass_seconds),
            shares: shares.collect(),
        })
    }

    pub fn check_data(&self, source: &dyn Source) -> Result<()> {
        let planned = Shape { rows: self.data.rows, dims: self.data.dims, element: self.data.dtype };
        let (name, found) = (source.name(), source.shape());
        if found != planned {
            return Err(Error::input(format!("the plan is for {planned}, and {name} is {found}; plan again")));
        }
        match &self.data.fingerprint {
            Some(planned) if *planned != fingerprint(source)? => {
                Err(Error::input(format!("{name} holds other values than the plan was made for; plan again")))
            }
            _ => Ok(()),
        }
    }

    /// Each device's rows, if `platform` is the hardware that they were planned for and they suit the first pass.
    pub fn split_for(&self, platform: &Platform, forecast: &Forecast) -> Result<Vec<u64>> {
        let (rows, granule) = (forecast.passes[0].rows, forecast.granule());
        let (planned, found) = (self.shares.len(), platform.members.len());
        if planned != found {
            return Err(Error::input(format!("the plan is for {planned} devices, and there are {found}; plan again")));
        }
        for (share, member) in self.shares.iter().zip(&platform.members) {
            let (planned, found) = (&share.hardware, &member.hardware.description);
            if planned != found {
                return Err(Error::input(format!(
                    "the plan is for {planned}, and {} is {found}; plan again",
                    member.spec
                )));
            }
        }
        let split: Vec<u64> = self.shares.iter().map(|share| share.rows).collect();
        let weights = Vec::from_iter(split.iter().map(|rows| *rows as f64));
        let in_proportion = || Slabs::of(forecast.passes[0].shape(), granule).in_proportion(&weights);
        match split.iter().map(|rows| u128::from(*rows)).sum::<u128>() {
            // A plan can only estimate how many seeds there will be, so its shares of them are proportions.
            total @ 1.. if total != u128::from(rows) && forecast.items != "rows" => Ok(in_proportion()),
            total if total == u128::from(rows) => match split.iter().filter(|rows| *rows % granule > 0).count() {
                0 | 1 => Ok(split),
                // Release 0.1 cut a job with a sum of floats anywhere.
                _ if forecast.passes[0].outline().retry == Retry::StartAgain
                    && forecast.passes[0].outline().sum_cells > 0 =>
                {
                    Ok(in_proportion())
                }
                _ => Err(Error::input(format!("all but one of the plan's shares must be multiples of {granule} rows"))),
            },
            total => Err(Error::input(format!("the plan's shares add up to {total} rows, not {rows}"))),
        }
    }

    /// Free memory moves a little between runs, so only a card that has lost a tenth of its room is refused.
    pub fn check_memory(&self, summary: &PlanSummary) -> Result<()> {
        let mut pairs = self.shares.iter().zip(&summary.devices).filter(|(planned, now)| planned.rows == now.rows);
        match pairs.find(|(planned, now)| now.resident_rows < planned.resident_rows - planned.resident_rows / 10) {
            Some((planned, now)) => Err(Error::input(format!(
                "the plan keeps {} rows on {}, which now has room for {}; plan again",
                planned.resident_rows, now.device, now.resident_rows
            ))),
            None => Ok(()),
        }
    }
}

/// A hash of a fixed sample of the rows.
pub fn fingerprint(source: &dyn Source) -> Result<String> {
    let rows = source.shape().rows;
    let mut sample = Draws::new(0).distinct(rows.min(FINGERPRINTED_ROWS), rows);
    sample.extend(rows.checked_sub(1).into_iter().flat_map(|last| [0, last]));
    let mut hash = xxhash_rust::xxh3::Xxh3::new();
    for rows in sample.chunks(8 * source.shape().block_rows() as usize) {
        hash.update(Table::gather(source, rows)?.bytes());
    }
    Ok(format!("xxh3:{:016x}", hash.digest()))
}
