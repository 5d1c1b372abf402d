//! A warp's registers: a row of 32 words for each, or two rows for one of 64 bits.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::lanes::{LANES, Lane, Lanes, Mask, Word, each_lane, holds, mask_where, vectorised};
use crate::ptx::Reg;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Row(Lanes<u32>);

/// Where a register, a constant or an intermediate value lies.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Slot {
    row: u32,
    pub wide: bool,
}

/// The local address of the current function's variables.
pub const FRAME: Slot = Slot { row: 0, wide: true };
/// The value that each lane publishes to the others in a shuffle, a vote or a match.
pub const OFFERED: Slot = Slot { row: 2, wide: true };

/// Hands out slots.
pub struct SlotAllocator {
    rows: u32,
}

impl SlotAllocator {
    pub fn new() -> Self {
        Self { rows: OFFERED.row + 2 }
    }

    pub fn add(&mut self, wide: bool) -> Slot {
        let slot = Slot { row: self.rows, wide };
        self.rows += 1 + u32::from(wide);
        slot
    }
}

impl Slot {
    /// The same place, used for values of another width. Only a wide slot has room for both.
    pub fn holding<T: Lane>(self) -> Self {
        Self { wide: T::Word::WIDE, ..self }
    }
}

#[derive(Clone)]
pub struct Registers {
    rows: Vec<Row>,
    /// The slot of each of the program's registers.
    slots: Arc<[Slot]>,
    pub(super) arch: pulp::Arch,
    /// The lanes that take part in the shuffle or vote in progress.
    pub(super) present: Mask,
    /// How many instructions the warp has executed, which stands in for time.
    pub(super) clock: u64,
}

impl Registers {
    pub(super) fn new(layout: &SlotAllocator, slots: Arc<[Slot]>) -> Self {
        Self { rows: bytemuck::zeroed_vec(layout.rows as usize), slots, arch: pulp::Arch::new(), present: 0, clock: 0 }
    }

    /// Each lane's bits. A predicate is 0 or 1. The bits above a 16-bit register's own are undefined.
    pub fn get(&self, register: Reg) -> Lanes<u64> {
        self.bits(self.slots[register.index()])
    }

    pub fn set(&mut self, register: Reg, values: &Lanes<u64>) {
        self.set_bits(self.slots[register.index()], values, Mask::MAX);
    }

    pub(super) fn bits(&self, slot: Slot) -> Lanes<u64> {
        if slot.wide { *self.row(slot) } else { self.row::<u32>(slot).map(u64::from) }
    }

    pub(super) fn set_bits(&mut self, slot: Slot, values: &Lanes<u64>, lanes: Mask) {
        if slot.wide {
            self.write(slot, values, lanes);
        } else {
            self.write(slot, &each_lane(|lane| values[lane] as u32), lanes);
        }
    }

    /// The lanes in which a predicate holds.
    #[inline(always)]
    pub(super) fn mask(&self, slot: Slot) -> Mask {
        let row = self.row::<u32>(slot);
        vectorised(
            self.arch,
            #[inline(always)]
            || mask_where(|lane| row[lane] != 0),
        )
    }

    #[inline(always)]
    pub(super) fn row<W: Word>(&self, slot: Slot) -> &Lanes<W> {
        bytemuck::from_bytes(bytemuck::cast_slice(&self.rows[rows_of::<W>(slot)]))
    }

    #[inline(always)]
    pub(super) fn write<W: Word>(&mut self, slot: Slot, values: &Lanes<W>, lanes: Mask) {
        let row: &mut Lanes<W> = bytemuck::from_bytes_mut(bytemuck::cast_slice_mut(&mut self.rows[rows_of::<W>(slot)]));
        if lanes == Mask::MAX {
            *row = *values;
        } else {
            for lane in 0..LANES {
                row[lane] = if holds(lanes, lane) { values[lane] } else { row[lane] };
            }
        }
    }
}

#[inline(always)]
fn rows_of<W: Word>(slot: Slot) -> std::ops::Range<usize> {
    slot.row as usize..slot.row as usize + size_of::<W>() / 4
}
