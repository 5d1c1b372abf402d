//! Copies to a card through a few small pinned blocks, which stay in the caches of the cores that fill them.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::cuda::{Context, Event, PinnedMemory, Stream};
use crate::error::Result;

/// It holds the widest row.
const BLOCK_BYTES: usize = 512 << 10;
/// A short copy takes smaller blocks, so that all hands have some.
const FEWEST_BYTES: usize = 128 << 10;
/// Enough to fill any link.
const MOST_HANDS: usize = 16;

pub struct Feeder {
    /// Each hand fills one block while the card reads its other one.
    hands: Vec<Hand>,
    blocks: PinnedMemory,
}

struct Hand {
    /// By block: when the card has read it.
    read: [Event; 2],
    turn: usize,
}

impl Feeder {
    pub fn new(context: &Context) -> Result<Self> {
        let count = rayon::current_num_threads().min(MOST_HANDS);
        let hand = |_| Ok(Hand { read: [Event::untimed(context)?, Event::untimed(context)?], turn: 0 });
        let hands = (0..count).map(hand).collect::<Result<_>>()?;
        Ok(Self { hands, blocks: PinnedMemory::new(context, 2 * count * BLOCK_BYTES)? })
    }

    /// Queues a copy of `count` items, of which `fill` writes any run. The stream should have no kernel ahead of them.
    ///
    /// # Safety
    /// The feeder must outlive the stream's work.
    pub unsafe fn feed(
        &mut self,
        stream: &Stream,
        address: u64,
        (count, item_bytes): (usize, usize),
        fill: impl Fn(Range<usize>, &mut [u8]) -> Result<()> + Sync,
    ) -> Result<()> {
        let even_bytes = (count * item_bytes / self.hands.len()).clamp(FEWEST_BYTES, BLOCK_BYTES);
        let (each, next) = ((even_bytes / item_bytes).max(1), AtomicUsize::new(0));
        let hands = self.hands.par_iter_mut().zip(self.blocks.par_chunks_mut(2 * BLOCK_BYTES));
        hands.take(count.div_ceil(each)).try_for_each(|(hand, blocks)| {
            loop {
                let first = next.fetch_add(each, Ordering::Relaxed);
                if first >= count {
                    return Ok(());
                }
                let items = first..count.min(first + each);
                hand.turn ^= 1;
                hand.read[hand.turn].wait()?;
                let block = &mut blocks[hand.turn * BLOCK_BYTES..][..items.len() * item_bytes];
                fill(items, block)?;
                // SAFETY: the block is written again only after this event, and the caller keeps it alive.
                unsafe { stream.start_write(address + (first * item_bytes) as u64, block) }?;
                stream.record(&hand.read[hand.turn])?;
            }
        })
    }
}
