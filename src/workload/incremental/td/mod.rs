//! TD, the top-down algorithm. The devices fit a mixture to each block, and the block's rows are summed up in small
//! cells within its components. The model keeps a bounded number of such cells, and fits its own mixture to them.

mod bisect;
mod cell;
mod density;
mod em;
mod host_work;
mod merge;
mod model;
mod overlap;
mod search;
mod study;
mod summary;
mod surprise;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::model::Model;
use self::study::Findings;
use super::{Flow, Learner, Surveyed, Window, Windows};
use crate::data::{Shape, Source, Table};
use crate::error::Result;
use crate::workload::gmm::{self, Blocked, Component, Extent, Mixture, Rehearsal, Shares};
use crate::workload::{Answers, ExpectedPass, HostWork, Input, Labels, Setting, Summary, Sweep};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Td(pub gmm::Options);

impl Learner for Td {
    const NAME: &str = "td";
    const FILES: &[&str] = gmm::FILES;
    const ANSWERS: &[&str] = gmm::ANSWERS;
    const ITEMS: &str = "rows";
    type Model = Model;
    type Findings = Findings;

    fn check(&self, dims: usize) -> Result<()> {
        self.0.check(dims)
    }

    fn check_model(&self, model: &Model, dims: usize) -> Result<()> {
        model.check(self.0.covariance, dims)
    }

    fn forecast(&self, windows: &Windows, input: &Input) -> Result<(Vec<ExpectedPass>, HostWork)> {
        let Window { blocks, precision, .. } = &windows.typical;
        let (block, options) = (&blocks[0], &self.0);
        let rows = block.len() as u64;
        let shape = Shape {
            rows: gmm::rehearsal_rows(options, block.dims).min(rows),
            dims: block.dims,
            element: precision.scalar(),
        };
        let sample = Table::from_fn(shape, |row, column| block.row((row * rows / shape.rows) as usize)[column]);
        let rehearsal = Rehearsal::new(options, Arc::new(sample), rows, options.clusters.most.min(block.len()))?;

        let (at_once, searches) = if blocks.len() as u64 * windows.count > 1 && study::needs_summary(block, options) {
            let at_once = study::blocks_at_once(options, block.dims).min(blocks.len());
            (at_once, windows.count * blocks.len().div_ceil(at_once) as u64 * u64::from(study::later_starts(options)))
        } else {
            (1, options.starts(rows, block.dims).into())
        };
        let (mut passes, host) = rehearsal.search(at_once, searches)?;
        passes.push(rehearsal.labelling(input.shape().rows)?);
        Ok((passes, host + host_work::host_work(options, &*input.rows(), rows)))
    }

    fn study(&self, window: &Window, devices: &mut dyn Sweep) -> Result<Vec<Findings>> {
        study::study(window, &self.0, devices)
    }

    fn fade(&self, model: &mut Model, factor: f64) {
        model.fade(factor);
    }

    fn absorb(&self, model: &mut Model, findings: Findings) -> Vec<Flow> {
        model.absorb(findings.cells(model.components(), &self.0), findings.mixture, &self.0)
    }

    fn cluster_count(&self, model: &Model) -> usize {
        model.len()
    }

    fn label(
        &self,
        model: &Model,
        (rows, survey): Surveyed,
        labels: Labels,
        setting: &Setting,
        devices: &mut dyn Sweep,
    ) -> Result<()> {
        let extent = Extent::new(rows.shape().rows, survey, &[]);
        let mixture = model.mixture(self.0.covariance).read_back(&setting.preparation);
        gmm::label(&Blocked::whole(rows, extent.rows), extent, &mixture, labels, devices).map(drop)
    }

    fn answer(
        &self,
        model: &Model,
        numbers: &[i32],
        rows: &Arc<dyn Source>,
        setting: &Setting,
        devices: &mut dyn Sweep,
    ) -> Result<()> {
        let mixture = numbered(model.mixture(self.0.covariance), numbers).read_back(&setting.preparation);
        Shares::write(rows, &mixture, setting, devices)
    }

    fn expect_answers(&self, input: &Input, answers: Answers) -> Result<Option<ExpectedPass>> {
        Shares::expected(input, self.0.clusters.most, self.0.covariance, answers)
    }

    fn save(&self, model: &Model, numbers: &[i32], setting: &Setting) -> Result<Summary> {
        numbered(model.mixture(self.0.covariance), numbers).save(setting)?;
        let warnings = Vec::from_iter(self.0.clusters.warning(model.len(), model.rows().round() as u64));
        Ok(Summary { clusters: model.len(), warnings, ..Summary::default() })
    }
}

/// With each component in the place of its number. A number that none has gets a component of no weight.
fn numbered(mixture: Mixture, numbers: &[i32]) -> Mixture {
    let (covariance, dims) = (mixture.covariance, mixture.dims());
    let unused = Component { weight: 0.0, mean: vec![0.0; dims], covariance: covariance.spherical(dims, 1.0) };
    let mut components = vec![unused; numbers.iter().max().map_or(0, |last| *last as usize + 1)];
    numbers.iter().zip(mixture.components).for_each(|(number, component)| components[*number as usize] = component);
    Mixture { covariance, components }
}
