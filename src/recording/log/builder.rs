//! Adds a process's log to a recording, and keeps each module, kernel, launch and blob once.

use std::collections::{HashMap, HashSet};

use serde_bytes::ByteBuf;
use xxhash_rust::xxh3::xxh3_128;

use super::events::{Call, KernelRun, Queued, Stored, Timing};
use super::process::{Process, damaged};
use crate::error::Result;
use crate::recording::contents::{Card, Entry, Kernel, Module, RecordedLaunch, Recording, Shape, Transfer, Work};
use crate::recording::excerpt::Excerpt;
use crate::sass::Cubin;
use crate::units::Seconds;

#[derive(Default)]
pub struct Builder {
    pub recording: Recording,
    /// By their hashes.
    modules: HashMap<u128, usize>,
    blobs: HashMap<u128, usize>,
    kernels: HashMap<Kernel, usize>,
    /// These three are of the present process.
    cards: HashMap<(u32, Option<u32>), usize>,
    found: HashMap<(String, Option<Stored>, usize), usize>,
    launches: HashMap<(Option<u64>, Shape), usize>,
}

impl Builder {
    pub fn add(&mut self, process: &Process) -> Result<()> {
        (self.cards, self.found, self.launches) = Default::default();
        let mut timed: Vec<(Timing, usize, Work)> = Vec::new();
        // A copy's stream is not seen, so it goes with the partition of its card's launch before it, or else its first.
        let launches = process.calls.values().filter(|call| !matches!(call.work, Queued::Copy(_)));
        let mut partitions = HashMap::<_, _>::from_iter(launches.rev().map(|call| (call.card, call.partition)));
        for call in process.calls.values() {
            let partition = partitions.entry(call.card).or_default();
            if !matches!(call.work, Queued::Copy(_)) {
                *partition = call.partition;
            }
            let card = self.card(process, call.card, *partition)?;
            for (run, id) in with_launches(process, call) {
                timed.push((run.timing, card, Work::Launch(self.launch(process, run, id)?)));
            }
            for run in process.copy_runs.get(&call.correlation).into_iter().flatten() {
                // The recorder's own copies bear the id of the launch for which they were made.
                let [to, from] = match call.work {
                    Queued::Copy(addresses) => addresses.map(|address| (address != 0).then_some(address)),
                    Queued::Graph(_) if run.timing.node != 0 => [None; 2],
                    _ => continue,
                };
                let (direction, is_pageable, bytes) = (run.direction, run.is_pageable, run.bytes);
                timed.push((run.timing, card, Work::Copy(Transfer { direction, is_pageable, bytes, to, from })));
            }
        }
        timed.retain(|(timing, ..)| (1..=timing.nanoseconds[1]).contains(&timing.nanoseconds[0]));
        timed.sort_by_key(|(timing, ..)| timing.nanoseconds);
        let mut ends = HashMap::new();
        for (Timing { stream, node, nanoseconds: [start, end], .. }, card, work) in timed {
            // A kernel may start before the one ahead of it in its stream has ended, and then only waits for it.
            let ahead = ends.insert((card, stream), end).filter(|ahead| node == 0 && *ahead < end).unwrap_or(0);
            let seconds = Seconds((end - start.max(ahead)).max(1) as f64 * 1e-9);
            self.recording.timeline.push(Entry { card, seconds, work });
        }
        Ok(())
    }

    fn card(&mut self, process: &Process, index: u32, partition: Option<u32>) -> Result<usize> {
        let card = process.cards.get(&index).ok_or_else(|| damaged("a card is missing"))?;
        let new = || push(&mut self.recording.cards, Card { partition, ..card.clone() });
        Ok(*self.cards.entry((index, partition)).or_insert_with(new))
    }

