//! A real card or a partition of one: a stream a lane, with pinned memory to copy through.

mod copiers;
mod files;
mod landing;
mod mapped;
mod staging;

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
pub use files::FileAccess;
use files::{File, Files};
use landing::{Landing, Landings};
use rayon::prelude::*;
use staging::Staging;

use super::cuda::{Context, DeviceMemory, Event, Function, Stream};
use super::gpu::{Gpu, RowCopy, landed_parts};
use super::kernels::Loaded;
use crate::data::Source;
use crate::device::chunks::OUTPUT_LANES;
use crate::error::Result;
use crate::launch::Launch;
use crate::units::Seconds;

/// Fewer bytes than this are quicker to copy than to hand to another core.
const COPIED_A_TASK: usize = 1 << 18;

pub struct RealGpu {
    // Dropping a stream waits for it, so the lanes go before any memory that their work uses.
    lanes: Vec<Lane>,
    allocations: Vec<DeviceMemory>,
    kernels: Loaded<Function>,
    staging: Staging,
    landings: Landings,
    files: Files,
    /// All cards and partitions that this process feeds.
    cards: usize,
    unsteady: bool,
    marks: Vec<Event>,
    context: Context,
}

struct Lane {
    stream: Stream,
    landing: Option<Landing>,
}

impl RealGpu {
    pub fn new(context: Context, cards: usize) -> Result<Self> {
        let lane = |_| Ok(Lane { stream: Stream::new(&context)?, landing: None });
        Ok(Self {
            lanes: (0..OUTPUT_LANES).map(lane).collect::<Result<_>>()?,
            allocations: Vec::new(),
            kernels: Loaded::default(),
            staging: Staging::new(&context, cards)?,
            landings: Landings::new(&context),
            files: Files::new(&context, FileAccess::Read),
            cards,
            unsteady: false,
            marks: Vec::new(),
            context,
        })
    }

    pub fn with_file_access(self, access: FileAccess) -> Self {
        Self { files: Files::new(&self.context, access), ..self }
    }
}

impl Gpu for RealGpu {
    fn allocate(&mut self, _: &str, bytes: u64) -> Result<u64> {
        let memory = DeviceMemory::new(&self.context, bytes)?;
        let address = memory.address();
        self.allocations.push(memory);
        self.unsteady = true;
        Ok(address)
    }

    fn free(&mut self, address: u64) {
        self.allocations.retain(|memory| memory.address() != address);
    }

    fn zero(&mut self, lane: usize, address: u64, bytes: u64) -> Result<()> {
        self.lanes[lane].stream.zero(address, bytes)
    }

    fn copy(&mut self, lane: usize, to: u64, from: u64, bytes: u64) -> Result<()> {
        self.lanes[lane].stream.copy(to, from, bytes)
    }

    fn upload(&mut self, lane: usize, address: u64, bytes: &[u8]) -> Result<()> {
        let most = self.staging.piece_bytes;
        for (piece, address) in bytes.chunks(most).zip((address..).step_by(most)) {
            self.unsteady |= self.staging.reserve(piece.len())?;
            self.staging.send((lane, &self.lanes[lane].stream), address, piece.len(), |to| {
                let parts = to.par_chunks_mut(COPIED_A_TASK).zip(piece.par_chunks(COPIED_A_TASK));
                parts.for_each(|(to, from)| to.copy_from_slice(from));
                Ok(())
            })?;
        }
        Ok(())
    }

