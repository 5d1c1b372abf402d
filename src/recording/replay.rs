//! Turns a recorded launch into one that the estimator can price: pointers become buffers, and excerpts their contents.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::code::{Code, guarded};
use super::contents::{RecordedLaunch, Recording};
use super::excerpt::Excerpt;
use crate::error::{Error, Result};
use crate::interp::Memory;
use crate::launch::{Arg, Buffer, Dim3, Fill, Kernel, Launch, Scalar, Supplier, little_endian};
use crate::model::GpuModel;
use crate::timing::{self, Estimate, Options, Reach};
use crate::units::{KIB, Seconds};

const WORD: usize = size_of::<u64>();
/// Pointers that are this close are taken for views of one array, and share a buffer.
const NEAR: u64 = 4 * KIB;
/// No multiprocessor comes near this many warp instructions a second.
const IMPOSSIBLE_RATE: f64 = 1e11;
const NOT_KEPT: &str = "a branch or an address depends on memory that was not kept";

/// The estimator reasons about L2 by buffer, and PyTorch puts many arrays in one allocation. So each pointer has a
/// buffer of its own, unless the kernel compares one pointer with another.
#[derive(Clone, Copy)]
enum Layout {
    ByPointer,
    ByAllocation,
}

/// The address that is offset 0 of the buffer for these addresses. It keeps their lower 32 bits as they are, since a
/// number beside uninitialised bytes, which are often the upper half of an old pointer, looks like a pointer too.
fn origin(addresses: &Range<u64>) -> u64 {
    addresses.start >> 32 << 32
}

/// A buffer that spans whole allocations, since a kernel may step back from its pointer.
#[derive(Debug)]
pub struct View {
    pub pointer: u64,
    pub addresses: Range<u64>,
    is_host: bool,
    /// All of the launch's, in order. Those from the pointer on count, since the next pointer may be to the same array.
    excerpts: Arc<[(Excerpt, Vec<u8>)]>,
    /// The end of what has been read for a branch or an address, and whether any of that was not kept.
    read_to: AtomicU64,
    lacks_data: AtomicBool,
}

impl Supplier for View {
    fn fill(&self, offset: u64, bytes: &mut [u8]) {
        let address = self.origin() + offset;
        let before = self.excerpts.partition_point(|(excerpt, _)| excerpt.addresses.start <= address);
        let found = self.excerpts[..before].last().filter(|(excerpt, _)| excerpt.addresses.start >= self.pointer);
        match found {
            Some((excerpt, kept)) => {
                (address..)
                    .zip(&mut *bytes)
                    .for_each(|(address, byte)| *byte = kept[excerpt.place(address, kept.len())]);
            }
            None => bytes.fill(0),
        }
        if address >= self.pointer {
            self.read_to.fetch_max(address + bytes.len() as u64, Relaxed);
            self.lacks_data.fetch_or(found.is_none(), Relaxed);
        }
    }

    fn first(&self) -> u64 {
        self.addresses.start - self.origin()
    }
}

impl View {
    pub fn origin(&self) -> u64 {
        origin(&self.addresses)
    }

    /// From the pointer to the last byte that has steered a branch or an address.
    pub fn steering(&self) -> Range<u64> {
        self.pointer..self.read_to.load(Relaxed)
    }
}

pub struct Replay {
    pub(super) launch: Launch,
    buffers: Vec<Buffer>,
    options: Options,
    /// By buffer.
    pub views: Vec<Arc<View>>,
}

/// A launch that has been followed.
pub struct Survey {
    pub replay: Replay,
    pub reach: Reach,
}

impl Survey {
    /// `seconds` is how long the launch took on the card that `model` describes.
    pub fn take(recording: &Recording, code: &Code, launch: usize, seconds: Seconds, model: &GpuModel) -> Result<Self> {
        let recorded = &recording.launches[launch];
        let follow = |layout| {
            let replay = Replay::new(recording, code, recorded, layout)?;
            let reach = guarded(|| timing::reach(&replay.launch, &replay.buffers, model, &replay.options));
            let is_missing = |(name, blob): &(String, Option<usize>)| {
                blob.is_none() && reach.as_ref().is_ok_and(|reach| reach.variables.contains(name))
            };
            if replay.lacks_data() || recorded.variables.iter().any(is_missing) {
                return Err(Error::input(recorded.unfollowed.as_deref().unwrap_or(NOT_KEPT)));
            }
            let reach = reach?;
            if reach.warp_instructions > IMPOSSIBLE_RATE * f64::from(model.sms()) * seconds.0.max(1e-6) {
                return Err(Error::input("as it was followed, it does more work than the card could have done"));
            }
            if reach.buffers.keys().any(|index| replay.views[*index].is_host) {
                return Err(Error::input("it works on the host's memory, across the link"));
            }
            Ok(Self { replay, reach })
        };
        follow(Layout::ByPointer).or_else(|error| follow(Layout::ByAllocation).map_err(|_| error))
    }
}

