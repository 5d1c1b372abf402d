//! What one card takes for one pass, by the estimator.

use rayon::prelude::*;

use super::batching::typical_batch;
use super::costs::{DeviceCost, PerRow};
use super::layout::{Layout, broadcast_sizes};
use super::sample_launch::{Residence, SampleLaunch};
use crate::error::Result;
use crate::model::GpuModel;
use crate::timing::Resource;
use crate::units::Bytes;
use crate::workload::{Allowance, Batches, MOST_ROWS_A_LAUNCH, Stage, Start, Work};

/// Below this, waves and tails make the cost of a row depend on how many there are.
const NONLINEAR_SECONDS: f64 = 1e-3;
/// Beside a pass's launches: copying its inputs in, clearing its sums and reading them back.
const OTHER_DRIVER_CALLS: f64 = 6.0;

/// Prices launches on parts of one kind of card. A launch that leaves L2 and DRAM idle for half of its time takes as
/// long as any other with the same rows for each multiprocessor, so one estimate serves them all. That is quicker, and
/// keeps the estimator's sampling error from unbalancing partitions.
pub struct CardPricer<'a> {
    work: &'a Work,
    known: [Vec<Priced>; 2],
}

struct Priced {
    sms: u32,
    rows: u64,
    seconds: f64,
    scales: bool,
    /// Whether launches run side by side, and so fill each other's last waves.
    overlaps: bool,
}

impl Priced {
    /// Seconds a row, if this launch can stand for that one.
    fn per_row(&self, sms: u32, rows: u64) -> Option<f64> {
        let (width, per_row) = (f64::from(sms) / f64::from(self.sms), self.seconds / self.rows as f64);
        let length = rows as f64 / self.rows as f64 / width;
        let longest = if self.overlaps { f64::INFINITY } else { 1.25 };
        let is_alike = (0.8..=longest).contains(&length) || self.seconds * length.min(1.0) >= NONLINEAR_SECONDS;
        (is_alike && (sms == self.sms || (self.scales && sms < self.sms))).then_some(per_row / width)
    }
}

impl<'a> CardPricer<'a> {
    pub fn new(work: &'a Work) -> Self {
        Self { work, known: Default::default() }
    }

    /// The cost of a card that takes about `rows` rows. Ask for the largest partition first.
    pub fn price(&mut self, gpu: &GpuModel, layout: Layout, rows: u64, may_stream: bool) -> Result<DeviceCost> {
        let [known_resident, known_streamed] = &mut self.known;
        let stage = match self.work {
            Work::Rows(stage) => &**stage,
            Work::Batches(stage) => return price_batches(&**stage, gpu, layout, rows, known_streamed),
        };
        let price = |rows: u64, residence, known: &mut Vec<Priced>| {
            let rows = rows.clamp(1, MOST_ROWS_A_LAUNCH);
            per_row(gpu, rows, residence == Residence::Streamed, known, || {
                SampleLaunch::of_stage(stage, gpu, rows, residence)
            })
        };
        let mut resident = || price(rows.min(layout.resident_capacity), Residence::Resident, known_resident);
        let mut streamed = || price(rows.min(layout.chunk_rows), Residence::Streamed, known_streamed);
        let compute = match (layout.resident_capacity, may_stream && stage.results().memo_bytes > 0) {
            (0, _) => PerRow::always(streamed()?),
            (_, false) => PerRow::always(resident()?),
            (_, true) => {
                let (resident, streamed) = rayon::join(resident, streamed);
                // The program would rather stream than keep rows if that were cheaper, which only noise can make it.
                resident.and_then(|resident| Ok(PerRow { resident, streamed: streamed?.max(resident) }))?
            }
        };
        Ok(with_transfers(stage, gpu, layout, rows, compute))
    }
}

fn per_row(
    gpu: &GpuModel,
    rows: u64,
    overlaps: bool,
    known: &mut Vec<Priced>,
    make: impl Fn() -> Result<Vec<SampleLaunch>>,
) -> Result<f64> {
    if let Some(seconds) = known.iter().find_map(|priced| priced.per_row(gpu.sms(), rows)) {
        return Ok(seconds);
    }
    let estimates = make()?.par_iter().map(|sample_launch| sample_launch.estimate(gpu)).collect::<Result<Vec<_>>>()?;
    let mut usage = estimates.iter().flat_map(|estimate| &estimate.utilisation);
    let scales =
        usage.all(|each| !matches!(each.resource, Resource::Dram | Resource::L2) || each.percent_of_peak < 50.0);
    let seconds = estimates.iter().map(|estimate| estimate.kernel_seconds().0).sum();
    known.push(Priced { sms: gpu.sms(), rows, seconds, scales, overlaps });
    Ok(seconds / rows as f64)
}

fn with_transfers(stage: &dyn Stage, gpu: &GpuModel, layout: Layout, rows: u64, compute: PerRow) -> DeviceCost {
    let (results, row_bytes) = (stage.results(), stage.source().shape().row_bytes());
    let upload = (Bytes(row_bytes) / gpu.host_to_device()).0;
    let inputs = Bytes(broadcast_sizes(stage, gpu).sum());
    let calls = gpu.launch_overhead() * (stage.launches(gpu, 0..1).len() as f64 + OTHER_DRIVER_CALLS);
    DeviceCost {
        fixed: (calls + inputs / gpu.host_to_device() + Bytes(results.sum_bytes()) / gpu.device_to_host()).0,
        fill: rows.min(layout.chunk_rows) as f64 * upload.min(compute.streamed),
        compute,
        upload: PerRow::when_streamed(upload),
        download: PerRow::always((Bytes(results.output_bytes_per_row()) / gpu.device_to_host()).0),
        resident_capacity: layout.resident_capacity,
    }
}

fn price_batches(
    stage: &dyn Batches,
    gpu: &GpuModel,
    layout: Layout,
    rows: u64,
    known: &mut Vec<Priced>,
) -> Result<DeviceCost> {
    let allowance = Allowance { gpu, memory: layout.memory, growth: 1 };
    let (batch, rows) = typical_batch(stage, allowance, rows.clamp(1, stage.shape().rows))?;
    let calls = gpu.launch_overhead().0 * (batch.launches.len() + batch.parts.len()) as f64;
    let compute = per_row(gpu, rows, true, known, || SampleLaunch::of_batch(stage, allowance, &batch, rows))?
        .max(calls / rows as f64);
    let traffic = stage.traffic();
    let [upload, download] = [traffic.input / gpu.host_to_device().0, traffic.output / gpu.device_to_host().0];
    let broadcasts = batch.parts.iter().filter(|part| part.is_common() && !matches!(part.start, Start::Zeros(_)));
    Ok(DeviceCost {
        fixed: calls + (Bytes(broadcasts.map(|part| part.bytes).sum()) / gpu.host_to_device()).0,
        // The two shorter of a batch's three steps overlap nothing, once.
        fill: rows as f64 * (upload + compute + download - upload.max(compute).max(download)),
        compute: PerRow::always(compute),
        upload: PerRow::when_streamed(upload),
        download: PerRow::always(download),
        resident_capacity: 0,
    })
}