    /// A mapped file goes in pieces. Other sources may order their rows by the range that is read, and so go whole.
    fn upload_rows(
        &mut self,
        lane: usize,
        address: u64,
        RowCopy { source, rows, again, watch }: RowCopy,
    ) -> Result<()> {
        let (shape, stream, mut file) = (source.shape(), &self.lanes[lane].stream, self.files.of(source));
        if let Some(file) = file.as_mut().filter(|_| again) {
            self.unsteady |= watch.on_host(|| Ok(file.pin(&rows)))?;
        }
        let (file, place) = (file.as_deref(), |row: u64| address + (row - rows.start) * shape.row_bytes());
        let most = file.map_or(rows.end - rows.start, |_| self.staging.piece_bytes as u64 / shape.row_bytes()).max(1);
        for (part, pinned) in file.map_or_else(|| vec![(rows.clone(), None)], |file| file.parts(&rows)) {
            if let Some(bytes) = pinned {
                // SAFETY: the windows are read-only, and outlive the lanes.
                unsafe { stream.start_write(place(part.start), bytes) }?;
                continue;
            }
            for piece in part.clone().step_by(most as usize).map(|start| start..part.end.min(start + most)) {
                let (first, len) = (shape.bytes_of(&(0..piece.start)), shape.bytes_of(&piece));
                let fill = |to: &mut [u8]| {
                    let copy = |file: &File| copiers::fill_blocks(to, |at, block| file.mapped.copy(first + at, block));
                    // Where the mapping has failed, reading names the cause.
                    if file.is_some_and(copy) { Ok(()) } else { source.read_in_parallel(piece.clone(), to) }
                };
                self.unsteady |= self.staging.reserve(len)?;
                self.staging.send((lane, stream), place(piece.start), len, |to| watch.on_host(|| fill(to)))?;
            }
        }
        Ok(())
    }

    fn launch(&mut self, lane: usize, launch: &Launch, addresses: &[u64]) -> Result<()> {
        let function = self.kernels.get(&launch.kernel, |kernel| {
            self.unsteady = true;
            Function::load(&self.context, kernel)
        })?;
        self.lanes[lane].stream.launch(function, launch, addresses)
    }

    fn download(&mut self, lane: usize, parts: &[Range<u64>]) -> Result<()> {
        let (landing, is_new) = self.landings.take(landed_parts(parts).last().map_or(0, |last| last.end))?;
        self.unsteady |= is_new;
        let Lane { stream, landing: awaited } = &mut self.lanes[lane];
        let landing = awaited.insert(landing).as_mut();
        for (part, place) in parts.iter().zip(landed_parts(parts)).filter(|(part, _)| !part.is_empty()) {
            // SAFETY: the lane holds the landing until `finish` or its own drop has waited.
            unsafe { stream.start_read(part.start, &mut landing[place]) }?;
        }
        Ok(())
    }

    fn prepare_launches(&mut self, launches: &[Launch]) -> Result<()> {
        let load = |kernel: &_| Function::load(&self.context, kernel);
        launches.iter().try_for_each(|launch| self.kernels.get(&launch.kernel, load).map(drop))
    }

    fn prepare_rows(&mut self, source: &Arc<dyn Source>, runs: &[Range<u64>], at_once: u64) -> Result<()> {
        let mut staged = at_once as usize;
        if let Some(file) = self.files.of(source) {
            runs.iter().for_each(|run| file.prepare(run, self.cards));
            staged = staged.min(self.staging.piece_bytes);
        }
        self.staging.reserve(staged).map(drop)
    }

    fn prepare_landings(&mut self, count: u64, bytes: u64) -> Result<()> {
        self.landings.stock(count as usize, bytes as usize)
    }

    fn finish(&mut self, lane: usize) -> Result<Bytes> {
        let Lane { stream, landing } = &mut self.lanes[lane];
        stream.wait().map(|()| landing.take().map(Bytes::from_owner).unwrap_or_default())
    }

    fn mark(&mut self, lane: usize) -> Result<()> {
        let event = Event::new(&self.context)?;
        self.lanes[lane].stream.record(&event).map(|()| self.marks.push(event))
    }

    fn take_marks(&mut self) -> Result<Vec<Seconds>> {
        self.lanes.iter().try_for_each(|lane| lane.stream.wait())?;
        let marks = std::mem::take(&mut self.marks);
        marks.iter().map(|mark| mark.since(&marks[0])).collect()
    }

    fn take_unsteadiness(&mut self) -> bool {
        std::mem::take(&mut self.unsteady)
    }
}
