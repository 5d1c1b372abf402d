//! What a plan says, ready to print. The serialised fields are the JSON form.

use serde::Serialize;

use super::chores::Chores;
use super::planner::{Plan, Sweeping};
use super::rent::Rental;
use super::total::Phases;
use crate::backend::{Member, Nature};
use crate::data::Provenance;
use crate::device::CoreCounts;
use crate::launch::Scalar;
use crate::timing::PricedFrom;
use crate::units::{Bytes, BytesPerSecond, Seconds};
use crate::workload::{Forecast, Input, Request};

#[derive(Debug, Clone, Serialize)]
pub struct PlanSummary {
    pub workload: Request,
    /// What `rows` and the shares count.
    pub items: &'static str,
    pub rows: u64,
    pub dims: usize,
    pub data_rows: u64,
    pub data_dims: usize,
    pub dtype: Scalar,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Provenance>,
    pub predicted_pass_seconds: Seconds,
    pub even_split_pass_seconds: Seconds,
    pub best_single_device: String,
    pub best_single_device_pass_seconds: Seconds,
    pub predicted_total_seconds: Seconds,
    pub predicted_phases: Phases,
    /// What the total takes for granted.
    pub assumptions: Vec<String>,
    /// The shared link, memory or storage that sets the pass time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limited_by: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unmeasured_models: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub network: Option<NetworkCost>,
    #[serde(flatten)]
    pub rental: Option<Rental>,
    pub devices: Vec<DeviceShare>,
    /// What an even split would give each.
    #[serde(skip)]
    pub even_shares: Vec<DeviceShare>,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct NetworkCost {
    pub hosts: usize,
    /// Between ranks, `measured`; in a fleet file, `stated`; and else `assumed`.
    pub origin: &'static str,
    pub latency_seconds: Seconds,
    pub bytes_per_second: BytesPerSecond,
    /// Part of each pass.
    pub meeting_seconds: Seconds,
}

#[derive(Debug, Clone, Serialize)]
pub struct DeviceShare {
    pub device: String,
    /// Where there are several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<usize>,
    pub rows: u64,
    pub resident_rows: u64,
    pub streamed_rows: u64,
    pub compute_seconds: Seconds,
    pub transfer_seconds: Seconds,
    pub predicted_seconds: Seconds,
    /// Of a card: the code of the pass's kernels.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priced_from: Option<PricedFrom>,
    /// Why it has no rows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left_out: Option<String>,
    /// Of a CPU, if host memory has no room for the buffers of all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub working_threads: Option<usize>,
    /// The memory that its rows' bounds take. A CPU's is the host's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bounds_bytes: Option<Bytes>,
    pub emulated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub measured_seconds: Option<Seconds>,
    /// What our buffers took on a card; the driver's own use is not counted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peak_memory_bytes: Option<Bytes>,
    #[serde(flatten)]
    pub counts: Option<CoreCounts>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub second_look_share: Option<f64>,
}

impl Plan {
    pub fn summary(&self, chores: &Chores, request: &Request, forecast: &Forecast, input: &Input) -> PlanSummary {
        let main @ Sweeping { shape, costs, split, .. } = &self.sweeps[0];
        let members = &self.platform.members;
        let alone = costs
            .seconds_alone(shape.rows)
            .into_iter()
            .enumerate()
            .filter(|(index, _)| !self.unfit.contains_key(index));
        let (best, best_seconds) = alone.min_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default();
        let (phases, meeting) = (self.phases(chores), self.meeting_seconds(main));
        let even = main.slabs().in_proportion(&costs.weights(|_| 1.0));
        let (mut devices, mut has_cpu_bounds) = (self.shares(main), false);
        for (device, member) in devices.iter_mut().zip(members).filter(|(_, member)| member.is(Nature::Host)) {
            let room = self.platform.hosts[member.host].memory.map_or(u64::MAX, |memory| memory.0 / 2);
            let each = request.bound_bytes(input.shape(), room.min(input.room().left()));
            device.bounds_bytes = Some(Bytes(each * device.rows)).filter(|bytes| bytes.0 > 0);
            has_cpu_bounds |= device.bounds_bytes.is_some();
        }
        PlanSummary {
            workload: request.clone(),
            items: forecast.items,
            rows: shape.rows,
            dims: shape.dims,
            data_rows: input.shape().rows,
            data_dims: input.shape().dims,
            dtype: input.shape().element,
            data: match input {
                Input::Rows(source) => source.origin().map(|origin| origin.provenance.clone()),
                Input::Shape(..) => None,
            },
            predicted_pass_seconds: Seconds(costs.pass_seconds(split)) + meeting,
            even_split_pass_seconds: Seconds(costs.pass_seconds(&even)) + meeting,
            best_single_device: members[best].spec.name().to_owned(),
            best_single_device_pass_seconds: Seconds(best_seconds),
            predicted_total_seconds: phases.total(),
            predicted_phases: phases,
            assumptions: self.assumptions(chores, input, has_cpu_bounds),
            limited_by: costs.limiting(split).map(|shared| shared.name.clone()),
            unmeasured_models: self.platform.unmeasured_models(),
            network: self.network_cost(),
            rental: Rental::of(&self.platform, phases.total()),
            devices,
            even_shares: self.shares(&Sweeping { split: even, ..main.clone() }),
        }
    }

