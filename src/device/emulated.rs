//! A card whose kernels the interpreter executes. Everything happens at once, whatever the lane.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;

use super::gpu::{Gpu, RowCopy, landed_parts};
use super::kernels::Loaded;
use crate::data::{AlignedBytes, Room};
use crate::device::chunks::OUTPUT_LANES;
use crate::error::Result;
use crate::interp::{Executable, Memory};
use crate::launch::Launch;
use crate::units::Seconds;

#[derive(Default)]
pub struct EmulatedGpu {
    memory: Memory,
    kernels: Loaded<Executable>,
    downloads: [AlignedBytes; OUTPUT_LANES],
    marks: Vec<Instant>,
}

impl Gpu for EmulatedGpu {
    const IS_EMULATED: bool = true;

    fn keep_within(&mut self, room: &Arc<Room>) {
        self.memory.room = room.clone();
    }

    fn allocate(&mut self, name: &str, bytes: u64) -> Result<u64> {
        // A real card's fresh memory is not zero either.
        self.memory.alloc_with(name, bytes, |fresh| {
            fresh.fill(0xa5);
            Ok(())
        })
    }

    fn free(&mut self, address: u64) {
        self.memory.free(address);
    }

    fn zero(&mut self, lane: usize, address: u64, bytes: u64) -> Result<()> {
        const ZEROS: [u8; 4096] = [0; _];
        let piece = |start: u64| &ZEROS[..ZEROS.len().min((bytes - start) as usize)];
        (0..bytes).step_by(ZEROS.len()).try_for_each(|start| self.upload(lane, address + start, piece(start)))
    }

    fn copy(&mut self, lane: usize, to: u64, from: u64, bytes: u64) -> Result<()> {
        let mut piece = [0; 4096];
        (0..bytes).step_by(piece.len()).try_for_each(|start| {
            let piece = &mut piece[..4096.min(bytes - start) as usize];
            self.memory.read(from + start, piece)?;
            self.upload(lane, to + start, piece)
        })
    }

    fn upload(&mut self, _: usize, address: u64, bytes: &[u8]) -> Result<()> {
        self.memory.write(address, bytes)
    }

    fn upload_rows(&mut self, lane: usize, address: u64, RowCopy { source, rows, watch, .. }: RowCopy) -> Result<()> {
        watch.on_host(|| {
            let mut bytes = vec![0; source.shape().bytes_of(&rows)];
            source.read(rows, &mut bytes)?;
            self.upload(lane, address, &bytes)
        })
    }

    fn launch(&mut self, _: usize, launch: &Launch, addresses: &[u64]) -> Result<()> {
        let ran = self.kernels.get(&launch.kernel, Executable::new)?.run(launch, addresses, &mut self.memory);
        ran.map_err(|error| launch.kernel.faulted(error))
    }

    fn download(&mut self, lane: usize, parts: &[Range<u64>]) -> Result<()> {
        let landing = self.downloads[lane].resized(landed_parts(parts).last().map_or(0, |last| last.end));
        let mut places = parts.iter().zip(landed_parts(parts)).filter(|(part, _)| !part.is_empty());
        places.try_for_each(|(part, place)| self.memory.read(part.start, &mut landing[place]))
    }

    fn finish(&mut self, lane: usize) -> Result<Bytes> {
        Ok(std::mem::take(&mut self.downloads[lane]).into())
    }

    fn mark(&mut self, _: usize) -> Result<()> {
        self.marks.push(Instant::now());
        Ok(())
    }

    fn take_marks(&mut self) -> Result<Vec<Seconds>> {
        let marks = std::mem::take(&mut self.marks);
        Ok(marks.iter().map(|mark| Seconds((*mark - marks[0]).as_secs_f64())).collect())
    }

    fn take_unsteadiness(&mut self) -> bool {
        false
    }
}
