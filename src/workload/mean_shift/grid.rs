//! Points sorted into cells one bandwidth wide, along the three columns that spread most.
//!
//! Cells wrap around at the grid's edges, so a far point costs no memory: it shares a cell, and fails the distance test.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;

use crate::data::Matrix;

const AXES: usize = 3;
const SAMPLED_POINTS: usize = 1024;
const MOST_CELLS_A_POINT: u64 = 4;
const MOST_CELLS: u64 = 1 << 28;

/// Mirrors `Frame` in kernels/mean_shift/grid.cuh.
#[derive(Debug, Clone, Copy, bytemuck::NoUninit)]
#[repr(C)]
pub struct Frame {
    points: u32,
    dims: u32,
    columns: [u32; AXES],
    /// Powers of two.
    cells: [u32; AXES],
}

pub struct Grid {
    pub frame: Frame,
    /// Each cell's first point, and the end of the last.
    starts: Vec<u32>,
    pub points: Matrix,
    /// Where each point was before it was sorted.
    pub origins: Vec<u32>,
}

impl Frame {
    fn suiting(points: &Matrix) -> Self {
        let span = |(low, high): &(f64, f64)| ((high.floor() - low.floor() + 1.0) as u64).min(MOST_CELLS);
        let cells = points.ranges().iter().map(|range| span(range).next_power_of_two() as u32).collect::<Vec<_>>();
        let mut axes: Vec<(u32, u32)> = cells.into_iter().zip(0..).collect();
        // By the cells that a sample occupies, since one far point stretches a range.
        axes.sort_by_cached_key(|(_, column)| {
            let sample = points.rows().step_by(points.len() / SAMPLED_POINTS + 1);
            Reverse(HashSet::<i64>::from_iter(sample.map(|point| point[*column as usize].floor() as i64)).len())
        });
        axes.resize(AXES, (1, 0));

        let most = (MOST_CELLS_A_POINT * points.len() as u64).clamp(1, MOST_CELLS);
        while axes.iter().map(|(cells, _)| u128::from(*cells)).product::<u128>() > most.into() {
            axes.iter_mut().max_by_key(|(cells, _)| *cells).into_iter().for_each(|(cells, _)| *cells /= 2);
        }
        let [cells, columns] = [[0, 1, 2].map(|axis| axes[axis].0), [0, 1, 2].map(|axis| axes[axis].1)];
        Self { points: points.len() as u32, dims: points.dims as u32, columns, cells }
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

impl Grid {
    pub fn new(points: &Matrix) -> Self {
        let frame = Frame::suiting(points);
        let homes: Vec<usize> = points.rows().map(|point| frame.index(frame.cell_of(point))).collect();
        let mut starts = vec![0; frame.cells.iter().product::<u32>() as usize + 1];
        homes.iter().for_each(|home| starts[*home] += 1);
        (1..starts.len()).for_each(|cell| starts[cell] += starts[cell - 1]);
        // Filling each cell from its end leaves its counter at its start.
        let mut origins = vec![0; homes.len()];
        for (origin, home) in homes.into_iter().enumerate().rev() {
            starts[home] -= 1;
            origins[starts[home] as usize] = origin as u32;
        }
        Self { frame, starts, points: points.select(origins.iter().map(|origin| *origin as usize)), origins }
    }

    /// Visits, by their sorted places, all points within `reach` of the centre and some others. Returns whether that
    /// was every point.
    #[inline(always)]
    pub fn around(&self, centre: &[f64], reach: u32, mut visit: impl FnMut(usize, &[f64])) -> bool {
        let first = self.frame.cell_of(centre).map(|cell| cell.wrapping_sub(reach));
        let sides = self.frame.cells.map(|cells| cells.min(2 * reach + 1));
        for z in 0..sides[2] {
            for y in 0..sides[1] {
                for x in 0..sides[0] {
                    let cell = [first[0].wrapping_add(x), first[1].wrapping_add(y), first[2].wrapping_add(z)];
                    let index = self.frame.index(cell);
                    for place in self.starts[index] as usize..self.starts[index + 1] as usize {
                        visit(place, self.points.row(place));
                    }
                }
            }
        }
        sides == self.frame.cells
    }

    /// The starts and the values, as a card wants them.
    pub fn inputs(&self) -> [Arc<[u8]>; 2] {
        [bytemuck::cast_slice(&self.starts).into(), bytemuck::cast_slice(&self.points.transposed().values).into()]
    }
}
