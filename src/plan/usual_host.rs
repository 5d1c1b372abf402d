//! What a host takes for its work, unless it is this machine and that work is timed.
//!
//! `microbench/peers/run.py host serving` measures these figures. They are from 16 Xeon cores beside a Hopper card, with driver 580.

use crate::units::{BytesPerSecond, Seconds};

pub const CORES: usize = 16;

/// Before anything else can begin.
pub const DRIVER_START: Seconds = Seconds(0.13);
/// For each card. Reading and planning go on meanwhile.
pub const CARD_OPENING: Seconds = Seconds(0.14);
/// For each card, as the process ends.
pub const CARD_CLOSING: Seconds = Seconds(0.13);
pub const PLANNING: Seconds = Seconds(0.17);
/// For each card, in its first passes: allocating its buffers, and pinning those that it copies through.
pub const CARD_READYING: Seconds = Seconds(9.2e-3);
/// For each device: waking its thread, and queuing its work.
pub const PASS_OVERHEAD: Seconds = Seconds(27e-6);

/// A core's, in bytes of a file that cannot be read in place.
pub const DECODING: BytesPerSecond = BytesPerSecond(80e6);
/// A core's, in bytes of the decoded rows.
pub const DECODING_PARQUET: BytesPerSecond = BytesPerSecond(138e6);
/// A core's, when it hashes rows and finds their ranges.
pub const SURVEYING: BytesPerSecond = BytesPerSecond(1e9);
/// A core's, when it only hashes them.
pub const HASHING: BytesPerSecond = BytesPerSecond(3e9);
/// Entering a file's pages in the page tables, so that the cores can copy them.
pub const MAPPING: BytesPerSecond = BytesPerSecond(69e9);
/// Locking them, so that cards can copy from them.
pub const PINNING: BytesPerSecond = BytesPerSecond(25e9);
/// One device's sums to another's.
pub const ADDING: BytesPerSecond = BytesPerSecond(49e9);
/// Finding memory for the rows that cards return, and freeing it.
pub const RECEIVING: BytesPerSecond = BytesPerSecond(12.6e9);
/// Into the system's cache. Each file goes at this speed, side by side with the others.
pub const WRITING: BytesPerSecond = BytesPerSecond(2.4e9);