impl Replay {
    fn new(recording: &Recording, code: &Code, recorded: &RecordedLaunch, layout: Layout) -> Result<Self> {
        let (shape, dim) = (recorded.shape, |[x, y, z]: [u32; 3]| Dim3 { x, y, z });
        let assembly = code.0[shape.kernel].clone()?;
        let parameters = recorded.parameters.as_ref().ok_or_else(|| Error::input("its arguments were not seen"))?;
        let places = places(recording, recorded, layout);
        let relocated = |bytes: &[u8]| relocated(bytes, recorded, &places);

        let contents = |excerpt: &Excerpt| match &recording.blobs[excerpt.blob] {
            bytes if holds_pointers(bytes, recorded) => (excerpt.clone(), relocated(bytes)),
            bytes => (excerpt.clone(), bytes.to_vec()),
        };
        let excerpts = Arc::from_iter(recorded.excerpts.iter().map(contents));
        let view = |(pointer, addresses): &(u64, Range<u64>)| {
            Arc::new(View {
                pointer: *pointer,
                addresses: addresses.clone(),
                is_host: recorded.allocation_around(*pointer).is_some_and(|allocation| allocation.is_host),
                excerpts: Arc::clone(&excerpts),
                read_to: 0.into(),
                lacks_data: false.into(),
            })
        };
        let views = Vec::from_iter(places.iter().map(view));
        let buffer = |view: &Arc<View>| Buffer {
            name: format!("the allocation at {:#x}", view.addresses.start),
            element: Scalar::U8,
            len: view.addresses.end - view.origin(),
            fill: Fill::Supplied(view.clone()),
        };

        let bank = relocated(parameters);
        let argument = |at: u64, bytes: u64| Some(Arg::Value(bank.get(at as usize..(at + bytes) as usize)?.to_vec()));
        let args = assembly.program.params().map(|param| argument(param.offset, param.bytes)).collect::<Option<_>>();
        let launch = Launch {
            kernel: Kernel::new(assembly.ptx.clone(), assembly.program.name()),
            grid: dim(shape.grid),
            block: dim(shape.block),
            shared_bytes: shape.shared_bytes,
            args: args.ok_or_else(|| Error::input("its arguments do not fit the code that was seen"))?,
        };
        let symbol = |(name, blob): &(String, Option<usize>)| {
            Some((name.clone(), Arg::Value(relocated(&recording.blobs[(*blob)?]))))
        };
        let options = Options {
            assembly: Some(assembly),
            is_code_cold: true,
            carveout: shape.carveout,
            cluster: shape.cluster.map(dim),
            cooperative: shape.is_cooperative,
            symbols: recorded.variables.iter().filter_map(symbol).collect(),
            ..Options::default()
        };
        Ok(Self { launch, buffers: views.iter().map(buffer).collect(), options, views })
    }

    /// The 90 of `sm_90`.
    pub fn target(&self) -> u32 {
        self.options.assembly.as_ref().map_or(0, |assembly| assembly.target)
    }

    /// `resident` has the share of each buffer that L2 holds at the start.
    pub fn estimate(&self, model: &GpuModel, resident: Vec<f64>) -> Result<Estimate> {
        let options = Options { resident, ..self.options.clone() };
        self.views.iter().for_each(|view| view.lacks_data.store(false, Relaxed));
        let estimate = guarded(|| timing::estimate(&self.launch, &self.buffers, model, &options));
        if self.lacks_data() { Err(Error::input(NOT_KEPT)) } else { estimate }
    }

    pub fn is_steered_by_data(&self) -> bool {
        !self.options.symbols.is_empty() || self.views.iter().any(|view| !view.steering().is_empty())
    }

    fn lacks_data(&self) -> bool {
        self.views.iter().any(|view| view.lacks_data.load(Relaxed))
    }
}

fn holds_pointers(bytes: &[u8], launch: &RecordedLaunch) -> bool {
    bytes.get(..WORD).is_some_and(|first| launch.allocation_around(little_endian(first)).is_some())
}

/// Each buffer's pointer and addresses, in order.
fn places(recording: &Recording, launch: &RecordedLaunch, layout: Layout) -> Vec<(u64, Range<u64>)> {
    let allocation =
        |word: &[u8]| Some((little_endian(word), &launch.allocation_around(little_endian(word))?.addresses));
    let given = launch.parameters.iter().flat_map(|bytes| bytes.chunks_exact(WORD)).filter_map(allocation);
    let blobs =
        launch.excerpts.iter().map(|excerpt| excerpt.blob).chain(launch.variables.iter().filter_map(|(_, blob)| *blob));
    let tables = blobs.map(|blob| &recording.blobs[blob]).filter(|bytes| holds_pointers(bytes, launch));
    let nested = tables.flat_map(|bytes| bytes.chunks_exact(WORD)).filter_map(allocation);
    let all = given.chain(nested.map(|(_, addresses)| (addresses.start, addresses)));
    let mut places: Vec<(u64, Range<u64>)> = Vec::new();
    for (pointer, start, end) in BTreeSet::from_iter(all.map(|(pointer, range)| (pointer, range.start, range.end))) {
        match (places.last_mut(), layout) {
            (Some((last, addresses)), Layout::ByPointer) if addresses.start == start && pointer - *last < NEAR => {}
            (Some((_, addresses)), Layout::ByAllocation) if start <= addresses.end => addresses.end = end,
            _ => places.push((pointer, start..end)),
        }
    }
    places
}

/// These bytes, with each pointer as the interpreter would have it.
fn relocated(bytes: &[u8], launch: &RecordedLaunch, places: &[(u64, Range<u64>)]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for word in bytes.as_chunks_mut::<WORD>().0 {
        let address = u64::from_le_bytes(*word);
        let index = places.partition_point(|(pointer, _)| *pointer <= address).checked_sub(1);
        if let Some(index) = index.filter(|_| launch.allocation_around(address).is_some()) {
            *word = (Memory::address_of(index) + (address - origin(&places[index].1))).to_le_bytes();
        }
    }
    bytes
}
