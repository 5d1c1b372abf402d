//! Builds a bounded summary of many rows or cells. Its cells are much smaller than clusters, and follow their borders.

use rayon::prelude::*;

use super::bisect::bisect;
use super::cell::{Cell, joined, rows_in};
use super::density::{Densities, Posterior};
use super::surprise::reach;
use crate::workload::gmm::{Component, Covariance, Options};

/// A summary has this many cells for each component that `-k` allows, and at least `FEWEST_CELLS`.
const CELLS_PER_COMPONENT: usize = 16;
const FEWEST_CELLS: usize = 256;
/// With wide rows there are fewer cells, so that they hold at most this many values. Each component still gets two.
const MOST_VALUES: usize = 1 << 20;
/// Cells are grouped into levels by how uncertain their cluster is. In the last, other clusters share under e^-5.
const DOUBT_LEVELS: usize = 6;
/// This many of a group's rows are enough to place its cut.
const ROWS_PER_CUT: usize = 64;

/// The number of cells in a summary just after it is condensed.
pub fn size(options: &Options, dims: usize) -> usize {
    let (most, cell_values) = (options.clusters.most, dims + options.covariance.stored_values(dims));
    (CELLS_PER_COMPONENT * most).max(FEWEST_CELLS).min(MOST_VALUES / cell_values).max(2 * most)
}

/// Divides a block's rows into groups, each of which will become one cell. They fill half of a summary.
pub fn of_rows<'a>(rows: &[Cell<'a>], mixture: &[Component], options: &Options) -> Vec<Vec<Cell<'a>>> {
    groups(rows, mixture, options.covariance, size(options, rows[0].mean.len()) / 2, ROWS_PER_CUT)
}

/// Fewer cells for the same rows.
pub fn condensed(cells: &[Cell], mixture: &[Component], options: &Options) -> Vec<Component> {
    let groups = groups(cells, mixture, options.covariance, size(options, cells[0].mean.len()), cells.len());
    groups.par_iter().map(|group| joined(group, options.covariance)).collect()
}

/// Half of the groups are divided evenly among the clusters, however small. The other half goes by their rows, so that
/// a large cluster can still be split later. A cluster's cells are first separated by how certain their cluster is,
/// since likelihood is lost where the rows of one cell should have different shares. Outliers are kept separate too.
fn groups<'a>(
    cells: &[Cell<'a>],
    mixture: &[Component],
    form: Covariance,
    count: usize,
    judged: usize,
) -> Vec<Vec<Cell<'a>>> {
    let (each, reach) = (count / mixture.len(), reach(cells[0].mean.len() as f64, rows_in(cells)));
    let levels = DOUBT_LEVELS.min(each / 2).max(1);
    let places =
        Densities::of(mixture).posteriors(cells, |Posterior { likeliest, doubt, squared_distance, .. }| {
            (likeliest, if squared_distance > reach { levels } else { (-libm::log(doubt) as usize).min(levels - 1) })
        });
    let mut clusters = vec![vec![Vec::new(); levels + 1]; mixture.len()];
    cells.iter().zip(places).for_each(|(cell, (cluster, level))| clusters[cluster][level].push(*cell));
    clusters.iter_mut().for_each(|groups| groups.retain(|group| !group.is_empty()));
    clusters.retain(|groups| !groups.is_empty());
    let rows = rows_in(cells);
    let cut = |groups: Vec<Vec<Cell<'a>>>| {
        let share = groups.iter().map(|group| rows_in(group)).sum::<f64>() / rows;
        bisect(groups, form, (each + (share * count as f64) as usize).div_ceil(2), judged)
    };
    clusters.into_par_iter().flat_map_iter(cut).collect()
}
