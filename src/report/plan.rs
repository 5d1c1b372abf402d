//! A plan: each device's share, and what the split gains.

use std::collections::BTreeSet;

use super::{Report, data, rent, table};
use crate::data::Shape;
use crate::plan::{DeviceShare, NetworkCost, PlanSummary, Rental};
use crate::timing::PricedFrom;

/// Beyond this many devices, a table has a line for each kind.
const MOST_LINES: usize = 32;
/// A split that is no more than this times as quick as an even one hardly matters.
const SLIGHT_GAIN: f64 = 1.05;

impl Report for PlanSummary {
    fn text(&self) -> String {
        let phases = Vec::from_iter(self.predicted_phases.named().iter().map(|(name, time)| format!("{name} {time}")));
        let mut lines = vec![heading(self), String::new(), shares(self, &[], |_| Vec::new()), String::new()];
        lines.extend(verdict(self));
        lines.push(format!("Predicted total {}: {}.", self.predicted_total_seconds, phases.join(", ")));
        lines.extend(self.rental.iter().flat_map(|rental| renting(self, rental)));
        lines.extend(["", "The total assumes:"].map(String::from));
        lines.extend(self.assumptions.iter().map(|sentence| format!("  {sentence}")));
        lines.join("\n")
    }
}

fn renting(plan: &PlanSummary, rental: &Rental) -> Vec<String> {
    let choice = rental.search.as_ref().and_then(|search| search.choice.as_ref());
    let mut lines = vec![rent::cost(rental)];
    lines.extend(choice.map(|choice| rent::choice(choice, plan.devices.len())));
    if choice.is_some() && plan.devices.len() > MOST_LINES && plan.network.is_some() {
        let on_host = |shares: &[DeviceShare]| Some(format!("{} on {}", shares.len(), shares[0].host.as_ref()?));
        let hosts = Vec::from_iter(plan.devices.chunk_by(|a, b| a.host == b.host).filter_map(on_host));
        lines.push(format!("That is {}.", hosts.join(", ")));
    }
    lines.extend(rent::frontier(rental));
    lines
}

/// The devices as a table lists them. A line for several has their rows together, and the last one's times.
fn listed(plan: &PlanSummary) -> Vec<DeviceShare> {
    if plan.devices.len() <= MOST_LINES {
        let placed = |share: &DeviceShare| match (share.rank, &share.host) {
            (Some(rank), _) => format!("rank {rank}: {}", share.device),
            (None, Some(host)) => format!("{host}: {}", share.device),
            (None, None) => share.device.clone(),
        };
        return plan.devices.iter().map(|share| DeviceShare { device: placed(share), ..share.clone() }).collect();
    }
    let has_few_names = BTreeSet::from_iter(plan.devices.iter().map(|share| &share.device)).len() <= MOST_LINES;
    let name = |share: &DeviceShare| match share.device.split_once(',') {
        Some((kind, _)) if !has_few_names => kind.to_owned(),
        _ => share.device.clone(),
    };
    let line = |share: &DeviceShare| (name(share), share.left_out.is_some());
    let mut sorted = Vec::from_iter(&plan.devices);
    sorted.sort_by_cached_key(|share| line(share));
    let together = |alike: &[&DeviceShare]| {
        let last = alike.iter().max_by(|a, b| a.predicted_seconds.0.total_cmp(&b.predicted_seconds.0))?;
        let sum = |rows: fn(&DeviceShare) -> u64| alike.iter().copied().map(rows).sum();
        Some(DeviceShare {
            device: format!("{} x {}", alike.len(), name(last)),
            rows: sum(|share| share.rows),
            resident_rows: sum(|share| share.resident_rows),
            streamed_rows: sum(|share| share.streamed_rows),
            ..(*last).clone()
        })
    };
    sorted.chunk_by(|a, b| line(a) == line(b)).filter_map(together).collect()
}

pub fn heading(plan: &PlanSummary) -> String {
    title(plan) + &data::shards(plan.data.as_ref())
}

