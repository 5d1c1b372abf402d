//! What one card takes for one pass, by the estimator.

use rayon::prelude::*;

use super::cache::{PriceKey, Prices};
use super::cost::{DeviceCost, PerRow};
use super::sample_launch::{PricedFor, Residence, SampleLaunch};
use crate::device::chunks::{inner_chunk, typical_chunk};
use crate::device::layout::Layout;
use crate::error::Result;
use crate::model::GpuModel;
use crate::timing::{PricedFrom, Resource};
use crate::toolkit;
use crate::workload::{CardPass, Chunk, ExpectedPass, Initial, Lifetime, PassBuffer, Target};

/// Below this, waves and tails make the cost of a row depend on how many there are.
const NONLINEAR_SECONDS: f64 = 1e-3;
/// Two edges go to the host, and two halos come back.
const HALO_COPIES: f64 = 4.0;

/// Prices launches on parts of one kind of card. A launch takes as long as any other with the same rows for each
/// multiprocessor, if those have the same bandwidth too or leave it idle for half of the time. One estimate then serves
/// them all. That is quicker, and keeps the estimator's sampling error from unbalancing partitions.
pub struct CardPricer<'a> {
    pass: &'a ExpectedPass,
    pricing: Pricing<'a>,
    known: [Vec<Priced>; 2],
}

/// Where prices are kept, and what they are for.
#[derive(Clone, Copy)]
struct Pricing<'a> {
    prices: &'a Prices,
    priced_for: PricedFor,
}

struct Priced {
    sms: u32,
    dram_bandwidth: f64,
    rows: u64,
    seconds: f64,
    scales: bool,
    from: Option<PricedFrom>,
    /// Whether launches run side by side, and so fill each other's last waves.
    overlaps: bool,
}

impl Priced {
    /// Seconds a row, if this launch can stand for that one.
    fn per_row(&self, gpu: &GpuModel, rows: u64) -> Option<f64> {
        let (width, per_row) = (f64::from(gpu.sms()) / f64::from(self.sms), self.seconds / self.rows as f64);
        let has_its_share = (gpu.dram_bandwidth().0 / self.dram_bandwidth / width - 1.0).abs() < 1e-6;
        let length = rows as f64 / self.rows as f64 / width;
        let longest = if self.overlaps { f64::INFINITY } else { 1.25 };
        let is_alike = (0.8..=longest).contains(&length) || self.seconds * length.min(1.0) >= NONLINEAR_SECONDS;
        (is_alike && (has_its_share || (self.scales && width <= 1.0))).then_some(per_row / width)
    }
}

impl<'a> CardPricer<'a> {
    pub fn new(pass: &'a ExpectedPass, prices: &'a Prices, priced_for: PricedFor) -> Self {
        Self { pass, pricing: Pricing { prices, priced_for }, known: Default::default() }
    }

