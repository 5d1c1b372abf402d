//! One card's state.

use std::collections::BTreeMap;

use warpplan::stand_in::Memory;

use crate::description::{Description, MIB};

/// What a context takes of the card's memory.
pub const CONTEXT_BYTES: u64 = 300 * MIB;
/// No test has more buffers on one card.
const MOST_BUFFERS: usize = 1024;

pub struct Card {
    pub description: Description,
    pub index: usize,
    /// The references to its primary context.
    pub retained: u32,
    pub memory: Memory,
    /// Sizes, by address.
    pub buffers: BTreeMap<u64, u64>,
    /// The seconds that its kernels have taken.
    pub clock: f64,
    /// Those that count towards its fault.
    pub calls: u64,
}

impl Card {
    pub fn new(index: usize, description: Description) -> Self {
        // The addresses of the cards before it are taken by empty buffers, so that no two cards share any.
        let mut memory = Memory::default();
        (0..index * MOST_BUFFERS).for_each(|_| _ = memory.allocate("another card's memory", 0));
        Self { description, index, retained: 0, memory, buffers: BTreeMap::new(), clock: 0.0, calls: 0 }
    }

    pub fn total_bytes(&self) -> u64 {
        self.description.memory_mib * MIB
    }

    pub fn free_bytes(&self) -> u64 {
        let ours = u64::from(self.retained > 0) * CONTEXT_BYTES + self.buffers.values().sum::<u64>();
        self.total_bytes() - self.description.used_mib * MIB - ours
    }

    pub fn uuid(&self) -> [u8; 16] {
        [self.index as u8; 16]
    }

    pub fn board_uuid(&self) -> [u8; 16] {
        self.description.slice_of.map_or(self.uuid(), |board| [0xb0 + board; 16])
    }

    /// When that starts and ends.
    pub fn spend(&mut self, seconds: f64) -> [f64; 2] {
        self.clock += seconds;
        [self.clock - seconds, self.clock]
    }

    /// Counts a call, and says whether the card has failed by now.
    pub fn fails(&mut self, call: &str) -> bool {
        let Some(fault) = &self.description.fault else { return false };
        self.calls += u64::from(fault.call.as_ref().is_none_or(|counted| counted == call));
        self.calls >= fault.at
    }
}
