//! One chunk on one lane: placed, filled, launched, copied out and collected.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use rayon::prelude::*;

use super::queue::Queue;
use super::{Pipeline, Task, input};
use crate::device::chunks::{lane_room, own_bytes};
use crate::device::gpu::{Gpu, RowCopy, landed_parts};
use crate::device::pieces::{self, Piece};
use crate::device::spans::Activity;
use crate::device::storage::Place;
use crate::error::{Error, Result};
use crate::launch::Launch;
use crate::workload::{Chunk, HEAP_UNIT, Initial, Lifetime, Meeting, PassBuffer, Retry};

/// The rows whose outputs one core collects at a time.
const COLLECTED_ROWS: u64 = 1 << 14;

/// A chunk that a lane is working on.
pub struct Flight {
    pub lane: usize,
    pub piece: Piece,
    pub chunk: Arc<Chunk>,
    pub addresses: Vec<u64>,
    pub downloads: Vec<Download>,
}

pub struct Download {
    buffer: usize,
    first_row: u64,
    /// By their addresses.
    pub bytes: Range<u64>,
}

/// How much larger than the first claimed chunk's a lane's buffers are made, where there is room.
pub fn with_slack(bytes: u64) -> u64 {
    bytes + bytes / 16
}

impl Flight {
    /// What can be asked for before the launches have run.
    pub(super) fn wanted_downloads(&self, Task { pass, .. }: &Task) -> Vec<Download> {
        let (Chunk { rows, buffers, .. }, [before, after]) = (&*self.chunk, pass.outline.halo);
        // Of rows that stay on the card, the host needs only what their neighbours see as a halo.
        let top = rows.start..if rows.start > 0 { rows.end.min(rows.start + after) } else { rows.start };
        let is_last = rows.end == pass.outline.shape.rows;
        let bottom = if is_last { rows.end } else { rows.end.saturating_sub(before).max(top.end) }..rows.end;
        let mut downloads = Vec::new();
        for (index, (buffer, address)) in buffers.iter().zip(&self.addresses).enumerate() {
            let mut add = |first_row, Range { start, end }| {
                downloads.push(Download { buffer: index, first_row, bytes: address + start..address + end });
            };
            match &buffer.meeting {
                _ if buffer.is_common() => {}
                Meeting::Heap => add(0, 0..HEAP_UNIT),
                Meeting::Carry(carried) if self.piece.position.is_some() => {
                    let edges = [&top, &bottom].into_iter().filter(|_| buffers.input_of(carried).is_some());
                    edges
                        .filter(|rows| !rows.is_empty())
                        .for_each(|rows| add(rows.start, self.chunk.bytes_of(buffer, rows)));
                }
                Meeting::Collect | Meeting::Carry(_) => add(rows.start, self.chunk.bytes_of(buffer, rows)),
                Meeting::None | Meeting::Add => {}
            }
        }
        downloads
    }

    /// Which of a split buffer's rows the card lacks, or has only as they were before the last step.
    fn missing_rows(&self, buffer: &PassBuffer) -> [Range<u64>; 2] {
        let (Chunk { rows, window, .. }, Piece { loaded, .. }) = (&*self.chunk, self.piece.clone());
        match buffer.initial {
            _ if loaded == 0 => [window.clone(), 0..0],
            Initial::Carried(_) => [window.start..rows.start, rows.start + loaded..window.end],
            _ if self.piece.is_loaded() => [0..0, 0..0],
            _ => [0..0, rows.start + loaded..window.end],
        }
    }
}

impl<G: Gpu> Pipeline<G> {
    /// The length of a piece that streams.
    pub(super) fn streamed_rows(&self, Task { order, pass, .. }: &Task) -> u64 {
        (self.layout.chunk_rows * pass.outline.one_in).min(order.most_rows)
    }

    /// The next chunk, with its buffers placed on this idle lane.
    pub(super) fn take(&mut self, lane: usize, queue: &mut Queue, task: &Task) -> Result<Option<Flight>> {
        let Task { order, pass, .. } = task;
        let (piece, chunk) = if pass.outline.keeps_rows() {
            let Some(piece) = queue.next_piece(lane, self.streamed_rows(task)) else { return Ok(None) };
            self.chunk_of(&piece, task).map(|chunk| (piece, chunk))?
        } else {
            let claimed = order.watch.on_host(|| queue.claim(pass, order.most_rows, self.layout.card_memory))?;
            let Some(chunk) = claimed else { return Ok(None) };
            (Piece::streamed(chunk.rows.clone()), Arc::new(chunk))
        };
        self.reserve_lane(lane, &piece, &chunk, task)?;
        for (buffer, place) in task.common_buffers(&chunk) {
            self.storage.reserve(&mut self.gpu, &buffer.name, place, chunk.bytes(buffer))?;
        }
        Ok(Some(self.flight(lane, piece, chunk)))
    }