    /// The cost of a card that takes about `rows` rows. Ask for the largest partition first.
    pub fn cost(&mut self, gpu: &GpuModel, layout: Layout, rows: u64) -> Result<DeviceCost> {
        let pass = &CardPass::new(&*self.pass.work, Target { gpu, memory: layout.memory })?;
        let (outline, rows, [known_resident, known_streamed]) = (pass.outline, rows.max(1), &mut self.known);
        let chunk = match outline.keeps_rows() {
            true => inner_chunk(pass, rows.min(layout.chunk_rows * outline.one_in))?,
            false => typical_chunk(pass, rows.min(outline.shape.rows))?,
        };
        let halo_copies = if outline.is_repeated && outline.halo != [0; 2] { HALO_COPIES } else { 0.0 };
        let calls = gpu.launch_overhead().0
            * ((pass.declared.setup.len() + chunk.launches.len() + chunk.buffers.len()) as f64 + halo_copies);
        let mut resident = || {
            let longest = layout.longest_launch_of(pass);
            let chunk = inner_chunk(pass, rows.min(layout.resident_capacity).min(longest))?;
            let kernels = per_row(
                pass,
                &chunk,
                Residence::resident(pass, self.pass.usual_times()),
                known_resident,
                self.pricing,
            )?;
            let between_launches = if chunk.len() == longest && rows > chunk.len() { calls } else { 0.0 };
            Ok(kernels + (renewal_seconds(gpu, &chunk) + between_launches) / chunk.len() as f64)
        };
        let mut streamed = || {
            let kernels = per_row(pass, &chunk, Residence::Streamed, known_streamed, self.pricing)?;
            Ok::<_, crate::error::Error>(if rows > chunk.len() {
                kernels.max(calls / chunk.len() as f64)
            } else {
                kernels
            })
        };
        let has_memo = chunk.buffers.iter().any(|buffer| buffer.is_memo() && buffer.bytes(1) > 0);
        let compute = match (layout.resident_capacity, self.pass.rows > layout.resident_capacity && has_memo) {
            (0, _) => PerRow::always(streamed()?),
            (_, false) => PerRow::always(resident()?),
            (_, true) => {
                let (resident, streamed): (Result<f64>, _) = rayon::join(resident, streamed);
                // The program would rather stream than keep rows if that were cheaper, which only noise can make it.
                resident.and_then(|resident| Ok(PerRow { resident, streamed: streamed?.max(resident) }))?
            }
        };

        let (to_card, to_host) = (gpu.host_to_device().0, gpu.device_to_host().0);
        let (upload, download) = (outline.input_bytes / to_card, outline.output_bytes / to_host);
        let halos =
            if outline.is_repeated { outline.halo.iter().sum::<u64>() as f64 * (upload + download) } else { 0.0 };
        // A loop sends only its variables in every step.
        let is_sent = |buffer: &PassBuffer| match buffer.initial {
            Initial::Bytes(_) | Initial::Described(_) => buffer.is_common() && !outline.is_repeated,
            Initial::Carried(_) => buffer.is_common(),
            _ => false,
        };
        let broadcasts = chunk.total_bytes(is_sent) as f64 * pass.pass.scale() / to_card;
        let steps = [upload, compute.streamed, download];
        // Rows that stream beside a memo have sums of their own.
        let copies = if has_memo && (1..rows).contains(&layout.resident_capacity) { 2.0 } else { 1.0 };
        let exchange = broadcasts + copies * outline.sum_bytes().0 as f64 / to_host;
        Ok(DeviceCost {
            fixed: calls + halos + exchange,
            exchange,
            // The two shorter of a chunk's three steps overlap nothing, once.
            fill: chunk.len() as f64 * (steps.iter().sum::<f64>() - steps.into_iter().fold(0.0, f64::max)),
            compute,
            upload: PerRow::when_streamed(upload),
            download: PerRow { resident: outline.resident_output_bytes() / to_host, streamed: download },
            resident_capacity: layout.resident_capacity,
            priced_from: self.known.iter().flatten().filter_map(|priced| priced.from).max(),
        })
    }
}

/// The kernels' seconds for a row of this chunk.
fn per_row(
    pass: &CardPass,
    chunk: &Chunk,
    residence: Residence,
    known: &mut Vec<Priced>,
    Pricing { prices, priced_for }: Pricing,
) -> Result<f64> {
    let (gpu, rows) = (pass.target.gpu, chunk.len());
    if let Some(seconds) = known.iter().find_map(|priced| priced.per_row(gpu, rows)) {
        return Ok(seconds);
    }
    let mut key = PriceKey::of_shape(pass, chunk);
    key.add((gpu.figures(), gpu.sms(), residence));
    let assembled = Vec::from_iter(chunk.launches.iter().map(|launch| priced_for.assembles(&launch.kernel)));
    key.add(assembled.contains(&true).then(toolkit::sass_tools).flatten().map(|tools| (tools, assembled)));
    key.add_values(chunk)?;
    let (seconds, scales, from) = prices.get(key, || {
        let samples = SampleLaunch::of(pass, chunk, residence, priced_for)?;
        let estimates = samples.par_iter().map(|sample| sample.estimate(gpu)).collect::<Result<Vec<_>>>()?;
        let mut usage = estimates.iter().flat_map(|estimate| &estimate.utilisation);
        let scales =
            usage.all(|each| !matches!(each.resource, Resource::Dram | Resource::L2) || each.percent_of_peak < 50.0);
        let from = estimates.iter().map(|estimate| estimate.priced_from).max();
        Ok((estimates.iter().map(|estimate| estimate.kernel_seconds().0).sum::<f64>(), scales, from))
    })?;
    let (dram_bandwidth, overlaps) = (gpu.dram_bandwidth().0, residence == Residence::Streamed);
    known.push(Priced { sms: gpu.sms(), dram_bandwidth, rows, seconds, scales, from, overlaps });
    Ok(seconds / rows as f64)
}

/// Clearing or copying the buffers that a resident chunk's launches start from.
fn renewal_seconds(gpu: &GpuModel, chunk: &Chunk) -> f64 {
    let cleared =
        chunk.total_bytes(|buffer| buffer.lifetime != Lifetime::Pass && matches!(buffer.initial, Initial::Zeros));
    let copied = chunk.total_bytes(|buffer| matches!(buffer.initial, Initial::CopyOf(_)));
    (cleared + 2 * copied) as f64 / gpu.dram_bandwidth().0
}
