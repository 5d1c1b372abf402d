//! A hash of rows whose values need no checking.

use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{AlignedBytes, Source};
use crate::error::Result;
use crate::monitor::Monitor;
use crate::ranks::Ranks;

/// Of the first `rows`. Each rank reads an even part; the blocks' hashes are added, so their number does not matter.
pub fn digest(source: &dyn Source, rows: u64, ranks: &Ranks, monitor: &Monitor) -> Result<u64> {
    let block_rows = source.shape().block_rows();
    let start_of = |rank: usize| rows.div_ceil(block_rows) * rank as u64 / ranks.count() as u64;
    let hash = |buffer: &mut AlignedBytes, index: u64| -> Result<u64> {
        let block = index * block_rows..rows.min((index + 1) * block_rows);
        let bytes = source.view(block, buffer)?;
        monitor.proceed(bytes.len() as u64).map(|()| xxh3_64_with_seed(bytes, index))
    };
    let blocks = (start_of(ranks.index())..start_of(ranks.index() + 1)).into_par_iter();
    let mine = blocks.map_init(AlignedBytes::default, hash).try_reduce(|| 0, |a, b| Ok(a.wrapping_add(b)))?;
    Ok(ranks.gather(mine)?.into_iter().fold(0, u64::wrapping_add))
}