    fn launch(&mut self, process: &Process, run: &KernelRun, id: Option<u64>) -> Result<usize> {
        let logged = id.and_then(|id| process.launches.get(&id));
        let kernel = match logged {
            Some((launch, loaded)) => self.kernel(process, &launch.name, launch.cubin.clone(), *loaded)?,
            None => self.kernel(process, &run.name, None, process.cubins.len())?,
        };
        let shape = Shape {
            kernel,
            grid: run.grid,
            block: run.block,
            cluster: Some(run.cluster).filter(|sides| !sides.contains(&0) && *sides != [1; 3]),
            shared_bytes: logged.map_or(0, |(launch, _)| launch.shared_bytes),
            carveout: run.carveout.filter(|percent| *percent <= 100),
            is_cooperative: run.is_cooperative,
        };
        if let Some(known) = self.launches.get(&(id, shape)) {
            return Ok(*known);
        }
        let mut new = RecordedLaunch::new(shape);
        if let Some((launch, _)) = logged {
            (new.parameters, new.allocations) =
                (Some(ByteBuf::from(process.bytes(&launch.parameters)?)), launch.allocations.clone());
            for each in launch.excerpts.iter().filter(|each| !each.bytes.is_empty()) {
                let blob = self.blob(process.bytes(&each.bytes)?);
                new.excerpts.push(Excerpt { addresses: each.addresses.clone(), sampling: each.sampling, blob });
            }
            for each in &launch.variables {
                let bytes =
                    each.bytes.iter().find(|bytes| !bytes.is_empty()).map(|bytes| process.bytes(bytes)).transpose()?;
                new.variables.push((each.name.clone(), bytes.map(|bytes| self.blob(bytes))));
            }
        }
        Ok(*self.launches.entry((id, shape)).or_insert(push(&mut self.recording.launches, new)))
    }

    /// Where the recorder could not tell the cubin, it is the last with such a kernel among the `loaded` ones. A
    /// kernel that the driver loads lazily comes just after those.
    fn kernel(&mut self, process: &Process, symbol: &str, cubin: Option<Stored>, loaded: usize) -> Result<usize> {
        let key = (symbol.to_owned(), cubin, loaded);
        if let Some(known) = self.found.get(&key) {
            return Ok(*known);
        }
        let (before, after) = process.cubins.split_at(loaded);
        let has_kernel = |bytes: &&[u8]| Cubin::parse(bytes).is_ok_and(|cubin| cubin.symbol_index(symbol).is_some());
        let candidates = key.1.iter().chain(before.iter().rev()).chain(after);
        let module = candidates.filter_map(|stored| process.bytes(stored).ok()).find(has_kernel).map(|cubin| {
            let new = || push(&mut self.recording.modules, Module { cubin: ByteBuf::from(cubin), listing: None });
            *self.modules.entry(xxh3_128(cubin)).or_insert_with(new)
        });
        let kernel = self.kernels.entry(Kernel { symbol: symbol.to_owned(), module });
        let kernel = *kernel.or_insert_with_key(|kernel| push(&mut self.recording.kernels, kernel.clone()));
        Ok(*self.found.entry(key).or_insert(kernel))
    }

    fn blob(&mut self, bytes: &[u8]) -> usize {
        *self.blobs.entry(xxh3_128(bytes)).or_insert_with(|| push(&mut self.recording.blobs, ByteBuf::from(bytes)))
    }
}

/// The kernels that a call ran, each with the id of its launch. A graph's nodes are numbered in the order of its launches.
fn with_launches<'a>(process: &'a Process, call: &'a Call) -> Vec<(&'a KernelRun, Option<u64>)> {
    let (Queued::Kernel(ids) | Queued::Graph(ids)) = &call.work else { return Vec::new() };
    let mut runs = Vec::from_iter(process.kernel_runs.get(&call.correlation).into_iter().flatten());
    runs.sort_by_key(|run| run.timing.node);
    let (mut taken, mut first) = (HashSet::new(), 0);
    let pair = |run: &'a KernelRun| {
        let fits = |place: &usize| {
            let launch =
                process.launches.get(&ids[*place]).map(|(launch, _)| (&launch.name, launch.grid, launch.block));
            !taken.contains(place) && launch == Some((&run.name, run.grid, run.block))
        };
        let place = (first..ids.len()).find(fits);
        taken.extend(place);
        while taken.contains(&first) {
            first += 1;
        }
        (run, place.map(|place| ids[place]))
    };
    runs.into_iter().map(pair).collect()
}

/// Returns the item's index.
fn push<T>(list: &mut Vec<T>, item: T) -> usize {
    list.push(item);
    list.len() - 1
}