    fn network_cost(&self) -> Option<NetworkCost> {
        let (hosts, network) = (self.platform.hosts.len(), self.platform.network);
        let stated = if network.is_some() { "stated" } else { "assumed" };
        (hosts > 1).then(|| NetworkCost {
            hosts,
            origin: if self.platform.ranks.count() > 1 { "measured" } else { stated },
            latency_seconds: network.unwrap_or_default().latency.0,
            bytes_per_second: network.unwrap_or_default().bandwidth.0,
            meeting_seconds: self.meeting_seconds(&self.sweeps[0]),
        })
    }

    pub fn shares(&self, Sweeping { costs, split, .. }: &Sweeping) -> Vec<DeviceShare> {
        let (finish, pass) = (costs.finish_seconds(split), costs.pass_seconds(split));
        let limiting = costs.limiting(split);
        let share = |index: usize| {
            let (member @ Member { spec, hardware, .. }, cost, rows) =
                (&self.platform.members[index], &costs.devices[index], split[index]);
            let resident_rows = cost.resident_rows(rows);
            let host = self.platform.members[index].host;
            let left_out = (rows == 0).then(|| match limiting {
                _ if self.unfit.contains_key(&index) => self.unfit[&index].to_string(),
                _ if costs.lost.contains(&index) => "it was lost".to_owned(),
                _ if cost.own_seconds(1) >= pass => {
                    format!("it takes {} to start, longer than the whole pass", Seconds(cost.own_seconds(1)))
                }
                Some(shared) => format!("{} is the limit, and more devices do not help", shared.name),
                None => "there are too few rows for it to shorten the pass".to_owned(),
            });
            let working_threads = Some(self.layouts[index].threads).filter(|threads| *threads < hardware.threads);
            DeviceShare {
                device: spec.name().to_owned(),
                host: (self.platform.hosts.len() > 1).then(|| self.platform.hosts[host].name.clone()),
                rank: (self.platform.ranks.count() > 1).then_some(host),
                rows,
                resident_rows,
                streamed_rows: rows - resident_rows,
                compute_seconds: Seconds(cost.seconds(cost.compute, rows)),
                transfer_seconds: Seconds(cost.transfer_seconds(rows)),
                predicted_seconds: Seconds(finish[index]),
                priced_from: cost.priced_from,
                left_out,
                working_threads,
                bounds_bytes: Some(Bytes(self.layouts[index].bound_bytes * resident_rows)).filter(|bytes| bytes.0 > 0),
                emulated: member.is(Nature::Emulated),
                measured_seconds: None,
                peak_memory_bytes: None,
                counts: None,
                second_look_share: None,
            }
        };
        (0..split.len()).map(share).collect()
    }
}
