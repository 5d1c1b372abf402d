//! What a recording holds. These types are its stored form.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::excerpt::Excerpt;
use crate::error::Result;
use crate::model::{ComputeCapability, GpuModel};
use crate::units::Seconds;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Recording {
    /// The program's file name. Its arguments may be secret, and are not kept.
    pub program: String,
    /// One for each card or partition that each process used.
    pub cards: Vec<Card>,
    pub modules: Vec<Module>,
    pub kernels: Vec<Kernel>,
    /// Each different launch, once.
    pub launches: Vec<RecordedLaunch>,
    /// Each different piece of memory, once.
    pub blobs: Vec<ByteBuf>,
    /// Process by process, in the order in which the work started.
    pub timeline: Vec<Entry>,
    /// What was lost in recording, as sentences.
    pub caveats: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Card {
    pub product: String,
    pub capability: [u32; 2],
    pub sms: u32,
    /// The multiprocessors of the green context, if the work ran in one.
    #[serde(default)]
    pub partition: Option<u32>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Module {
    pub cubin: ByteBuf,
    /// Of the kernels that were launched, if nvdisasm was at hand.
    pub listing: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Kernel {
    pub symbol: String,
    pub module: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Shape {
    pub kernel: usize,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub cluster: Option<[u32; 3]>,
    pub shared_bytes: u32,
    pub carveout: Option<u32>,
    pub is_cooperative: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct RecordedLaunch {
    pub shape: Shape,
    /// Absent where only the launch's time was seen, as in a conditional node of a graph.
    pub parameters: Option<ByteBuf>,
    /// Those into which the parameters point, in the order of their addresses.
    pub allocations: Vec<Allocation>,
    /// In the order of their addresses.
    pub excerpts: Vec<Excerpt>,
    /// Those that the host may have set, each with its blob if that is kept.
    pub variables: Vec<(String, Option<usize>)>,
    /// Why it could not be followed when it was recorded, so that none of its memory is kept.
    pub unfollowed: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Allocation {
    pub addresses: Range<u64>,
    /// Whether it is the host's memory, mapped for the card.
    pub is_host: bool,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Entry {
    pub card: usize,
    pub seconds: Seconds,
    pub work: Work,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum Work {
    Launch(usize),
    Copy(Transfer),
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Transfer {
    pub direction: Direction,
    pub is_pageable: bool,
    pub bytes: u64,
    /// The addresses on the card, where they are known.
    pub to: Option<u64>,
    pub from: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    #[strum(to_string = "host to device")]
    HostToDevice,
    #[strum(to_string = "device to host")]
    DeviceToHost,
    #[strum(to_string = "device to device")]
    DeviceToDevice,
    #[strum(to_string = "between cards")]
    BetweenCards,
    #[strum(to_string = "memset")]
    Memset,
}

impl Recording {
    pub fn measured_seconds(&self) -> Seconds {
        self.timeline.iter().map(|entry| entry.seconds).sum()
    }

    /// Each time that a kernel ran, with the index of its launch.
    pub fn kernel_runs(&self) -> impl Iterator<Item = (usize, &Entry)> {
        self.timeline.iter().filter_map(|entry| match entry.work {
            Work::Launch(launch) => Some((launch, entry)),
            Work::Copy(_) => None,
        })
    }

    /// Whether every index names something.
    pub(super) fn is_consistent(&self) -> bool {
        let has_blob = |blob: usize| self.blobs.get(blob).is_some_and(|bytes| !bytes.is_empty());
        let is_whole = |launch: &RecordedLaunch| {
            launch.shape.kernel < self.kernels.len()
                && launch.allocations.iter().all(|allocation| !allocation.addresses.is_empty())
                && launch.excerpts.iter().all(|excerpt| has_blob(excerpt.blob) && excerpt.is_valid())
                && launch.variables.iter().filter_map(|(_, blob)| *blob).all(has_blob)
        };
        self.kernels.iter().filter_map(|kernel| kernel.module).all(|module| module < self.modules.len())
            && self.launches.iter().all(is_whole)
            && self.timeline.iter().all(|entry| entry.card < self.cards.len())
            && self.kernel_runs().all(|(launch, _)| launch < self.launches.len())
            && self.kernel_runs().next().is_some()
    }
}

impl RecordedLaunch {
    /// One of which nothing else is known.
    pub fn new(shape: Shape) -> Self {
        Self { shape, parameters: None, allocations: vec![], excerpts: vec![], variables: vec![], unfollowed: None }
    }

    /// The allocation in which this address lies, or else the one at whose end.
    pub fn allocation_around(&self, address: u64) -> Option<&Allocation> {
        let before = self.allocations.partition_point(|allocation| allocation.addresses.start <= address);
        self.allocations[..before].last().filter(|allocation| address <= allocation.addresses.end)
    }
}

impl Card {
    /// Its built-in model, or else that of the card which is most like it.
    pub fn model(&self) -> Result<GpuModel> {
        let ([major, minor], mut models) = (self.capability, Vec::new());
        for name in GpuModel::built_in_names() {
            models.push(GpuModel::built_in(name)?);
        }
        let target = ComputeCapability::new(major, minor).sm_number();
        let unlikeness = |model: &GpuModel| {
            let generations = model.compute_capability().sm_number().abs_diff(target);
            (model.product() != self.product, generations, model.sms().abs_diff(self.sms))
        };
        models.sort_by_key(unlikeness);
        let nearest = models.swap_remove(0);
        self.partition.filter(|sms| *sms < nearest.sms()).map_or(Ok(nearest.clone()), |sms| nearest.partition(sms))
    }

    /// Whether `model` describes this very card or partition.
    pub fn is(&self, model: &GpuModel) -> bool {
        model.product() == self.product && model.sms() == self.partition.unwrap_or(self.sms)
    }
}

impl fmt::Display for Card {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.partition.iter().try_for_each(|sms| write!(f, "{sms} SMs of "))?;
        f.write_str(&self.product)
    }
}
