//! A real card or a partition of one: a stream a lane, with pinned memory to copy through.

mod copiers;
mod files;
mod landing;
mod spares;
mod staging;
mod uploads;

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
pub use files::{FileAccess, Files};
use landing::{Landing, Landings};
use rayon::prelude::*;
use spares::Spares;
use staging::Staging;

use super::cuda::{Context, DeviceMemory, Event, Function, Stream};
use super::gpu::{Gpu, RowCopy, landed_parts};
use super::kernels::Loaded;
use super::open_devices::Lease;
use crate::data::{CardMemory, Source};
use crate::device::chunks::OUTPUT_LANES;
use crate::error::Result;
use crate::launch::Launch;
use crate::units::Seconds;

/// Fewer bytes than this are quicker to copy than to hand to another core.
const COPIED_A_TASK: usize = 1 << 18;
/// Of pinned memory for downloads, between runs.
const KEPT_LANDING_BYTES: u64 = 128 << 20;

/// What outlasts a run.
pub struct OpenCard {
    // Dropping a stream waits for it, so the lanes go before any memory that their work uses.
    lanes: Vec<Lane>,
    kernels: Loaded<Function>,
    staging: Staging,
    landings: Landings,
    spares: Spares,
    /// All cards and partitions that this process feeds.
    cards: usize,
    context: Context,
}

pub struct RealGpu {
    allocations: Vec<DeviceMemory>,
    /// How many of their bytes may wait for the next run.
    kept_bytes: u64,
    files: Files,
    access: FileAccess,
    unsteady: bool,
    marks: Vec<Event>,
    card: Lease<OpenCard>,
}

struct Lane {
    stream: Stream,
    landing: Option<Landing>,
}

impl OpenCard {
    pub fn new(context: &Context, cards: usize) -> Result<Self> {
        let lane = |_| Ok(Lane { stream: Stream::new(context)?, landing: None });
        Ok(Self {
            lanes: (0..OUTPUT_LANES).map(lane).collect::<Result<_>>()?,
            kernels: Loaded::default(),
            staging: Staging::new(context, cards)?,
            landings: Landings::new(context),
            spares: Spares::default(),
            cards,
            context: context.clone(),
        })
    }
}

impl RealGpu {
    pub fn new(card: Lease<OpenCard>, files: Files) -> Self {
        let (allocations, kept_bytes, unsteady, marks) = Default::default();
        Self { allocations, kept_bytes, files, access: FileAccess::Read, unsteady, marks, card }
    }

    /// With none, what the last run has left goes too.
    pub fn keeping(mut self, bytes: u64) -> Self {
        if bytes == 0 {
            self.card.spares = Spares::default();
        }
        self.kept_bytes = bytes;
        self
    }

    pub fn with_file_access(mut self, access: FileAccess) -> Self {
        self.access = access;
        self
    }

    /// Before it has been told what host memory allows.
    pub fn pin_early(&self, source: &Arc<dyn Source>, rows: &Range<u64>) {
        self.files.of(source, FileAccess::Pin).inspect(|file| _ = file.pin(rows, &self.card.context));
    }

    /// A whole card that nothing else keeps open.
    #[cfg(test)]
    pub fn alone(context: &Context) -> Self {
        Self::new(
            Arc::<super::OpenDevices>::default().lease("", || OpenCard::new(context, 1)).unwrap(),
            Files::default(),
        )
    }
}

impl Drop for RealGpu {
    /// Waits for the lanes, before any memory that their work uses goes. Large pinned buffers go too.
    fn drop(&mut self) {
        let failures = (0..OUTPUT_LANES).filter(|lane| self.finish(*lane).is_err()).count();
        self.card.landings.keep_only(KEPT_LANDING_BYTES);
        self.card.spares = Spares::of(std::mem::take(&mut self.allocations), self.kept_bytes);
        if failures > 0 || self.card.staging.shrink().is_err() {
            self.card.spoil();
        }
    }
}

impl Gpu for RealGpu {
    fn address_of(&self, memory: &dyn CardMemory) -> Option<u64> {
        (memory.card() == self.card.context.card().index).then(|| memory.address())
    }

    fn allocate(&mut self, _: &str, bytes: u64) -> Result<u64> {
        let card = &mut *self.card;
        let memory = card.spares.take(&card.context, bytes)?;
        let address = memory.address();
        self.allocations.push(memory);
        self.unsteady = true;
        Ok(address)
    }

    fn free(&mut self, address: u64) {
        self.allocations.retain(|memory| memory.address() != address);
    }

