//! The launch of kernels/rows/gather.cu, which packs the rows of a batch.

use std::ops::Range;

use crate::data::Batch;
use crate::launch::{Arg, Kernel, Launch};

const THREADS: u64 = 256;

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
    let (word_bytes, count) = (1 << (row_bytes | 16).trailing_zeros(), indices.end - indices.start);
    let row_words = (row_bytes / word_bytes) as u32;
    let lanes = row_words.next_power_of_two().min(32);
    Launch {
        kernel: Kernel::built_in("rows/gather", &format!("gather_{word_bytes}")),
        grid: ((count * u64::from(lanes)).div_ceil(THREADS) as u32).into(),
        block: (THREADS as u32).into(),
        shared_bytes: 0,
        args: vec![Arg::value(Task { batch, first: indices.start, count, first_row, row_words, lanes }), from, to],
    }
}
