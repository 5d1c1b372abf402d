//! A card's buffers by role. Each grows to the most that is asked of it, and together they never pass the cap.

use std::collections::HashMap;
use std::fmt::Display;

use super::gpu::Gpu;
use crate::error::{Error, Result};
use crate::units::Bytes;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    ResidentRows,
    Memo,
    /// The sums that go with the memo.
    KeptSums,
    FreshSums,
    Broadcast(usize),
    /// Of a lane.
    Chunk(usize),
    Outputs(usize),
    /// Of a lane's batch, or common to all.
    Part {
        lane: Option<usize>,
        index: usize,
    },
}

pub struct Storage {
    cap: Bytes,
    /// Address and size.
    buffers: HashMap<Role, (u64, u64)>,
    peak: Bytes,
    was_refused: bool,
}

impl Storage {
    pub fn new(cap: Bytes) -> Self {
        Self { cap, buffers: HashMap::new(), peak: Bytes(0), was_refused: false }
    }

    pub fn size(&self, role: Role) -> u64 {
        self.buffers.get(&role).map_or(0, |(_, size)| *size)
    }

    /// Null for a buffer that was never needed.
    pub fn address(&self, role: Role) -> u64 {
        self.buffers.get(&role).map_or(0, |(address, _)| *address)
    }

    /// The address of at least `bytes` for this role. A buffer that has to grow loses its contents.
    pub fn reserve(&mut self, gpu: &mut impl Gpu, role: Role, bytes: u64) -> Result<u64> {
        self.reserve_as(gpu, role, &format_args!("{role:?}"), bytes)
    }

    /// Errors will call it `name`.
    pub fn reserve_as(&mut self, gpu: &mut impl Gpu, role: Role, name: &dyn Display, bytes: u64) -> Result<u64> {
        if bytes > self.size(role) {
            self.free(gpu, role);
            let total = Bytes(bytes + self.buffers.values().map(|(_, size)| size).sum::<u64>());
            if total > self.cap {
                return Err(Error::out_of_memory(format!("the buffers need {total}, and the cap is {}", self.cap)));
            }
            let address = gpu.allocate(&name.to_string(), bytes).inspect_err(|_| self.was_refused = true)?;
            self.buffers.insert(role, (address, bytes));
            self.peak = self.peak.max(total);
        }
        Ok(self.address(role))
    }

    /// Whether the card has refused a buffer since the last call.
    pub fn take_refusal(&mut self) -> bool {
        std::mem::take(&mut self.was_refused)
    }

    pub fn free(&mut self, gpu: &mut impl Gpu, role: Role) {
        self.buffers.remove(&role).into_iter().for_each(|(address, _)| gpu.free(address));
    }

    pub fn free_all(&mut self, gpu: &mut impl Gpu) {
        self.buffers.drain().for_each(|(_, (address, _))| gpu.free(address));
    }

    pub fn peak(&self) -> Bytes {
        self.peak
    }
}
