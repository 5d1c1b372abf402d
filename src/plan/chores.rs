//! The work beside the passes, which is the same on any subset of a fleet.
//!
//! It is counted, and priced at the usual host's rates. Only for this machine's own devices is any of it timed.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::Instant;

use super::host_rates::HostRates;
use super::planner::Plan;
use super::platform::Platform;
use super::usual_host::{CORES, DECODING, DECODING_PARQUET, HASHING, PLANNING, SURVEYING};
use crate::backend::Nature;
use crate::data::{self, Origin, Shape, Source, Survey};
use crate::error::Result;
use crate::monitor::Monitor;
use crate::ranks::Ranks;
use crate::timing::PricedFrom;
use crate::units::{Bytes, MIB, Seconds};
use crate::workload::{Forecast, Input, Retry};

/// Reading is timed on this much of the data. On less, waking the threads would count for too much.
const TIMED_BYTES: u64 = 256 * MIB;

pub struct Chores {
    /// Whether the hosts are this machine, or those of this job's ranks.
    pub is_here: bool,
    /// Whether `surveying` was timed on the very files, so that it includes their storage.
    pub is_reading_timed: bool,
    /// Whether the files lie in this machine's memory. The result is then taken to go there too.
    pub is_in_memory: bool,
    pub stored: Bytes,
    /// Every host decodes all rows, if any need it.
    pub decoding: Option<Seconds>,
    /// Of all rows on one host.
    pub surveying: Seconds,
    pub planning: Seconds,
    pub rates: HostRates,
    pub between_passes: Seconds,
    /// More of that, which a card that goes on alone spares the host.
    pub updating: Seconds,
    /// Of each file.
    pub written: Vec<Bytes>,
}

/// What this process has taken so far.
#[derive(Clone, Copy)]
pub struct Elapsed {
    /// A run has read all rows by now, and a plan has not.
    pub surveying: Option<Seconds>,
    pub planning: Seconds,
}

impl Elapsed {
    /// What a plan's own time says of its run. That waits for no tools, so it says nothing if the plan did.
    pub fn of_plan(plan: &Plan, planning: Seconds) -> Self {
        let has_sass = plan.sweeps[0].costs.devices.iter().any(|cost| cost.priced_from == Some(PricedFrom::Sass));
        Self { surveying: None, planning: if has_sass { PLANNING } else { planning } }
    }
}

impl Chores {
    pub fn new(platform: &Platform, forecast: &Forecast, input: &Input, elapsed: Elapsed) -> Result<Self> {
        if !is_here(platform) {
            return Ok(Self::counted(forecast, input, CORES));
        }
        let counted = Self::counted(forecast, input, rayon::current_num_threads());
        // A run is not held up for the sake of its own prediction.
        let rates = HostRates::here(platform, elapsed.surveying.is_none());
        let here = Self { is_here: true, rates, planning: elapsed.planning, ..counted };
        let Input::Rows(source) = input else { return Ok(here) };
        let surveying = match elapsed.surveying {
            Some(own_part) => own_part * platform.hosts.len() as f64,
            None => time_survey(forecast, &**source)?,
        };
        Ok(Self {
            is_reading_timed: true,
            is_in_memory: source.origin().and_then(|origin| files(origin)?.first().map(lies_in_memory)) == Some(true),
            decoding: here.decoding.map(|_| source.decoding_seconds()),
            surveying,
            ..here
        })
    }