    /// With the buffers where they are now.
    pub(super) fn flight(&self, lane: usize, piece: Piece, chunk: Arc<Chunk>) -> Flight {
        Flight { lane, addresses: self.addresses(lane, &piece, &chunk), piece, chunk, downloads: Vec::new() }
    }

    /// Buffers keep their size from chunk to chunk, since one that had to grow would wait for the kernels of every
    /// partition. An emulated card's fit a claimed chunk exactly, so that it can name a stray access.
    fn reserve_lane(&mut self, lane: usize, piece: &Piece, chunk: &Chunk, Task { pass, .. }: &Task) -> Result<()> {
        let place = Place::Lane(lane);
        let is_own = |buffer: &&PassBuffer| place_of(buffer, lane, piece) == Some(place) && !self.lies_here(buffer);
        let own = Vec::from_iter(chunk.buffers.iter().filter(is_own));
        let own = || own.iter();
        let (room, is_claimed) = (lane_room(chunk, self.layout.memory), !pass.outline.keeps_rows());
        if is_claimed
            && own().map(|buffer| self.storage.size(&buffer.name, place).max(chunk.bytes(buffer))).sum::<u64>() > room
        {
            own().for_each(|buffer| self.storage.free(&mut self.gpu, &buffer.name, place));
        }
        let is_fresh = own().all(|buffer| self.storage.size(&buffer.name, place) == 0);
        // The first chunk has a halo on one side only.
        let rows =
            pass.outline.halo.iter().sum::<u64>() + if is_claimed { chunk.len() } else { self.layout.chunk_rows };
        let whole = |buffer: &PassBuffer| chunk.bytes(buffer).max(buffer.bytes(rows));
        let more = |buffer: &PassBuffer| with_slack(whole(buffer)) - chunk.bytes(buffer);
        let spare = if is_fresh && !G::IS_EMULATED { room.saturating_sub(own_bytes(chunk)) } else { 0 };
        let granted = (spare as f64 / own().map(|buffer| more(buffer)).sum::<u64>().max(1) as f64).min(1.0);
        own().try_for_each(|buffer| {
            let bytes =
                if is_claimed { chunk.bytes(buffer) + (more(buffer) as f64 * granted) as u64 } else { whole(buffer) };
            self.storage.reserve(&mut self.gpu, &buffer.name, place, bytes).map(drop)
        })
    }

    pub(super) fn addresses(&self, lane: usize, piece: &Piece, chunk: &Chunk) -> Vec<u64> {
        let address = |buffer: &PassBuffer| match place_of(buffer, lane, piece) {
            Some(place @ Place::Resident) => {
                self.storage.address(&buffer.name, place)
                    + buffer.row_bytes().unwrap_or(0) * piece.position.unwrap_or(0)
            }
            place => place.map_or(0, |place| self.storage.address(&buffer.name, place)),
        };
        let in_place = |buffer| Some(input::in_place(&self.gpu, buffer)? + buffer.bytes(chunk.window.start));
        chunk.buffers.iter().map(|buffer| in_place(buffer).unwrap_or_else(|| address(buffer))).collect()
    }

    /// Gives the chunk's own buffers their first contents.
    pub(super) fn fill(&mut self, flight: &Flight, Task { order, .. }: &Task) -> Result<()> {
        let Flight { lane, piece, chunk, addresses, .. } = flight;
        // A source may order its rows by the range that is read, so a claimed chunk goes whole.
        let at_once = if piece.position.is_some() { self.layout.chunk_rows } else { u64::MAX / 2 };
        let own = || chunk.buffers.iter().zip(addresses).filter(|(buffer, _)| !buffer.is_common() && !buffer.is_memo());
        let fill = |gpu: &mut G| {
            for (buffer, &address) in own() {
                match (&buffer.initial, buffer.source()) {
                    (Initial::CopyOf(other), _) => gpu.copy(*lane, address, addresses[*other], chunk.bytes(buffer))?,
                    (_, None) => fill_plainly(gpu, *lane, address, buffer, chunk.bytes(buffer))?,
                    _ if input::in_place(gpu, buffer).is_some() => {}
                    (_, Some(source)) => {
                        for rows in pieces::at_most(&flight.missing_rows(buffer), at_once) {
                            let at = address + chunk.bytes_of(buffer, &rows).start;
                            input::load(gpu, *lane, at, RowCopy { source: &source, rows, watch: &order.watch })?;
                        }
                    }
                }
            }
            Ok(())
        };
        match piece.is_loaded() {
            true => fill(&mut self.gpu),
            false => self.tracer.around(&mut self.gpu, (Activity::CopyIn, *lane, &piece.rows), fill),
        }
    }

