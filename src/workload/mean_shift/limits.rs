//! How many rows mean shift takes, since it holds them all.

use super::frame::MOST_CELLS_PER_POINT;
use crate::data::{Shape, Source};
use crate::error::{Error, Result};

const MOST_VALUES: u64 = 1 << 28;
/// Beside its values, a row needs its position and some cells of the grid, and is listed twice while seeds are chosen.
const OTHER_BYTES_PER_ROW: u64 = (3 + MOST_CELLS_PER_POINT) * size_of::<u32>() as u64;
/// A seed's values are held twice: as its final position, and in the grid of the modes. It also has a bin and a rank.
const COPIES_OF_A_SEED: u64 = 2;
const OTHER_BYTES_A_SEED: u64 = 128;

pub fn check_size(shape: Shape) -> Result<()> {
    match shape.rows * shape.dims as u64 <= MOST_VALUES {
        true => Ok(()),
        false => Err(Error::input(format!(
            "mean-shift holds all rows at once, and {shape} is more than its 2^28 values; mg takes any number"
        ))),
    }
}

/// Before the seeds are counted, only the rows must fit. The error still names a size that is enough for any seeds.
pub fn check_memory(source: &dyn Source, seeds: Option<u64>) -> Result<()> {
    let (shape, point_bytes) = (source.shape(), (source.shape().dims * size_of::<f64>()) as u64);
    let needed = |seeds: u64| {
        shape.rows * (point_bytes + OTHER_BYTES_PER_ROW) + seeds * (COPIES_OF_A_SEED * point_bytes + OTHER_BYTES_A_SEED)
    };
    let what = format!("mean-shift, which holds all rows of {shape} at once, where mg takes any number");
    let require = |seeds| source.origin().map_or(Ok(()), |origin| origin.room.require(needed(seeds), &what));
    require(seeds.unwrap_or(0)).or_else(|_| require(seeds.unwrap_or(shape.rows)))
}
