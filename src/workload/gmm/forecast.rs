//! The passes that a run will make, as stages over a sample, and the host's work between them.

use std::sync::Arc;

use super::block::Block;
use super::expect::{Blocked, Expect};
use super::mixture::Mixture;
use super::options::Options;
use super::search::{Candidate, MOST_PARTITIONS, Search, Step};
use super::task::{Extent, TILE_ROWS, Task};
use crate::data::{Source, Survey, Table, Weights};
use crate::error::Result;
use crate::random::Draws;
use crate::workload::{ExpectedPass, Forecast, HostWork, Input, LABEL_BYTES, kmeans};

/// The sample has as many rows as one pass can take in this many multiply-adds, within these bounds.
const SAMPLE_WORK: usize = 1 << 26;
const SAMPLE_ROWS: (usize, usize) = (TILE_ROWS, 1 << 13);
/// The host's time for each parameter of a mixture: computing it from the sums, and laying it out for the devices.
const UPDATING_SECONDS: f64 = 107e-9;

/// Without an `extent`, the sample's is assumed.
pub fn forecast(options: &Options, input: &Input, extent: Option<Extent>) -> Result<Forecast> {
    let (shape, given) = (input.shape(), options.checked_start(&*input.rows())?);
    let sample = input.stand_in(rehearsal_rows(options, shape.dims), Draws::new(0));
    let most = if given.is_some() { options.clusters.most } else { options.clusters.most.min(shape.rows as usize) };
    let mut rehearsal = Rehearsal::new(options, sample, shape.rows, most)?;
    rehearsal.block.extent = extent.unwrap_or(rehearsal.block.extent);
    if let Some(mixture) = &given {
        rehearsal.mixtures = vec![mixture.clone()];
    }

    let starts = u64::from(rehearsal.block.starts);
    let (mut passes, mut host) = rehearsal.search(1, starts)?;
    passes.iter_mut().for_each(|pass| pass.reads_input = true);
    passes.push(rehearsal.labelling(shape.rows)?);
    if given.is_none() {
        let (pass, choosing) = kmeans::forecast_seeding(input, most)?;
        passes.extend(pass.map(|pass| ExpectedPass { times: pass.times * starts, ..pass }));
        host = host + choosing * starts as f64;
    }
    Ok(Forecast { passes, items: "rows", host, written_bytes: vec![shape.rows * LABEL_BYTES] })
}

pub fn rehearsal_rows(options: &Options, dims: usize) -> u64 {
    let components: usize = (options.clusters.least..=options.clusters.most).sum();
    let rows = SAMPLE_WORK / (components * options.covariance.features(dims));
    1 << rows.clamp(SAMPLE_ROWS.0, SAMPLE_ROWS.1).ilog2()
}

/// Candidates like those of a real search, on a sample of a block's rows. They are only priced.
pub struct Rehearsal<'a> {
    options: &'a Options,
    sample: Arc<dyn Source>,
    block: Block,
    mixtures: Vec<Mixture>,
}

impl<'a> Rehearsal<'a> {
    pub fn new(options: &'a Options, sample: Arc<dyn Source>, block_rows: u64, most: usize) -> Result<Self> {
        let (survey, rows) = (Survey::of(&*sample)?, Table::read(&*sample)?.to_matrix());
        let block = Block::new(block_rows, &survey, &rows.select(0..rows.len().min(TILE_ROWS)), options);
        let added = block.regulariser.iter().copied().fold(0.0, f64::max);
        let mixture = |count: usize| {
            // Each component is as wide as an equal part of the sample's volume.
            let variance = survey.mean_variance() * libm::pow(count as f64, -2.0 / rows.dims as f64);
            let means = rows.select((0..count).map(|index| index % rows.len()));
            Mixture::spheres(&means, options.covariance, variance + added)
        };
        let mixtures = (options.clusters.least.min(most)..=most).map(mixture).collect();
        Ok(Self { options, sample, block, mixtures })
    }

    /// The passes of `searches` searches, each on `blocks` blocks at once, and the host's work between those passes.
    pub fn search(&self, blocks: usize, searches: u64) -> Result<(Vec<ExpectedPass>, HostWork)> {
        let options = self.options;
        let rows = Blocked { blocks, ..self.rows(self.block.extent.rows)? };
        let search = Search { rows: &rows, blocks: &vec![self.block.clone(); blocks], options };
        let expecting = u64::from(options.max_iter) + u64::from(!options.clusters.is_single() || self.block.starts > 1);
        let partitioning = if options.init.is_some() { 0 } else { u64::from(MOST_PARTITIONS) + 1 };

        let (mut passes, mut host) = (Vec::new(), HostWork::default());
        for (step, times) in
            [(Step::Expect, expecting), (Step::Open, partitioning)].into_iter().filter(|(_, times)| *times > 0)
        {
            let of_block =
                |block| self.mixtures.iter().map(move |mixture| Candidate::new(block, mixture.clone(), step));
            let candidates: Vec<Candidate> = (0..blocks).flat_map(of_block).collect();
            let stages = search.stages(&Vec::from_iter(&candidates))?;
            host = host + self.updating(blocks) * (times * searches) as f64;
            passes.push(ExpectedPass {
                work: stages[0].0.pass(),
                rows: if blocks == 1 { self.block.extent.rows } else { blocks as u64 * rows.block_rows },
                times: times * searches * stages.len() as u64,
                reads_input: false,
            });
        }
        Ok((passes, host))
    }

    /// The sample, as a block of so many rows.
    fn rows(&self, rows: u64) -> Result<Blocked> {
        let weights = self.options.weights.as_ref().map(|_| Weights::ones(self.sample.shape().rows)).transpose()?;
        Ok(Blocked { weights, ..Blocked::whole(&self.sample, rows) })
    }

    /// One core updates each candidate, so the largest candidate's time cannot be shared between cores.
    fn updating(&self, blocks: usize) -> HostWork {
        let features = self.options.covariance.features(self.sample.shape().dims);
        let each = self.mixtures.iter().map(|mixture| UPDATING_SECONDS * (mixture.len() * features) as f64);
        let largest = each.clone().fold(0.0, f64::max);
        HostWork::serial(largest) + HostWork::parallel(blocks as f64 * each.sum::<f64>() - largest)
    }

    pub fn labelling(&self, rows: u64) -> Result<ExpectedPass> {
        let mixture = &self.mixtures[self.mixtures.len() - 1];
        let mut extent = self.block.extent;
        extent.rows = rows;
        let task = Task::soft((0, extent), mixture, None)?;
        let stage = Expect::new(&self.rows(rows)?, vec![task], true);
        Ok(ExpectedPass { work: stage.pass(), rows, times: 1, reads_input: true })
    }
}
