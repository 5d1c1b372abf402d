//! The devices' part: mean shift cuts each block of a window into micro-clusters.

use std::sync::Arc;

use rayon::prelude::*;

use super::node::Node;
use super::sample::{Origin, Row, strata, thin};
use crate::data::{Matrix, Source, Table};
use crate::error::{Error, Result};
use crate::workload::distance::distance_by_lanes;
use crate::workload::incremental::{Window, Windows};
use crate::workload::mean_shift::{
    Grid, Landscape, Nearest, Options, Points, Scales, Seeds, Shift, distinct_modes, end_to_end, sampling_step,
};
use crate::workload::{ExpectedPass, Gathered, HostWork, Input, Sweep};

/// The blocks of a window are placed this many bandwidths apart along an extra first column, so that no window of mean
/// shift spans two. With a power of two, the grid would wrap them all into one cell.
const BLOCK_GAP: f64 = ((1 << 20) + 3) as f64;
/// For each row: laying it out in its window's grid, and gathering what its seeds found.
const STUDYING: HostWork = HostWork::parallel(18e-6);

struct SideBySide<'a> {
    blocks: &'a [Matrix],
    scales: &'a Scales,
}

impl Points for SideBySide<'_> {
    type Fault = Error;

    fn count(&self) -> usize {
        self.blocks.iter().map(Matrix::len).sum()
    }

    fn dims(&self) -> usize {
        1 + self.scales.0.len()
    }

    fn each(&self, mut visit: impl FnMut(&[f64])) -> Result<()> {
        let mut point = vec![0.0; self.dims()];
        self.blocks.iter().enumerate().try_for_each(|(index, block)| {
            point[0] = index as f64 * BLOCK_GAP;
            self.scales.apply(&block.values, |row| {
                point[1..].copy_from_slice(row);
                visit(&point);
            })
        })
    }
}

/// The window's rows, its seeds, and how many of those each block has.
fn lay_out(window: &Window, scales: &Scales) -> Result<(Landscape, Arc<Seeds>, Vec<usize>)> {
    let landscape = Landscape::new(&SideBySide { blocks: &window.blocks, scales }, window.block_rows)?;
    let lengths = Vec::from_iter(window.blocks.iter().map(Matrix::len));
    let (seeds, counts) = Seeds::of(&landscape.grid, &lengths, scales.0.len());
    Ok((landscape, seeds, counts))
}

pub fn forecast(options: &Options, windows: &Windows, input: &Input) -> Result<(Vec<ExpectedPass>, HostWork)> {
    let scales = options.scales(input.shape().dims)?;
    let (landscape, seeds, _) = lay_out(&windows.typical, &scales)?;
    let host = STUDYING * input.shape().rows as f64;
    let shifting = ExpectedPass { times: windows.count, ..Shift::expected(&landscape, &seeds, options.max_iter, 1.0) };

    // The seeds are priced in place of the modes and nodes that they will become.
    let (rows, unscaled) = (Input::Rows(Arc::new(landscape)), Scales(vec![1.0; 1 + scales.0.len()]));
    let joining = Nearest::expected(&rows, &unscaled, &seeds.unscaled(&unscaled))?;
    let first_block = &windows.typical.blocks[0];
    let first_rows = Table::of(
        &first_block.select((0..first_block.len()).step_by(sampling_step(first_block.len(), first_block.dims))),
    );
    let labelling = Nearest::expected(&Input::Rows(Arc::new(first_rows)), &scales, &seeds.unscaled(&scales))?;
    let passes = vec![
        shifting,
        ExpectedPass { times: windows.count, reads_input: false, ..joining },
        ExpectedPass { rows: input.shape().rows, reads_input: false, ..labelling },
    ];
    Ok((passes, host))
}

/// Each block's modes, ordered by the points in their windows, each with a sample of the rows that are nearest to it.
pub fn micro_clusters(options: &Options, window: &Window, devices: &mut dyn Sweep) -> Result<Vec<Vec<Node>>> {
    let scales = options.scales(window.blocks[0].dims)?;
    let (landscape, seeds, counts) = lay_out(window, &scales)?;
    let ends = Shift::run(&landscape, &seeds, options.max_iter, devices)?;
    drop(seeds);
    let modes: Vec<_> = end_to_end(&counts).into_par_iter().map(|seeds| distinct_modes(ends.of(seeds))).collect();

    // A row is labelled with its mode's place in its own block.
    let places = modes.iter().flat_map(|modes| 0..modes.len() as i32).collect();
    let (rows, unscaled): (Arc<dyn Source>, _) = (Arc::new(landscape), Scales(vec![1.0; 1 + scales.0.len()]));
    let stage = Nearest::in_grid(&rows, &unscaled, Grid::of(&modes.concat()), places);
    let [labels] = Gathered::sweep(stage, devices)?;
    drop(rows);

    let lengths = end_to_end(&Vec::from_iter(window.blocks.iter().map(Matrix::len)));
    let blocks = window.blocks.par_iter().zip(modes).zip(lengths);
    Ok(blocks
        .map(|((block, modes), rows)| nodes(block, &scales, &modes, &bytemuck::cast_slice(&labels)[rows]))
        .collect())
}

fn nodes(block: &Matrix, scales: &Scales, modes: &[&[f64]], labels: &[i32]) -> Vec<Node> {
    let mut members = vec![Vec::new(); modes.len()];
    block.rows().zip(labels).for_each(|(row, label)| members[*label as usize].push(row));
    let scaled = |row: &[f64], to: &mut Vec<f64>| to.extend(row.iter().zip(&scales.0).map(|(x, scale)| x * scale));
    let node = |(mode, members): (&&[f64], Vec<&[f64]>)| {
        let (centre, mut point) = (&mode[1..], Vec::new());
        let mut rows = Vec::from_iter(members.into_iter().map(|at| {
            point.clear();
            scaled(at, &mut point);
            Row { at, weight: 1.0, offset: distance_by_lanes(&point, centre), origin: Origin::TheBlock }
        }));
        thin(&mut rows, strata(block.dims));
        let own = |Row { at, weight, offset, origin }: &Row<&[f64]>| {
            let mut values = Vec::with_capacity(at.len());
            scaled(at, &mut values);
            Row { at: values.into(), weight: *weight, offset: *offset, origin: *origin }
        };
        Node::new(centre.into(), rows.iter().map(own).collect())
    };
    modes.par_iter().zip(members).filter(|(_, members)| !members.is_empty()).map(node).collect()
}