pub fn title(plan: &PlanSummary) -> String {
    let data = Shape { rows: plan.data_rows, dims: plan.data_dims, element: plan.dtype };
    let heading = match (plan.items, plan.rows) == ("rows", data.rows) {
        // Its rows are only those that had arrived at the start.
        _ if plan.data.as_ref().is_some_and(|data| data.shards.is_empty()) => {
            format!("{}, on a stream of {} {} columns", plan.workload, data.dims, data.element)
        }
        true => format!("{}, on {data}", plan.workload),
        false => format!("{}, on {data}; a pass takes {} {}", plan.workload, grouped(plan.rows), plan.items),
    };
    heading + &data::shards(plan.data.as_ref())
}

/// The table of devices, with further columns.
pub fn shares(plan: &PlanSummary, more_headings: &[&str], more: impl Fn(&DeviceShare) -> Vec<String>) -> String {
    let [resident, streamed] = ["resident", "streamed"].map(|place| format!(">{place} {}", plan.items));
    let headings = ["device", ">share", &resident, &streamed, ">compute", ">transfer", ">predicted"];
    // A run's last pass may have had more or fewer than were planned for.
    let all_rows = plan.devices.iter().map(|device| device.rows).sum::<u64>().max(1);
    let row = |device: &DeviceShare| {
        let mut cells = vec![device.device.clone(), format!("{:.1}%", 100.0 * device.rows as f64 / all_rows as f64)];
        cells.extend([device.resident_rows, device.streamed_rows].map(grouped));
        cells.extend(
            [device.compute_seconds, device.transfer_seconds, device.predicted_seconds].map(|time| time.to_string()),
        );
        cells.extend(more(device));
        cells
    };
    table(&[&headings[..], more_headings].concat(), listed(plan).iter().map(row))
}

/// The predicted pass beside the alternatives, and what holds it back.
pub fn verdict(plan: &PlanSummary) -> Vec<String> {
    let pass = plan.predicted_pass_seconds;
    let mut lines = vec![match plan.devices.len() {
        1 => format!("Predicted pass {pass}."),
        _ => format!(
            "Predicted pass {pass}: {:.2}x the speed of an even split ({}), {:.2}x that of {} alone ({}).",
            plan.even_split_pass_seconds / pass,
            plan.even_split_pass_seconds,
            plan.best_single_device_pass_seconds / pass,
            plan.best_single_device,
            plan.best_single_device_pass_seconds
        ),
    }];
    lines.extend(plan.network.map(|NetworkCost { hosts, origin, latency_seconds, bytes_per_second, meeting_seconds }| {
        format!(
            "Of that, the {hosts} hosts take {meeting_seconds} to meet, at {latency_seconds} and {bytes_per_second} ({origin})."
        )
    }));
    let is_slight = plan.devices.len() > 1 && plan.even_split_pass_seconds / pass <= SLIGHT_GAIN;
    let consequence = if is_slight { ", so the split hardly matters" } else { "" };
    lines.extend(plan.limited_by.iter().map(|limit| format!("The limit is {limit}{consequence}.")));
    let left_out =
        |device: &DeviceShare| Some(format!("{} is left out: {}.", device.device, device.left_out.as_ref()?));
    lines.extend(listed(plan).iter().filter_map(left_out));
    lines.extend(listed(plan).iter().filter_map(|DeviceShare { device, working_threads, .. }| {
        Some(format!("Host memory has room for only {} of the threads of {device}.", (*working_threads)?))
    }));
    lines.extend(listed(plan).iter().filter_map(|DeviceShare { device, bounds_bytes, .. }| {
        Some(format!("{device} keeps {} of bounds, with which later passes skip scores.", (*bounds_bytes)?))
    }));
    lines.extend(priced_from(plan));
    if !plan.unmeasured_models.is_empty() {
        lines.push(format!(
            "These models were not measured, so trust their times less: {}.",
            plan.unmeasured_models.join(", ")
        ));
    }
    lines
}

/// 1234567 as 1,234,567.
pub fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

fn priced_from(plan: &PlanSummary) -> Option<String> {
    let named = |code| {
        let shares = listed(plan).into_iter().filter(|share| share.priced_from == Some(code));
        Vec::from_iter(shares.map(|share| share.device)).join(", ")
    };
    match [PricedFrom::Sass, PricedFrom::Ptx].map(named).each_ref().map(String::as_str) {
        ["", ""] => None,
        [_, ""] => Some("Kernels are priced from SASS.".to_owned()),
        ["", _] => Some("Kernels are priced from PTX.".to_owned()),
        [_, lowered] => Some(format!("Kernels are priced from SASS, but from PTX on {lowered}.")),
    }
}
