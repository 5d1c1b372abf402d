//! What a block yields: its mixture, which the devices find as `gmm` does, and a summary of its rows.

use std::sync::Arc;

use rayon::prelude::*;

use super::cell::{Cell, joined, pool};
use super::density::Densities;
use super::summary;
use crate::data::{Matrix, Shape, Source, Table};
use crate::error::Result;
use crate::random::Draws;
use crate::workload::Sweep;
use crate::workload::gmm::{self, Block, Blocked, Candidate, Component, Options, Search, Start, Starts};
use crate::workload::incremental::Window;

/// Blocks are searched together until their candidates have this many parameters, which bounds their memory.
const PARAMETERS_AT_ONCE: u128 = 1 << 19;

pub struct Findings {
    /// Each weight is a number of rows. It is empty for a block that was not searched.
    pub mixture: Vec<Component>,
    /// Each group will become one cell. A group whose rows take more memory than a cell has been pooled already.
    groups: Vec<Vec<Component>>,
    /// The block's rows, kept in case the model has clusters that the block's own mixture and cells do not separate.
    rows: Option<Matrix>,
}

impl Findings {
    fn new(block: &Matrix, mixture: Vec<Component>, options: &Options) -> Self {
        let (form, rows) = (options.covariance, Vec::from_iter(block.rows().map(Cell::of_row)));
        let groups = match needs_summary(block, options) {
            true => summary::of_rows(&rows, &mixture, options),
            false => rows.into_iter().map(|row| vec![row]).collect(),
        };
        let stored = |group: &Vec<Cell>| match group.len() > form.spanning_rows(block.dims) {
            true => vec![pool(group, form)],
            false => group.iter().map(|row| row.stored()).collect(),
        };
        let may_be_coarse = needs_summary(block, options) && mixture.len() < options.clusters.most;
        Self { mixture, groups: groups.par_iter().map(stored).collect(), rows: may_be_coarse.then(|| block.clone()) }
    }

    /// The block's cells. A short block may not separate clusters that overlap in the `model`, and cells that straddle
    /// their border would count against them. In that case the rows are summarised again along the model's borders.
    pub fn cells(&self, model: &[Component], options: &Options) -> Vec<Component> {
        let form = options.covariance;
        let own: Vec<Component> = self.groups.par_iter().map(|group| joined(&Cell::all(group), form)).collect();
        let Some(rows) = self.rows.as_ref().filter(|_| self.mixture.len() < model.len()) else { return own };

        let (mut is_present, mut doubtful_rows) = (vec![false; model.len()], 0.0);
        for (cell, posterior) in own.iter().zip(Densities::of(model).posteriors(&Cell::all(&own), |all| all)) {
            is_present[posterior.likeliest] = true;
            doubtful_rows += cell.weight * posterior.doubt;
        }
        if doubtful_rows < 1.0 || is_present.iter().filter(|is| **is).count() <= self.mixture.len() {
            return own;
        }
        let groups = summary::of_rows(&Vec::from_iter(rows.rows().map(Cell::of_row)), model, options);
        groups.par_iter().map(|group| joined(group, form)).collect()
    }
}

/// Whether a block is long enough to be summarised. A shorter one enters the model row by row, and needs no mixture
/// unless it is the first.
pub fn needs_summary(block: &Matrix, options: &Options) -> bool {
    block.len() > summary::size(options, block.dims)
}

pub fn blocks_at_once(options: &Options, dims: usize) -> usize {
    (PARAMETERS_AT_ONCE / options.parameters(dims)).max(1) as usize
}

/// The starts for a block after the first. Its mixture only guides its summary, so the default is one.
pub fn later_starts(options: &Options) -> u32 {
    if let Starts::Given(starts) = options.n_init { starts } else { 1 }
}

