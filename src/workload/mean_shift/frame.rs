//! Cells one bandwidth wide, along the three columns that spread most.
//!
//! Cells wrap around at the edges, so a far point costs no memory: it shares a cell, and fails the distance test.

use std::cmp::Reverse;
use std::ops::Range;

use rustc_hash::FxHashSet;

use crate::data::Matrix;

pub const AXES: usize = 3;
pub const MOST_CELLS_PER_POINT: u64 = 2;
const MOST_CELLS: u64 = 1 << 28;

/// Mirrors `Frame` in kernels/mean_shift/grid.cuh.
#[derive(Debug, Clone, Copy, bytemuck::NoUninit)]
#[repr(C)]
pub struct Frame {
    pub dims: u32,
    columns: [u32; AXES],
    /// Powers of two.
    cells: [u32; AXES],
}

/// The stride at which to sample the points when choosing the columns.
pub fn sampling_step(points: usize, dims: usize) -> usize {
    points / ((1 << 18) / dims).clamp(16, 1024) + 1
}

/// Up to three columns, ranked by the cells that a sample occupies along each. By range, one outlier would decide.
pub fn widest_columns(sample: &Matrix) -> Vec<usize> {
    let cells = |column: usize| FxHashSet::from_iter(sample.rows().map(|point| point[column].floor() as i64)).len();
    let mut columns = Vec::from_iter(0..sample.dims);
    columns.sort_by_cached_key(|column| Reverse(cells(*column)));
    columns.truncate(AXES);
    columns
}

impl Frame {
    /// `ranges` has the least and the greatest value of each column.
    pub fn suiting(points: usize, sample: &Matrix, ranges: &[(f64, f64)]) -> Self {
        let span = |(low, high): (f64, f64)| ((high.floor() - low.floor() + 1.0) as u64).min(MOST_CELLS);
        let axis = |column: usize| (span(ranges[column]).next_power_of_two() as u32, column as u32);
        let mut axes = Vec::from_iter(widest_columns(sample).into_iter().map(axis));
        axes.resize(AXES, (1, 0));

        let most = (MOST_CELLS_PER_POINT * points as u64).clamp(1, MOST_CELLS);
        while axes.iter().map(|(cells, _)| u128::from(*cells)).product::<u128>() > most.into() {
            axes.iter_mut().max_by_key(|(cells, _)| *cells).into_iter().for_each(|(cells, _)| *cells /= 2);
        }
        let [cells, columns] = [[0, 1, 2].map(|axis| axes[axis].0), [0, 1, 2].map(|axis| axes[axis].1)];
        Self { dims: sample.dims as u32, columns, cells }
    }

    pub fn cell_count(&self) -> usize {
        self.cells.iter().product::<u32>() as usize
    }

    pub fn home_of(&self, point: &[f64]) -> usize {
        self.index(self.cell_of(point))
    }

    /// Whether the cells within `reach` of any point cover the whole grid.
    pub fn is_spanned_by(&self, reach: u32) -> bool {
        self.cells.iter().all(|cells| *cells <= 2 * reach + 1)
    }

    /// Visits the cells within `reach` of the centre's, in runs of neighbouring indices.
    #[inline(always)]
    pub fn around(&self, centre: &[f64], reach: u32, mut visit: impl FnMut(Range<usize>)) {
        let first = self.cell_of(centre).map(|cell| cell.wrapping_sub(reach));
        let sides = self.cells.map(|cells| cells.min(2 * reach + 1));
        let (width, left) = (self.cells[0] as usize, (first[0] & (self.cells[0] - 1)) as usize);
        let right = left + sides[0] as usize;
        for z in 0..sides[2] {
            for y in 0..sides[1] {
                let line = self.index([0, first[1].wrapping_add(y), first[2].wrapping_add(z)]);
                if right > width {
                    visit(line..line + right - width);
                }
                visit(line + left..line + right.min(width));
            }
        }
    }

    #[inline(always)]
    fn cell_of(&self, point: &[f64]) -> [u32; AXES] {
        self.columns.map(|column| point[column as usize].floor() as i64 as u32)
    }

    #[inline(always)]
    fn index(&self, cell: [u32; AXES]) -> usize {
        (0..AXES).rfold(0, |index, axis| index * self.cells[axis] + (cell[axis] & (self.cells[axis] - 1))) as usize
    }
}