    fn zero(&mut self, lane: usize, address: u64, bytes: u64) -> Result<()> {
        self.card.lanes[lane].stream.zero(address, bytes)
    }

    fn copy(&mut self, lane: usize, to: u64, from: u64, bytes: u64) -> Result<()> {
        self.card.lanes[lane].stream.copy(to, from, bytes)
    }

    fn upload(&mut self, lane: usize, address: u64, bytes: &[u8]) -> Result<()> {
        let card = &mut *self.card;
        let most = card.staging.piece_bytes;
        for (piece, address) in bytes.chunks(most).zip((address..).step_by(most)) {
            self.unsteady |= card.staging.reserve(piece.len())?;
            card.staging.send((lane, &card.lanes[lane].stream), address, piece.len(), |to| {
                let parts = to.par_chunks_mut(COPIED_A_TASK).zip(piece.par_chunks(COPIED_A_TASK));
                parts.for_each(|(to, from)| to.copy_from_slice(from));
                Ok(())
            })?;
        }
        Ok(())
    }

    fn upload_rows(&mut self, lane: usize, address: u64, copy: RowCopy) -> Result<()> {
        match copy.source.batch() {
            Some(batch) => self.upload_batch(lane, address, batch, copy),
            None => self.upload_run(lane, address, copy),
        }
    }

    fn launch(&mut self, lane: usize, launch: &Launch, addresses: &[u64]) -> Result<()> {
        let card = &mut *self.card;
        let function = card.kernels.get(&launch.kernel, |kernel| {
            self.unsteady = true;
            Function::load(&card.context, kernel)
        })?;
        card.lanes[lane].stream.launch(function, launch, addresses)
    }

    fn download(&mut self, lane: usize, parts: &[Range<u64>]) -> Result<()> {
        let card = &mut *self.card;
        let (landing, is_new) = card.landings.take(landed_parts(parts).last().map_or(0, |last| last.end))?;
        self.unsteady |= is_new;
        let Lane { stream, landing: awaited } = &mut card.lanes[lane];
        let landing = awaited.insert(landing).as_mut();
        for (part, place) in parts.iter().zip(landed_parts(parts)).filter(|(part, _)| !part.is_empty()) {
            // SAFETY: the lane holds the landing until `finish` or its own drop has waited.
            unsafe { stream.start_read(part.start, &mut landing[place]) }?;
        }
        Ok(())
    }

    fn prepare_launches(&mut self, launches: &[Launch]) -> Result<()> {
        let card = &mut *self.card;
        let load = |kernel: &_| Function::load(&card.context, kernel);
        launches.iter().try_for_each(|launch| card.kernels.get(&launch.kernel, load).map(drop))
    }

    fn prepare_rows(&mut self, source: &Arc<dyn Source>, runs: &[Range<u64>]) {
        let Some(file) = self.file_of(source) else { return };
        runs.iter().for_each(|run| self.unsteady |= file.prepare(run, &self.card.context, self.card.cards));
    }

    fn pin_rows(&mut self, source: &Arc<dyn Source>, runs: &[Range<u64>]) {
        let Some(file) = self.file_of(source) else { return };
        runs.iter().for_each(|run| self.unsteady |= file.pin(run, &self.card.context));
    }

    fn prepare_uploads(&mut self, source: &Arc<dyn Source>, at_once: u64) -> Result<()> {
        let most = self.file_of(source).map_or(usize::MAX, |_| self.card.staging.piece_bytes);
        self.card.staging.reserve(most.min(at_once as usize)).map(drop)
    }

    fn prepare_landings(&mut self, count: u64, bytes: u64) -> Result<()> {
        self.card.landings.stock(count as usize, bytes as usize)
    }

    fn finish(&mut self, lane: usize) -> Result<Bytes> {
        let Lane { stream, landing } = &mut self.card.lanes[lane];
        stream.wait().map(|()| landing.take().map(Bytes::from_owner).unwrap_or_default())
    }

    fn mark(&mut self, lane: usize) -> Result<()> {
        let card = &mut *self.card;
        let event = Event::new(&card.context)?;
        card.lanes[lane].stream.record(&event).map(|()| self.marks.push(event))
    }

    fn take_marks(&mut self) -> Result<Vec<Seconds>> {
        self.card.lanes.iter().try_for_each(|lane| lane.stream.wait())?;
        let marks = std::mem::take(&mut self.marks);
        marks.iter().map(|mark| mark.since(&marks[0])).collect()
    }

    fn take_unsteadiness(&mut self) -> bool {
        std::mem::take(&mut self.unsteady)
    }
}
