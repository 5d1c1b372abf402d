//! The pinned memory that uploads pass through: a ring, so that cores fill one slot while the link empties another.

use crate::device::chunks::{OUTPUT_LANES, STREAM_LANES};
use crate::device::cuda::{Context, Event, PinnedMemory, Stream};
use crate::error::Result;
use crate::units::MIB;

/// The slots, and the MiB of each, for a card that has the host to itself. Smaller pieces are slower to fill.
const ALONE: (usize, usize) = (STREAM_LANES, 16);
/// For several: the slots of each, the MiB of all, which should stay in the host's cache, and the least for a slot.
const SHARED_SLOTS: usize = 2;
const SHARED_MIB: usize = 36;
const LEAST_MIB: usize = 4;

pub struct Staging {
    /// What can be cut is sent in pieces of this size.
    pub piece_bytes: usize,
    slots: Vec<Slot>,
    current: usize,
    /// How much of the current slot is taken.
    used: usize,
    context: Context,
}

struct Slot {
    memory: PinnedMemory,
    /// By lane: the end of its last copy from here.
    read: Vec<Event>,
}

impl Slot {
    fn wait(&self) -> Result<()> {
        self.read.iter().try_for_each(Event::wait)
    }
}

impl Staging {
    /// One of as many as there are `cards` or partitions to feed.
    pub fn new(context: &Context, cards: usize) -> Result<Self> {
        let (slots, mib) =
            if cards > 1 { (SHARED_SLOTS, (SHARED_MIB / SHARED_SLOTS / cards).max(LEAST_MIB)) } else { ALONE };
        let slot = |_| {
            let read = (0..OUTPUT_LANES).map(|_| Event::untimed(context)).collect::<Result<_>>()?;
            Ok(Slot { memory: PinnedMemory::new(context, 0)?, read })
        };
        let slots = (0..slots).map(slot).collect::<Result<_>>()?;
        Ok(Self { piece_bytes: mib * MIB as usize, slots, current: 0, used: 0, context: context.clone() })
    }

    /// Makes every slot hold this much. Returns whether any had to grow.
    pub fn reserve(&mut self, len: usize) -> Result<bool> {
        let grows = self.slots.iter().any(|slot| slot.memory.len() < len);
        for slot in self.slots.iter_mut().filter(|slot| slot.memory.len() < len) {
            slot.wait()?;
            slot.memory = PinnedMemory::new(&self.context, len)?;
        }
        Ok(grows)
    }

    /// Lets go of slots that have grown beyond a piece. No copy may be under way.
    pub fn shrink(&mut self) -> Result<()> {
        let mut large = self.slots.iter_mut().filter(|slot| slot.memory.len() > self.piece_bytes);
        large.try_for_each(|slot| PinnedMemory::new(&self.context, 0).map(|empty| slot.memory = empty))
    }

    /// Has `fill` write `len` bytes, which must have been reserved, and queues their copy on the lane's stream.
    pub fn send(
        &mut self,
        (lane, stream): (usize, &Stream),
        address: u64,
        len: usize,
        fill: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<()> {
        if self.used + len > self.slots[self.current].memory.len().min(self.piece_bytes) {
            (self.current, self.used) = ((self.current + 1) % self.slots.len(), 0);
            self.slots[self.current].wait()?;
        }
        let slot = &mut self.slots[self.current];
        let part = &mut slot.memory[self.used..][..len];
        self.used += len.next_multiple_of(64);
        fill(part)?;
        // SAFETY: the slot is written again only after the event below, and freed only after that or the stream.
        unsafe { stream.start_write(address, part) }?;
        stream.record(&slot.read[lane])
    }
}
