//! TD's model: a summary of all rows so far, and the mixture that fits it.

use serde::{Deserialize, Serialize};

use super::cell::{Cell, pool, rows_in, within_variances};
use super::density::Densities;
use super::em::{Em, Fit, part};
use super::search::{Search, price};
use super::{summary, surprise};
use crate::error::{Error, Result};
use crate::workload::gmm::{Component, Covariance, Mixture, Options};
use crate::workload::incremental::Flow;

/// Unless new rows fit badly, the mixture is searched again only when this share of the rows is new, and from scratch
/// at the second share. So searches become rarer as the rows grow.
pub const SEARCH_SHARE: f64 = 1.0 / 8.0;
const RESTART_SHARE: f64 = 1.0 / 2.0;
/// A cluster whose rows round to none has faded away.
const FEWEST_ROWS: f64 = 0.5;
/// No weight falls below this, so that each has a log.
const LEAST_WEIGHT: f64 = 1e-30;

/// Each weight is a number of rows.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Model {
    covariance: Option<Covariance>,
    components: Vec<Component>,
    /// The summary. If it is empty, the components are all that is known of the rows.
    #[serde(default)]
    cells: Vec<Component>,
    /// Each column's variance within a cluster, as of the last search.
    #[serde(default)]
    variances: Vec<f64>,
    #[serde(default)]
    rows_since_search: f64,
    #[serde(default)]
    rows_since_restart: f64,
    /// The evidence against the mixture in the rows since the last search, as a log-likelihood.
    #[serde(default)]
    surprise: f64,
}

impl Model {
    pub fn len(&self) -> usize {
        self.components.len()
    }

    pub fn components(&self) -> &[Component] {
        &self.components
    }

    pub fn rows(&self) -> f64 {
        self.components.iter().map(|component| component.weight).sum()
    }

    pub fn mixture(&self, covariance: Covariance) -> Mixture {
        let rows = self.rows();
        let share = |component: &Component| Component { weight: component.weight / rows, ..component.clone() };
        Mixture { covariance, components: self.components.iter().map(share).collect() }
    }

    pub fn check(&self, form: Covariance, dims: usize) -> Result<()> {
        if let Some(stored) = self.covariance.filter(|stored| *stored != form) {
            return Err(Error::input(format!("this state has {stored} covariances; pass --covariance {stored}")));
        }
        let mixture = self.mixture(form);
        if mixture.dims() != dims {
            return Err(Error::input(format!("its means have {} columns, not {dims}", mixture.dims())));
        }
        mixture.check()?;
        let entries = self.components[0].covariance.len();
        let is_sound = |Component { weight, mean, covariance }: &Component| {
            let has_variances = || (0..dims).all(|column| covariance[form.variance_at(dims, column)] >= 0.0);
            let is_in_range =
                mean.iter().map(|x| x * x).chain(covariance.iter().copied()).all(|x| (x * weight).is_finite());
            let has_shape =
                mean.len() == dims && (covariance.is_empty() || covariance.len() == entries && has_variances());
            *weight > 0.0 && has_shape && is_in_range
        };
        let has_units = [0, dims].contains(&self.variances.len()) && self.variances.iter().all(|x| *x > 0.0);
        match has_units && self.components.iter().chain(&self.cells).all(is_sound) {
            true => Ok(()),
            false => Err(Error::input("its summary of the rows is damaged")),
        }
    }

    pub fn fade(&mut self, factor: f64) {
        let all = self.components.iter_mut().chain(&mut self.cells);
        all.for_each(|part| part.weight = (part.weight * factor).max(LEAST_WEIGHT));
        self.surprise *= factor;
    }