pub fn study(window: &Window, options: &Options, devices: &mut dyn Sweep) -> Result<Vec<Findings>> {
    let is_searched = |index: &usize| is_first(window, *index) || needs_summary(&window.blocks[*index], options);
    let searched: Vec<usize> = (0..window.blocks.len()).filter(is_searched).collect();
    let mut mixtures = vec![Vec::new(); window.blocks.len()];
    for batch in searched.chunks(blocks_at_once(options, window.blocks[0].dims)) {
        let found = search(window, batch, options, devices)?;
        batch.iter().zip(found).for_each(|(index, mixture)| mixtures[*index] = mixture);
    }
    Ok(window.blocks.par_iter().zip(mixtures).map(|(block, mixture)| Findings::new(block, mixture, options)).collect())
}

/// Whether this is the first block that the model has ever seen.
fn is_first(window: &Window, index: usize) -> bool {
    window.first + index as u64 == 0
}

/// The mixture of each of these blocks.
fn search(window: &Window, batch: &[usize], options: &Options, devices: &mut dyn Sweep) -> Result<Vec<Vec<Component>>> {
    let blocks: Vec<Block> = batch.par_iter().map(|index| describe(window, *index, options)).collect();
    let search = Search { rows: &side_by_side(window, batch), blocks: &blocks, options };
    let mut winners: Vec<Vec<Candidate>> = vec![Vec::new(); batch.len()];
    for number in 0..blocks.iter().map(|block| block.starts).max().unwrap_or(0) {
        let start = |place: usize, draws| Start::new(number, &blocks[place], &winners[place], options, draws);
        let (draws, mut candidates) = (Draws::new(options.seed), Vec::new());
        if is_first(window, batch[0]) && number < blocks[0].starts {
            candidates = start(0, draws).seed(&side_by_side(window, &[0]).source, devices)?;
        }
        let later = batch.par_iter().enumerate();
        let later = later.filter(|(place, index)| !is_first(window, **index) && number < blocks[*place].starts);
        candidates.par_extend(later.flat_map_iter(|(place, index)| {
            start(place, draws.fork(window.first + *index as u64)).seed_on_host(place, window.blocks[*index].clone())
        }));
        while Search::due(&candidates).is_some() {
            search.advance(&mut candidates, devices)?;
        }
        candidates.into_iter().for_each(|candidate| winners[candidate.block].push(candidate));
        winners = winners.into_iter().zip(&blocks).map(|(tried, block)| gmm::winners(tried, block.extent)).collect();
    }

    let chosen = |(winners, block): (&Vec<Candidate>, &Block)| {
        let rows = block.extent.rows;
        let components = gmm::best(winners, rows as f64).mixture.components.iter().cloned();
        components.map(|component| Component { weight: component.weight * rows as f64, ..component }).collect()
    };
    Ok(winners.iter().zip(&blocks).map(chosen).collect())
}

fn describe(window: &Window, index: usize, options: &Options) -> Block {
    let (rows, count) = (&window.blocks[index], window.blocks[index].len() as u64);
    let sample = rows.select(Block::sampled_rows(count, rows.dims).into_iter().map(|row| row as usize));
    let block = Block::new(count, &window.surveys[index], &sample, options);
    if is_first(window, index) { block } else { Block { starts: later_starts(options), ..block } }
}

/// These blocks as one table, each padded to whole tiles.
fn side_by_side(window: &Window, batch: &[usize]) -> Blocked {
    let blocks: Vec<&Matrix> = batch.iter().map(|index| &window.blocks[*index]).collect();
    let longest = blocks.iter().map(|block| block.len()).max().unwrap_or(0);
    let block_rows = longest.next_multiple_of(gmm::TILE_ROWS);
    let rows = if blocks.len() == 1 { longest } else { blocks.len() * block_rows };
    let shape = Shape { rows: rows as u64, dims: blocks[0].dims, element: window.precision.scalar() };
    let source: Arc<dyn Source> = Arc::new(Table::from_fn(shape, |row, column| {
        let (block, row) = (blocks[row as usize / block_rows], row as usize % block_rows);
        block.row(row.min(block.len() - 1))[column]
    }));
    Blocked { source, block_rows: block_rows as u64, blocks: blocks.len(), weights: None }
}
