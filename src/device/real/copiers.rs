//! The threads that copy a file's pages into pinned pieces. They do nothing else, so they may stay awake between two.

use std::sync::LazyLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::device::{SpinWait, host};
use crate::units::KIB;

const BLOCK_BYTES: usize = 128 * KIB as usize;
/// A few pieces' time.
const AWAKE: Duration = Duration::from_millis(1);

/// Memory is the limit before the cores are, so some are left to the devices' own threads.
static COPIERS: LazyLock<Option<(ThreadPool, SpinWait)>> = LazyLock::new(|| {
    let threads = (host::threads() * 3 / 4).clamp(1, 16);
    ThreadPoolBuilder::new().num_threads(threads).build().ok().map(|pool| (pool, SpinWait::new(AWAKE)))
});

/// Whether `fill` was content with each block of the piece, which it is given with its offset. The caller takes part
/// and never sleeps, since waking it could take as long as the piece.
pub fn fill_blocks(piece: &mut [u8], fill: impl Fn(usize, &mut [u8]) -> bool + Sync) -> bool {
    let Some((pool, spin_wait)) = COPIERS.as_ref().filter(|_| piece.len() > BLOCK_BYTES) else { return fill(0, piece) };
    spin_wait.extend(Some(pool), 0);
    let (working, failed) = (AtomicUsize::new(1 + pool.current_num_threads()), AtomicUsize::new(0));
    // A lock for each block, so that no thread ever sleeps on one.
    let (blocks, next) = (Vec::from_iter(piece.chunks_mut(BLOCK_BYTES).map(Mutex::new)), AtomicUsize::new(0));
    let work = || {
        let places = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
        let filled = places.map_while(|place| Some(fill(place * BLOCK_BYTES, &mut blocks.get(place)?.lock())));
        failed.fetch_add(filled.filter(|is_filled| !is_filled).count(), Relaxed);
        working.fetch_sub(1, Relaxed);
    };
    pool.in_place_scope(|scope| {
        (0..pool.current_num_threads()).for_each(|_| scope.spawn(|_| work()));
        work();
        while working.load(Relaxed) > 0 {
            thread::yield_now();
        }
    });
    failed.into_inner() == 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_block_is_filled_and_one_failure_is_reported() {
        for len in [1, 1_000_003] {
            let (from, mut to) = (Vec::from_iter((0..len).map(|at| (at % 251) as u8)), vec![255; len]);
            let is_filled = fill_blocks(&mut to, |offset, block| {
                block.copy_from_slice(&from[offset..][..block.len()]);
                true
            });
            assert!(is_filled && to == from);
            assert!(!fill_blocks(&mut to, |offset, block| offset + block.len() < len));
        }
    }
}