    /// Takes in a block's cells. The first block's own mixture becomes the model's.
    pub fn absorb(&mut self, cells: Vec<Component>, mixture: Vec<Component>, options: &Options) -> Vec<Flow> {
        let (form, dims) = (options.covariance, cells[0].mean.len());
        self.covariance = Some(form);
        if self.components.is_empty() {
            (self.components, self.cells) = (mixture, cells);
            return Vec::new();
        }
        if self.cells.is_empty() {
            self.cells.clone_from(&self.components);
        }
        let before = self.components.clone();
        self.follow(&Cell::all(&cells), options);
        let flows = if self.is_search_due(options, dims) {
            // A mixture at the top of `-k` cannot add components for new rows, so the block's own components compete
            // with its existing ones.
            let is_full = self.len() >= options.clusters.most;
            let pooled = (is_full && !mixture.is_empty()).then(|| [before.clone(), mixture].concat());
            self.search(&Cell::all(&cells), pooled, options);
            self.flows_from(&before)
        } else {
            before.iter().enumerate().map(|(from, part)| Flow { from, to: from, rows: part.weight }).collect()
        };

        self.cells.extend(cells);
        if self.cells.len() > 2 * summary::size(options, dims) {
            self.cells = summary::condensed(&Cell::all(&self.cells), &self.components, options);
        }
        flows
    }

    /// Adds its share of the new rows to each component: one step of incremental EM.
    fn follow(&mut self, new: &[Cell], options: &Options) {
        let (form, rows) = (options.covariance, self.rows());
        if self.variances.is_empty() {
            self.variances = within_variances(&Cell::all(&self.cells), form, options.clusters.most);
        }
        let posteriors = Densities::of(&self.components).posteriors(new, |posterior| posterior);
        let mut surprise = surprise::of_strays(new, &posteriors, rows);

        let em = Em::new(options, &self.variances, rows);
        let Fit { members, .. } = Fit::from_posteriors(new, self.components.clone(), &posteriors);
        for (component, members) in self.components.iter_mut().zip(members).filter(|(_, cells)| !cells.is_empty()) {
            let added = em.regularised(pool(&part(new, &members), form), 0.0);
            surprise += surprise::of_shift(component, &added);
            *component = component.merged(&added, form).made_definite(form);
        }
        self.surprise = (self.surprise + surprise).min(f64::MAX);
        self.rows_since_search += rows_in(new);
        self.rows_since_restart += rows_in(new);
    }

    fn is_search_due(&self, options: &Options, dims: usize) -> bool {
        let has_faded = |parts: &[Component]| parts.iter().any(|part| part.weight < FEWEST_ROWS);
        self.rows_since_search >= SEARCH_SHARE * self.rows()
            || self.surprise > price(options, dims, self.rows())
            || self.len() > options.clusters.most
            || self.len() < options.clusters.least
            || (has_faded(&self.components) && has_faded(&self.cells))
    }

    /// Fits the mixture to the old cells and the new ones.
    fn search(&mut self, new: &[Cell], mut pooled: Option<Vec<Component>>, options: &Options) {
        let restarts = self.rows_since_restart >= RESTART_SHARE * self.rows();
        loop {
            let cells = [&Cell::all(&self.cells), new].concat();
            self.variances = within_variances(&cells, options.covariance, options.clusters.most);
            let em = Em::new(options, &self.variances, rows_in(&cells));
            let search = Search::new(&em, &cells);
            let mut fit = search.improve(self.components.clone());
            if let Some(pooled) = pooled.take() {
                fit = search.challenge_with_pool(fit, pooled);
            }
            self.components = if restarts { search.challenge(fit) } else { fit }.components;
            if !self.forget_faded_clusters() {
                break;
            }
        }
        (self.surprise, self.rows_since_search) = (0.0, 0.0);
        if restarts {
            self.rows_since_restart = 0.0;
        }
    }

    /// Removes the faded cells of faded components from the summary. Returns whether there were any.
    fn forget_faded_clusters(&mut self) -> bool {
        let is_faded = |part: &Component| part.weight < FEWEST_ROWS;
        let (count, mut owners) = (self.cells.len(), self.owners(&self.components).into_iter());
        self.cells
            .retain(|cell| !(owners.next().is_some_and(|owner| is_faded(&self.components[owner])) && is_faded(cell)));
        self.cells.len() < count
    }

    /// Each old cell's likeliest component.
    fn owners(&self, components: &[Component]) -> Vec<usize> {
        Densities::of(components).posteriors(&Cell::all(&self.cells), |posterior| posterior.likeliest)
    }

    fn flows_from(&self, before: &[Component]) -> Vec<Flow> {
        let moves = self.owners(before).into_iter().zip(self.owners(&self.components));
        moves.zip(&self.cells).map(|((from, to), cell)| Flow { from, to, rows: cell.weight }).collect()
    }
}
