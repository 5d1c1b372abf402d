//! A test double: an emulated card that fails, hangs or lacks memory.

use std::collections::HashMap;
use std::ops::Range;
use std::time::Duration;

use super::EmulatedGpu;
use super::gpu::{Gpu, RowCopy};
use crate::error::{Error, Result};
use crate::launch::Launch;
use crate::units::Seconds;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Call {
    Allocate,
    Free,
    Copy,
    Launch,
    ReadBack,
    Wait,
}

#[derive(Debug, Clone, Copy)]
pub enum Flaw {
    /// This call fails once it has been made so often. As after a CUDA fault, so does everything afterwards.
    Fails(Call, u32),
    /// Likewise it takes this long, once, and then works.
    Stalls(Call, u32, Duration),
    /// Only so many bytes can be had.
    Has(u64),
}

pub struct Faulty<const IS_EMULATED: bool = true> {
    gpu: EmulatedGpu,
    flaw: Flaw,
    calls: u32,
    is_dead: bool,
    allocated: HashMap<u64, u64>,
}

impl Faulty {
    pub fn new(flaw: Flaw) -> Self {
        Self::with(flaw)
    }
}

impl Faulty<false> {
    /// Its buffers are sized as a real card's are.
    pub fn passing_for_real(flaw: Flaw) -> Self {
        Self::with(flaw)
    }
}

impl<const IS_EMULATED: bool> Faulty<IS_EMULATED> {
    fn with(flaw: Flaw) -> Self {
        Self { gpu: EmulatedGpu::default(), flaw, calls: 0, is_dead: false, allocated: HashMap::new() }
    }

    fn call(&mut self, call: Call) -> Result<&mut EmulatedGpu> {
        match self.flaw {
            Flaw::Fails(flawed, after) if flawed == call => self.is_dead |= self.calls == after,
            Flaw::Stalls(flawed, after, time) if flawed == call => {
                std::thread::sleep(time * u32::from(self.calls == after));
            }
            _ => return self.alive(),
        }
        self.calls += 1;
        self.alive()
    }

    fn alive(&mut self) -> Result<&mut EmulatedGpu> {
        if self.is_dead { Err(Error::device("the card fell off the bus")) } else { Ok(&mut self.gpu) }
    }
}

impl<const IS_EMULATED: bool> Gpu for Faulty<IS_EMULATED> {
    const IS_EMULATED: bool = IS_EMULATED;

    fn allocate(&mut self, name: &str, bytes: u64) -> Result<u64> {
        if matches!(self.flaw, Flaw::Has(room) if self.allocated.values().sum::<u64>() + bytes > room) {
            return Err(Error::out_of_memory("out of memory"));
        }
        self.call(Call::Allocate)?.allocate(name, bytes).inspect(|address| _ = self.allocated.insert(*address, bytes))
    }

    fn free(&mut self, address: u64) {
        _ = self.call(Call::Free);
        self.allocated.remove(&address);
        self.gpu.free(address);
    }

    fn zero(&mut self, lane: usize, address: u64, bytes: u64) -> Result<()> {
        self.alive()?.zero(lane, address, bytes)
    }

    fn copy(&mut self, lane: usize, to: u64, from: u64, bytes: u64) -> Result<()> {
        self.alive()?.copy(lane, to, from, bytes)
    }

    fn upload(&mut self, lane: usize, address: u64, bytes: &[u8]) -> Result<()> {
        self.call(Call::Copy)?.upload(lane, address, bytes)
    }

    fn upload_rows(&mut self, lane: usize, address: u64, copy: RowCopy) -> Result<()> {
        self.call(Call::Copy)?.upload_rows(lane, address, copy)
    }

    fn launch(&mut self, lane: usize, launch: &Launch, addresses: &[u64]) -> Result<()> {
        self.call(Call::Launch)?.launch(lane, launch, addresses)
    }

    fn download(&mut self, lane: usize, parts: &[Range<u64>]) -> Result<()> {
        self.call(Call::ReadBack)?.download(lane, parts)
    }

    fn finish(&mut self, lane: usize) -> Result<bytes::Bytes> {
        self.call(Call::Wait)?.finish(lane)
    }

    fn mark(&mut self, lane: usize) -> Result<()> {
        self.gpu.mark(lane)
    }

    fn take_marks(&mut self) -> Result<Vec<Seconds>> {
        self.gpu.take_marks()
    }

    fn take_unsteadiness(&mut self) -> bool {
        false
    }
}
