//! The launch of kernels/rows/gather.cu, which packs the rows of a batch.

use std::ops::Range;

use crate::data::Batch;
use crate::launch::{Arg, Kernel, Launch};

const THREADS: u64 = 256;
/// Over the link, a few large blocks have enough reads under way, and leave the other multiprocessors to other kernels.
const LINK_BLOCKS: u64 = 8;
const LINK_THREADS: u64 = 1024;

/// Mirrors `Task` in the kernel.
#[derive(Clone, Copy, bytemuck::NoUninit)]
#[repr(C)]
struct Task {
    batch: Batch,
    first: u64,
    count: u64,
    first_row: u64,
    row_words: u32,
    lanes: u32,
}

/// Copies the batch's rows with these indices `to` a buffer. `from` has the data from `first_row` on. Both must be
/// aligned like a row of an aligned array.
pub fn gathering(batch: Batch, indices: Range<u64>, row_bytes: u64, (from, first_row): (Arg, u64), to: Arg) -> Launch {
    Task::new(batch, indices, first_row, row_bytes, 0).launch(row_bytes, [u64::MAX, THREADS], [from, to])
}

/// The same from pinned pages of the host, which may lie anywhere.
pub fn gathering_over_link(
    batch: Batch,
    indices: Range<u64>,
    row_bytes: u64,
    (from, first_row): (u64, u64),
    to: u64,
) -> Launch {
    Task::new(batch, indices, first_row, row_bytes, from).launch(
        row_bytes,
        [LINK_BLOCKS, LINK_THREADS],
        [from, to].map(Arg::value),
    )
}

impl Task {
    /// Its words are the widest that divide both a row and the `address`.
    fn new(batch: Batch, indices: Range<u64>, first_row: u64, row_bytes: u64, address: u64) -> Self {
        let row_words = (row_bytes >> (row_bytes | address | 16).trailing_zeros()) as u32;
        let (first, count, lanes) = (indices.start, indices.end - indices.start, row_words.next_power_of_two().min(32));
        Self { batch, first, count, first_row, row_words, lanes }
    }

    fn launch(self, row_bytes: u64, [most_blocks, threads]: [u64; 2], [from, to]: [Arg; 2]) -> Launch {
        Launch {
            kernel: Kernel::built_in("rows/gather", &format!("gather_{}", row_bytes / u64::from(self.row_words))),
            grid: ((self.count * u64::from(self.lanes)).div_ceil(threads).min(most_blocks) as u32).into(),
            block: (threads as u32).into(),
            shared_bytes: 0,
            args: vec![Arg::value(self), from, to],
        }
    }
}
