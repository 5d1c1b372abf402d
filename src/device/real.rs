//! A real card or a partition of one: a stream a lane, with pinned memory to copy through.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::cuda::{Context, DeviceMemory, Event, Function, PinnedMapping, PinnedMemory, Stream};
use super::gpu::{COPIED_A_TASK, Gpu, landed_parts};
use super::kernels::Loaded;
use crate::data::Source;
use crate::error::Result;
use crate::launch::Launch;
use crate::plan::OUTPUT_LANES;
use crate::units::{MIB, Seconds};

/// The file is pinned in windows of this size, so that a new split pins only what it adds.
const WINDOW_BYTES: u64 = 128 * MIB;

pub struct RealGpu {
    // Dropping a stream waits for it, so the lanes go before any memory that their work uses.
    lanes: Vec<Lane>,
    allocations: Vec<DeviceMemory>,
    kernels: Loaded<Function>,
    /// Parts of the streamed file's own pages, which the card reads with no copy on the host. Empty where that failed.
    windows: HashMap<u64, Option<PinnedMapping>>,
    /// Whose windows those are: the first source that was streamed.
    pinned: Option<Arc<dyn Source>>,
    may_pin_file: bool,
    unsteady: bool,
    marks: Vec<Event>,
    context: Context,
}

struct Lane {
    stream: Stream,
    staging: PinnedMemory,
    /// How much of `staging` copies may still be reading.
    staged: usize,
    landing: PinnedMemory,
    landed: usize,
}

impl RealGpu {
    pub fn new(context: Context, may_pin_file: bool) -> Result<Self> {
        let lane = |_| {
            let [staging, landing] = [PinnedMemory::new(&context, 0)?, PinnedMemory::new(&context, 0)?];
            Ok(Lane { stream: Stream::new(&context)?, staging, staged: 0, landing, landed: 0 })
        };
        Ok(Self {
            lanes: (0..OUTPUT_LANES).map(lane).collect::<Result<_>>()?,
            allocations: Vec::new(),
            kernels: Loaded::default(),
            windows: HashMap::new(),
            pinned: None,
            may_pin_file,
            unsteady: false,
            marks: Vec::new(),
            context,
        })
    }

    fn upload_staged(
        &mut self,
        lane: usize,
        address: u64,
        len: usize,
        fill: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<()> {
        self.prepare(lane, &[], len as u64, 0)?;
        let lane = &mut self.lanes[lane];
        if lane.staged + len > lane.staging.len() {
            lane.stream.wait()?;
            lane.staged = 0;
        }
        let part = &mut lane.staging[lane.staged..][..len];
        fill(part)?;
        lane.staged += len;
        // SAFETY: this part is written again, or freed, only after the stream has been waited for.
        unsafe { lane.stream.start_write(address, part) }
    }

    /// Whether every window that these bytes of the source touch is pinned, or could be.
    fn pin(&mut self, source: &Arc<dyn Source>, bytes: &Range<u64>) -> bool {
        if !Arc::ptr_eq(self.pinned.get_or_insert_with(|| source.clone()), source) {
            return false;
        }
        (bytes.start / WINDOW_BYTES..bytes.end.div_ceil(WINDOW_BYTES)).all(|window| {
            let pinned = self.windows.entry(window).or_insert_with(|| {
                self.unsteady = true;
                let pages =
                    source.map(window * WINDOW_BYTES..source.shape().bytes().min((window + 1) * WINDOW_BYTES))?;
                PinnedMapping::new(&self.context, pages).ok()
            });
            pinned.is_some()
        })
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

    fn upload(&mut self, lane: usize, address: u64, bytes: &[u8]) -> Result<()> {
        self.upload_staged(lane, address, bytes.len(), |staging| {
            let parts = staging.par_chunks_mut(COPIED_A_TASK).zip(bytes.par_chunks(COPIED_A_TASK));
            parts.for_each(|(to, from)| to.copy_from_slice(from));
            Ok(())
        })
    }

    fn upload_rows(
        &mut self,
        lane: usize,
        address: u64,
        source: &Arc<dyn Source>,
        rows: Range<u64>,
        again: bool,
    ) -> Result<()> {
        let row_bytes = source.shape().row_bytes();
        let bytes = rows.start * row_bytes..rows.end * row_bytes;
        if !(again && self.may_pin_file && self.pin(source, &bytes)) {
            let len = source.shape().bytes_of(&rows);
            return self.upload_staged(lane, address, len, |staging| source.read_in_parallel(rows, staging));
        }
        for window in bytes.start / WINDOW_BYTES..bytes.end.div_ceil(WINDOW_BYTES) {
            let base = window * WINDOW_BYTES;
            let part = bytes.start.max(base)..bytes.end.min(base + WINDOW_BYTES);
            if let Some(Some(pages)) = self.windows.get(&window) {
                let from = &pages[(part.start - base) as usize..(part.end - base) as usize];
                // SAFETY: the windows are read-only, and outlive the lanes.
                unsafe { self.lanes[lane].stream.start_write(address + part.start - bytes.start, from) }?;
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
        let landed = landed_parts(parts).last().map_or(0, |last| last.end);
        self.prepare(lane, &[], 0, landed as u64)?;
        let lane = &mut self.lanes[lane];
        lane.landed = landed;
        for (part, place) in parts.iter().zip(landed_parts(parts)).filter(|(part, _)| !part.is_empty()) {
            // SAFETY: only `finish` reads the landing, after it has waited.
            unsafe { lane.stream.start_read(part.start, &mut lane.landing[place]) }?;
        }
        Ok(())
    }

    fn prepare(&mut self, lane: usize, launches: &[Launch], staged: u64, landed: u64) -> Result<()> {
        for launch in launches {
            self.kernels.get(&launch.kernel, |kernel| Function::load(&self.context, kernel))?;
        }
        let lane = &mut self.lanes[lane];
        for (memory, bytes) in [(&mut lane.staging, staged), (&mut lane.landing, landed)] {
            if bytes as usize > memory.len() {
                lane.stream.wait()?;
                *memory = PinnedMemory::new(&self.context, bytes as usize)?;
                self.unsteady = true;
            }
        }
        Ok(())
    }

    fn finish(&mut self, lane: usize) -> Result<&[u8]> {
        let lane = &mut self.lanes[lane];
        lane.stream.wait()?;
        lane.staged = 0;
        Ok(&lane.landing[..lane.landed])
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
