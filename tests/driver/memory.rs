//! Memory on the cards, copies, and pinned host memory.

use std::ops::Range;
use std::slice;

use cudarc::driver::sys::CUDA_MEMCPY2D;
use cudarc::driver::sys::CUmemorytype::CU_MEMORYTYPE_HOST;
use cudarc::driver::sys::CUresult::*;

use crate::cupti;
use crate::description::MIB;
use crate::driver::{Driver, Handle};
use crate::refusal::{Refusal, Result, misuse, require};

/// Fresh memory holds rubbish up to here. The rest takes no room on the host until it is written.
const RUBBISH_BYTES: u64 = 4 * MIB;
/// How CUPTI describes every copy in, and every copy out. They take no time.
const PINNED_TO_DEVICE: [u8; 3] = [1, 2, 3];
const DEVICE_TO_PAGEABLE: [u8; 3] = [2, 3, 1];
const LONGEST_PITCH: usize = i32::MAX as usize;
const BUFFER: &str = "a buffer";

impl Driver {
    pub fn allocate(&mut self, bytes: u64) -> Result<u64> {
        let (_, card) = self.enter()?;
        require(bytes > 0, CUDA_ERROR_INVALID_VALUE, "a buffer cannot be empty")?;
        if bytes > card.free_bytes() {
            return Err(CUDA_ERROR_OUT_OF_MEMORY.into());
        }
        let address = card.memory.allocate(BUFFER, bytes).map_err(invalid)?;
        card.buffers.insert(address, bytes);
        card.memory.write(address, &vec![0xa5; bytes.min(RUBBISH_BYTES) as usize]).map_err(invalid)?;
        Ok(address)
    }

    pub fn free(&mut self, address: u64) -> Result {
        let (_, card) = self.enter()?;
        card.buffers.remove(&address).ok_or_else(|| invalid("this card has no such buffer".into()))?;
        card.memory.free(address);
        Ok(())
    }

    pub fn write(&mut self, stream: Handle, address: u64, bytes: &[u8]) -> Result {
        let card = self.enter_stream(stream)?.1;
        cupti::copy_ran(PINNED_TO_DEVICE, bytes.len(), [card.clock; 2]);
        card.memory.write(address, bytes).map_err(invalid)
    }

    /// # Safety
    /// The host's side of the copy must be valid.
    pub unsafe fn copy_strided(&mut self, stream: Handle, copy: &CUDA_MEMCPY2D) -> Result {
        let &CUDA_MEMCPY2D { srcPitch: from_pitch, dstPitch: to_pitch, WidthInBytes: width, .. } = copy;
        let fits = |pitch: usize| (width..=LONGEST_PITCH).contains(&pitch);
        require(fits(from_pitch) && fits(to_pitch), CUDA_ERROR_INVALID_VALUE, "a pitch is too short or too long")?;
        let offsets = [copy.srcXInBytes, copy.srcY, copy.dstXInBytes, copy.dstY];
        require(offsets == [0; 4], CUDA_ERROR_NOT_SUPPORTED, "the stand-in takes no offsets")?;
        (0..copy.Height).map(|run| (run * from_pitch, run * to_pitch)).try_for_each(|(from, to)| {
            if copy.srcMemoryType == CU_MEMORYTYPE_HOST {
                // SAFETY: the caller vouches for it.
                let bytes = unsafe { slice::from_raw_parts(copy.srcHost.cast::<u8>().add(from), width) };
                return self.write(stream, copy.dstDevice + to as u64, bytes);
            }
            // SAFETY: likewise.
            let bytes = unsafe { slice::from_raw_parts_mut(copy.dstHost.cast::<u8>().add(to), width) };
            self.read(stream, copy.srcDevice + from as u64, bytes)
        })
    }

    pub fn read(&mut self, stream: Handle, address: u64, bytes: &mut [u8]) -> Result {
        let card = self.enter_stream(stream)?.1;
        cupti::copy_ran(DEVICE_TO_PAGEABLE, bytes.len(), [card.clock; 2]);
        card.memory.read(address, bytes).map_err(invalid)
    }

    /// Its start and its size.
    pub fn allocation_at(&mut self, address: u64) -> Result<Option<(u64, u64)>> {
        let before = self.enter()?.1.buffers.range(..=address).next_back();
        Ok(before.map(|(start, size)| (*start, *size)).filter(|(start, size)| address - start < *size))
    }

    pub fn copy(&mut self, stream: Handle, to: u64, from: u64, len: usize) -> Result {
        let (memory, mut bytes) = (&mut self.enter_stream(stream)?.1.memory, vec![0; len]);
        memory.read(from, &mut bytes).and_then(|()| memory.write(to, &bytes)).map_err(invalid)
    }

    pub fn fill(&mut self, stream: Handle, address: u64, byte: u8, len: usize) -> Result {
        let (_, card) = self.enter_stream(stream)?;
        if byte == 0 && card.buffers.get(&address) == Some(&(len as u64)) {
            // Fresh zeros at the same address, so that calibration's GiB is never touched.
            card.memory.free(address);
            return card.memory.allocate(BUFFER, len as u64).map(drop).map_err(invalid);
        }
        card.memory.write(address, &vec![byte; len]).map_err(invalid)
    }

    pub fn pin(&mut self, pages: Range<usize>) -> Result {
        let card = self.enter()?.1.index;
        require(!pages.is_empty(), CUDA_ERROR_INVALID_VALUE, "there is nothing to pin")?;
        let is_apart = self.pinned.iter().all(|(other, _)| other.end <= pages.start || pages.end <= other.start);
        require(is_apart, CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, "some of these addresses are pinned already")?;
        self.pinned.push((pages, card));
        Ok(())
    }

    pub fn unpin(&mut self, start: usize) -> Result {
        self.enter()?;
        let place = self.pinned.iter().position(|(pages, _)| pages.start == start);
        self.pinned.remove(place.ok_or_else(|| misuse(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, "this is not pinned"))?);
        Ok(())
    }

    /// A real driver would go on copying from the old pages, whatever is mapped at their address next.
    pub fn check_pinned_memory(&self) -> Result {
        // SAFETY: `sysconf` has no conditions.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        // SAFETY: this changes nothing, and fails for an address that is not mapped.
        let is_mapped = |start: usize| unsafe { libc::msync((start - start % page) as _, 1, libc::MS_ASYNC) } == 0;
        let all_are = self.pinned.iter().all(|(pages, _)| is_mapped(pages.start));
        require(all_are, CUDA_ERROR_INVALID_VALUE, "memory was unmapped while it was pinned")
    }
}

fn invalid(why: String) -> Refusal {
    misuse(CUDA_ERROR_INVALID_VALUE, why)
}