    pub(super) fn launch(&mut self, flight: &Flight, launches: &[Launch], task: &Task) -> Result<()> {
        if launches.is_empty() {
            return Ok(());
        }
        self.tracer.around(&mut self.gpu, (Activity::Kernels, flight.lane, &flight.piece.rows), |gpu| {
            launches.iter().try_for_each(|launch| {
                let mut launch = || gpu.launch(flight.lane, launch, &flight.addresses);
                if G::IS_EMULATED { task.order.watch.on_host(launch) } else { launch() }
            })
        })
    }

    pub(super) fn start_downloads(&mut self, flight: &mut Flight, task: &Task) -> Result<()> {
        flight.downloads = flight.wanted_downloads(task);
        if let [Download { buffer, first_row, bytes }] = &flight.downloads[..]
            && let Some(memory) = task.order.collector.destination()
            && let Some(first) = self.gpu.address_of(&*memory)
        {
            let to = first + flight.chunk.buffers[*buffer].bytes(*first_row);
            self.gpu.copy(flight.lane, to, bytes.start, bytes.end - bytes.start)?;
            (flight.downloads, self.destination) = (Vec::new(), Some(memory));
        }
        let parts = Vec::from_iter(flight.downloads.iter().map(|download| download.bytes.clone()));
        if parts.is_empty() { Ok(()) } else { self.download(flight.lane, &flight.piece.rows, &parts) }
    }

    fn download(&mut self, lane: usize, rows: &Range<u64>, parts: &[Range<u64>]) -> Result<()> {
        self.tracer.around(&mut self.gpu, (Activity::CopyOut, lane, rows), |gpu| gpu.download(lane, parts))
    }

    /// What a heap holds, by its first unit. `None` if it has overflowed.
    pub(super) fn fetch_heap(
        &mut self,
        lane: usize,
        heap: &PassBuffer,
        address: u64,
        unit: &[u8],
    ) -> Result<Option<Bytes>> {
        let Some(used) = heap.used(unit) else { return Ok(None) };
        self.download(lane, &(0..0), &[Range { start: address + used.start, end: address + used.end }])?;
        self.gpu.finish(lane).map(Some)
    }

    /// Waits for the chunk and hands on its outputs. False if its heap has overflowed.
    pub(super) fn land(&mut self, Flight { lane, chunk, downloads, .. }: &Flight, task: &Task) -> Result<bool> {
        let (landed, order, mut outputs) = (self.gpu.finish(*lane)?, task.order, Vec::new());
        let parts = Vec::from_iter(downloads.iter().map(|download| download.bytes.clone()));
        for (download, part) in downloads.iter().zip(landed_parts(&parts)) {
            let (buffer, bytes) = (&chunk.buffers[download.buffer], landed.slice(part));
            match &buffer.meeting {
                Meeting::Carry(carried) => order.watch.on_host(|| carried.write(download.first_row, &bytes))?,
                Meeting::Heap => match self.fetch_heap(*lane, buffer, download.bytes.start, &bytes)? {
                    Some(used) => outputs.push(used),
                    None => return Ok(false),
                },
                _ => outputs.push(bytes),
            }
        }
        let Range { start, end } = chunk.rows;
        let collect_block = |block: u64| {
            let rows = start + block * COLLECTED_ROWS..end.min(start + (block + 1) * COLLECTED_ROWS);
            let offset = |all: &Bytes, row: u64| all.len() / (end - start) as usize * (row - start) as usize;
            let parts =
                Vec::from_iter(outputs.iter().map(|all| all.slice(offset(all, rows.start)..offset(all, rows.end))));
            order.collector.collect(rows, &parts)
        };
        let collect = || match task.pass.outline.retry {
            _ if outputs.is_empty() => Ok(()),
            Retry::KeepRows => (0..chunk.len().div_ceil(COLLECTED_ROWS)).into_par_iter().try_for_each(collect_block),
            Retry::StartAgain => order.collector.collect(start..end, &outputs),
        };
        order.watch.on_host(collect).map(|()| true)
    }
}

/// None for a null pointer.
fn place_of(buffer: &PassBuffer, lane: usize, piece: &Piece) -> Option<Place> {
    match buffer.lifetime {
        Lifetime::Resident if piece.position.is_some() => Some(Place::Resident),
        _ if buffer.is_common() => Some(Place::Common),
        _ => (!buffer.is_memo()).then_some(Place::Lane(lane)),
    }
}

/// For first contents that are neither rows nor a copy.
pub(super) fn fill_plainly(
    gpu: &mut impl Gpu,
    lane: usize,
    address: u64,
    buffer: &PassBuffer,
    bytes: u64,
) -> Result<()> {
    match &buffer.initial {
        Initial::Zeros | Initial::Memo if bytes > 0 => gpu.zero(lane, address, bytes),
        Initial::EmptyHeap => gpu.zero(lane, address, HEAP_UNIT),
        Initial::Bytes(bytes) => gpu.upload(lane, address, bytes),
        Initial::Described(_) => Err(Error::failure(format!("{} was only described", buffer.name))),
        _ => Ok(()),
    }
}