    fn counted(forecast: &Forecast, input: &Input, cores: usize) -> Self {
        let origin = if let Input::Rows(source) = input { source.origin() } else { None };
        let (rows, all) = (input.shape().bytes(), surveyed_bytes(forecast, input));
        let in_files = match input {
            Input::Rows(_) => origin.and_then(files).map_or(rows, |files| files.iter().map(fs::Metadata::len).sum()),
            Input::Shape(shape, stored) => Shape { element: *stored, ..*shape }.bytes(),
        };
        let decoding = |origin: &Origin| {
            let is_parquet = origin.provenance.shards.iter().all(|shard| shard.path.ends_with(".parquet"));
            let (bytes, rate) =
                if is_parquet && !origin.piped { (rows, DECODING_PARQUET) } else { (in_files, DECODING) };
            Bytes(bytes) / (rate * decoding_cores(origin, cores) as f64)
        };
        let [between_passes, updating] = forecast.host.seconds_on(cores);
        let rate = if is_only_hashed(forecast) { HASHING } else { SURVEYING };
        Self {
            is_here: false,
            is_reading_timed: false,
            is_in_memory: false,
            stored: Bytes(in_files.saturating_add(all - rows)),
            decoding: origin.filter(|origin| was_decoded(origin, rows)).map(decoding),
            surveying: Bytes(all) / (rate * cores as f64),
            planning: PLANNING,
            rates: HostRates::USUAL,
            between_passes,
            updating,
            written: forecast.written_bytes.iter().copied().map(Bytes).collect(),
        }
    }
}

/// A fleet with a model in it is only described, and one with no real device has no use for this machine's times.
fn is_here(platform: &Platform) -> bool {
    let has = |nature| platform.members.iter().any(|member| member.is(nature));
    platform.hosts.len() == platform.ranks.count()
        && !has(Nature::Described)
        && (has(Nature::Host) || has(Nature::Accelerator))
}

/// The clusterings check every value, and they alone have nothing but outputs by row.
fn is_only_hashed(forecast: &Forecast) -> bool {
    forecast.passes[0].outline().retry == Retry::StartAgain
}

/// The rows, and what travels with them, as a sort's values do.
fn surveyed_bytes(forecast: &Forecast, input: &Input) -> u64 {
    let first = forecast.passes[0].outline();
    let split = if is_only_hashed(forecast) { first.input_bytes * first.shape.rows as f64 } else { 0.0 };
    input.shape().bytes().max(split as u64)
}

/// None if the rows came through a pipe.
fn files(origin: &Origin) -> Option<Vec<fs::Metadata>> {
    let shards = origin.provenance.shards.iter().map(|shard| fs::metadata(&shard.path).ok());
    shards.collect::<Option<Vec<_>>>().filter(|files| !origin.piped && !files.is_empty())
}

/// Decoded rows fill their room, as far as it goes. Rows that are read in place take none of it.
fn was_decoded(Origin { room, piped, .. }: &Origin, bytes: u64) -> bool {
    *piped || room.limit().0 - room.left() > bytes.min(room.limit().0) / 8
}

/// A compressed file is a single stream.
fn decoding_cores(origin: &Origin, cores: usize) -> usize {
    let shards = &origin.provenance.shards;
    if shards.iter().all(|shard| shard.path.ends_with(".gz")) { shards.len().clamp(1, cores) } else { cores }
}

fn lies_in_memory(file: &fs::Metadata) -> bool {
    let device = format!("{}:{}", libc::major(file.dev()), libc::minor(file.dev()));
    let mounts = fs::read_to_string("/proc/self/mountinfo").unwrap_or_default();
    mounts.lines().any(|mount| mount.split(' ').nth(2) == Some(&device) && mount.contains(" - tmpfs "))
}

/// How long this machine takes to read and check all rows, from timing the first of them.
fn time_survey(forecast: &Forecast, source: &dyn Source) -> Result<Seconds> {
    let shape = source.shape();
    let rows = (TIMED_BYTES / shape.row_bytes()).clamp(1, shape.rows);
    let (start, all) = (Instant::now(), surveyed_bytes(forecast, &Input::described(shape)));
    match is_only_hashed(forecast) {
        false => drop(Survey::of_first(source, rows)?),
        true => drop(data::digest(source, rows, &Ranks::default(), &Monitor::default())?),
    }
    Ok(Seconds::since(start) * (all as f64 / (rows * shape.row_bytes()) as f64))
}
