//! A card's buffers by name and place. Each grows to the most that is asked of it, and together they never pass the cap.

use std::collections::HashMap;
use std::sync::Arc;

use super::gpu::Gpu;
use crate::error::{Error, Result};
use crate::units::Bytes;

/// A buffer may have a copy in each.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Place {
    Resident,
    Common,
    Lane(usize),
}

pub struct Storage {
    cap: Bytes,
    /// Address and size.
    buffers: HashMap<(Arc<str>, Place), (u64, u64)>,
    peak: Bytes,
    was_refused: bool,
}

impl Storage {
    pub fn new(cap: Bytes) -> Self {
        Self { cap, buffers: HashMap::new(), peak: Bytes(0), was_refused: false }
    }

    pub fn size(&self, name: &Arc<str>, place: Place) -> u64 {
        self.buffers.get(&(name.clone(), place)).map_or(0, |(_, size)| *size)
    }

    /// Null for a buffer that was never needed.
    pub fn address(&self, name: &Arc<str>, place: Place) -> u64 {
        self.buffers.get(&(name.clone(), place)).map_or(0, |(address, _)| *address)
    }

    /// Two resident buffers change names.
    pub fn swap(&mut self, one: &Arc<str>, other: &Arc<str>) {
        let keys = [one, other].map(|name| (name.clone(), Place::Resident));
        if let [Some(one), Some(other)] = self.buffers.get_disjoint_mut(keys.each_ref()) {
            std::mem::swap(one, other);
        }
    }

    /// The address of at least `bytes`. A buffer that has to grow loses its contents.
    pub fn reserve(&mut self, gpu: &mut impl Gpu, name: &Arc<str>, place: Place, bytes: u64) -> Result<u64> {
        if bytes > self.size(name, place) {
            self.free(gpu, name, place);
            let total = Bytes(bytes + self.buffers.values().map(|(_, size)| size).sum::<u64>());
            if total > self.cap {
                return Err(Error::out_of_memory(format!("the buffers need {total}, and the cap is {}", self.cap)));
            }
            let address = gpu.allocate(name, bytes).inspect_err(|_| self.was_refused = true)?;
            self.buffers.insert((name.clone(), place), (address, bytes));
            self.peak = self.peak.max(total);
        }
        Ok(self.address(name, place))
    }

    /// Whether the card has refused a buffer since the last call.
    pub fn take_refusal(&mut self) -> bool {
        std::mem::take(&mut self.was_refused)
    }

    pub fn free(&mut self, gpu: &mut impl Gpu, name: &Arc<str>, place: Place) {
        self.buffers.remove(&(name.clone(), place)).into_iter().for_each(|(address, _)| gpu.free(address));
    }

    pub fn free_all(&mut self, gpu: &mut impl Gpu) {
        self.buffers.drain().for_each(|(_, (address, _))| gpu.free(address));
    }

    pub fn peak(&self) -> Bytes {
        self.peak
    }
}
