//! Labels rows on one core. A screen at low precision rules most centres out, and the exact float64 rule decides among
//! the rest.

mod bounds;
mod groups;
mod narrow;
mod panels;
mod quantised;
mod search;
mod shortlist;
#[cfg(test)]
mod tests;
mod tile;
mod wide;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use bounds::Bounds;
use narrow::Narrow;
pub use narrow::Verdict;
use rayon::prelude::*;
use tile::Kernel;
use wide::Wide;

use super::offsets::Offsets;
use crate::data::{AlignedBytes, Precision, Real, Shape, Source};
use crate::error::Result;

/// The wide screen takes longer to prepare a row, and loses the time of some columns on every score. It is the quicker
/// one from so many columns and centres on, if the other columns of all centres have so many values.
const WIDE_FROM: usize = 32;
const LOST_COLUMNS: usize = 24;
const WIDE_VALUES: usize = 12_288;

pub struct Labeller {
    offsets: Offsets,
    screen: Screen,
}

enum Screen {
    Narrow(Narrow),
    Wide(Wide),
}

impl Labeller {
    pub fn new(offsets: &Offsets) -> Self {
        Self::with_bounds(offsets, None)
    }

    /// For one pass over the source that the bounds belong to.
    pub fn with_bounds(offsets: &Offsets, bounds: Option<&Bounds>) -> Self {
        let screen = match wide_kernel(offsets.dims(), offsets.clusters()) {
            Some(kernel) => {
                Screen::Wide(Wide::new(kernel, offsets, bounds.and_then(|all| all.for_pass(&offsets.centres))))
            }
            None => Screen::Narrow(Narrow::new(offsets)),
        };
        Self { offsets: offsets.clone(), screen }
    }

    /// Any rows.
    pub fn label<T: Real>(&self, rows: &[T]) -> Vec<i32> {
        self.label_from(None, rows)
    }

    /// With a `first_row`, they are those rows of the bounds' source.
    pub fn label_from<T: Real>(&self, first_row: Option<u64>, rows: &[T]) -> Vec<i32> {
        match &self.screen {
            Screen::Narrow(narrow) => narrow.label(rows),
            Screen::Wide(wide) => wide.label(first_row, rows),
        }
    }

    /// Screens all rows in float32, on all cores.
    pub fn verdicts(&self, rows: &dyn Source) -> Result<Vec<Verdict>> {
        let narrow = match &self.screen {
            Screen::Narrow(narrow) => narrow,
            Screen::Wide(_) => &Narrow::new(&self.offsets),
        };
        by_blocks(rows, |block| narrow.verdicts(block))
    }
}

/// Those of the wide screen that this processor can run, the quickest first.
fn kernels() -> impl Iterator<Item = Kernel> {
    #[cfg(target_arch = "x86_64")]
    return x86::kernels();
    #[cfg(not(target_arch = "x86_64"))]
    std::iter::empty()
}

fn wide_kernel(dims: usize, clusters: usize) -> Option<Kernel> {
    kernels().next().filter(|_| dims.min(clusters) >= WIDE_FROM && (dims - LOST_COLUMNS) * clusters >= WIDE_VALUES)
}

/// Those that each row has a bound for, if so many bytes of the host's memory are free for what grows with the data.
pub fn bound_groups(shape: Shape, clusters: usize, free_bytes: u64) -> Option<usize> {
    wide_kernel(shape.dims, clusters).and_then(|_| bounds::most_groups(shape, clusters, free_bytes))
}

/// What those bounds take.
pub fn bound_bytes(shape: Shape, clusters: usize, free_bytes: u64) -> u64 {
    bound_groups(shape, clusters, free_bytes).map_or(0, |groups| ((1 + groups) * size_of::<f32>()) as u64)
}

/// Passes the rows to `judge` in float64, a block at a time, and collects what it returns.
fn by_blocks<T: Send>(source: &dyn Source, judge: impl Fn(&[f64]) -> Vec<T> + Sync) -> Result<Vec<T>> {
    let (shape, step) = (source.shape(), source.shape().block_rows().clamp(16, 256));
    let block = |index: u64| {
        let rows = index * step..shape.rows.min((index + 1) * step);
        let mut bytes = AlignedBytes::zeroed(shape.bytes_of(&rows));
        source.read(rows, &mut bytes)?;
        Ok(match shape.precision() {
            Precision::F32 => {
                judge(&Vec::from_iter(bytemuck::cast_slice::<_, f32>(&bytes).iter().copied().map(f64::from)))
            }
            Precision::F64 => judge(bytemuck::cast_slice(&bytes)),
        })
    };
    let blocks = (0..shape.rows.div_ceil(step)).into_par_iter().map(block).collect::<Result<Vec<_>>>()?;
    Ok(blocks.into_iter().flatten().collect())
}
