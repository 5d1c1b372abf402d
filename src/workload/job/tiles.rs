//! Where a job with a `sum` of floats may be cut.
//!
//! What its kernels add to that sum is added exactly. But a thread or a block may first add several rows itself, with
//! rounding, so it must get the same rows on any fleet.

use serde_saphyr::Spanned;

use super::file::LaunchEntry;
use super::inputs::Job;
use crate::error::Result;
use crate::units::{KIB, MIB};
use crate::workload::{Outline, reference_card};

const MOST_ROWS_A_BLOCK: u64 = 1024;
/// A grid that is this many times as large for this many times the rows has a whole number of rows in each block.
const PROBED_MULTIPLE: u64 = 4096;
/// Enough tiles to balance the devices, and none too large for a small card or too small for its launch.
const WANTED_TILES: u64 = 128;
const TILE_BYTES: (u64, u64) = (8 * KIB, 8 * MIB);

/// Chunks start between blocks where it is clear which rows a block takes. Otherwise every chunk is one tile, whose
/// size follows from the data alone.
pub fn with_fixed_cuts(job: &Job, outline: Outline) -> Result<Outline> {
    let each = job.file.launches.iter().map(|entry| rows_in_whole_blocks(job, entry));
    Ok(match each.collect::<Result<Option<Vec<u64>>>>()? {
        Some(rows) => {
            let (block, [before, after]) = (rows.into_iter().fold(1, u64::max), outline.halo);
            Outline { granule: outline.granule.max(block), halo: [before.next_multiple_of(block), after], ..outline }
        }
        None => {
            let bytes = (outline.shape.rows * job.split_row_bytes() / WANTED_TILES).clamp(TILE_BYTES.0, TILE_BYTES.1);
            let granule = 1 << (bytes / job.split_row_bytes()).max(outline.granule).ilog2();
            Outline { granule, most_rows: granule, ..outline }
        }
    })
}

/// The fewest rows that fill whole blocks, if every row has threads of its own and none strides by the grid.
fn rows_in_whole_blocks(job: &Job, entry: &Spanned<LaunchEntry>) -> Result<Option<u64>> {
    let found = job.code.entry(reference_card()?.gpu, entry.value.kernel.as_deref())?;
    if found.map_err(|error| job.file.fault(entry, error))?.kernel.ptx.contains("%nctaid") {
        return Ok(None);
    }
    let launch = |rows| job.grid_and_block(entry, &job.scope_for(&(0..rows), &(0..rows))).ok();
    let fills_blocks = |rows: &u64| {
        launch(*rows).zip(launch(rows * PROBED_MULTIPLE)).is_some_and(|([grid, block], [larger, same])| {
            larger.count() == grid.count() * PROBED_MULTIPLE && block == same && grid.count() * block.count() >= *rows
        })
    };
    Ok((0..=MOST_ROWS_A_BLOCK.ilog2()).map(|power| 1 << power).find(fills_blocks))
}
