//! What a user can choose, and whether it suits the data.

use serde::{Deserialize, Serialize};

use super::mixture::{Covariance, Mixture};
use crate::data::{Operand, Source};
use crate::error::{Error, Result};
use crate::workload::columns::column_order;
use crate::workload::input::preparation_of;
use crate::workload::{Counts, WeightsFrom, kmeans};

/// Of all candidates together. It bounds their memory, and keeps a task's cells within 32 bits.
const MOST_PARAMETERS: u128 = 1 << 25;
/// By default there are as many starts as can make an iteration each in this many multiply-adds, as for k-means.
const WORK_OF_ALL_STARTS: u128 = 1 << 25;
/// The default regulariser, as a share of each column's variance within a cluster.
pub const RELATIVE_REGULARISER: f64 = 1e-6;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Options {
    #[serde(rename = "k")]
    pub clusters: Counts,
    pub covariance: Covariance,
    /// The folder of a mixture to start from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub init: Option<Operand>,
    /// For each column of the data, its place in `init`, where their names put them in another order.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub init_columns: Option<Vec<usize>>,
    pub max_iter: u32,
    /// Stop once the mean log-likelihood changes by less.
    pub tol: f64,
    /// Added to every variance. Without it, each column gets an amount that follows its spread.
    #[serde(default = "stored_reg_covar")]
    pub reg_covar: Option<f64>,
    pub seed: u64,
    #[serde(default = "stored_n_init")]
    pub n_init: Starts,
    /// Whether the start measures each column by its spread. Only stored options can lack that.
    #[serde(default)]
    pub scaled_start: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub weights: Option<WeightsFrom>,
}

fn stored_reg_covar() -> Option<f64> {
    Some(1e-6)
}

fn stored_n_init() -> Starts {
    Starts::Given(1)
}

/// How often a search is started.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Starts {
    /// Until it is settled.
    Open,
    /// TD chooses for each block, since its model must not depend on how many rows a run has.
    ByBlock,
    #[serde(untagged)]
    Given(u32),
}

impl Options {
    pub fn new(clusters: Counts) -> Self {
        Self {
            clusters,
            covariance: Covariance::Full,
            init: None,
            init_columns: None,
            max_iter: 100,
            tol: 1e-3,
            reg_covar: None,
            seed: 0,
            n_init: Starts::Open,
            scaled_start: true,
            weights: None,
        }
    }

    pub fn starting_from(folder: &Operand) -> Result<Self> {
        let mixture = Mixture::read(folder)?;
        Ok(Self { covariance: mixture.covariance, init: Some(folder.clone()), ..Self::new(mixture.len().into()) })
    }

    /// Of a search on so many rows. Starts from a given mixture would all be alike.
    pub fn starts(&self, rows: u64, dims: usize) -> u32 {
        match self.n_init {
            _ if self.init.is_some() => 1,
            Starts::Given(starts) => starts,
            Starts::Open | Starts::ByBlock => {
                // Factoring a covariance is as much work as a row for each column.
                let work = self.parameters(dims).saturating_mul(u128::from(rows) + dims as u128);
                (WORK_OF_ALL_STARTS / work.max(1)).clamp(1, kmeans::Options::MOST_USUAL_STARTS) as u32
            }
        }
    }

    /// What is added to each column's variance, given those within a cluster.
    pub fn regulariser(&self, variances: &[f64]) -> Vec<f64> {
        variances.iter().map(|variance| self.reg_covar.unwrap_or(RELATIVE_REGULARISER * variance)).collect()
    }

    /// Of all candidates together.
    pub fn parameters(&self, dims: usize) -> u128 {
        let (least, most) = (self.clusters.least as u128, self.clusters.most as u128);
        let components = (most + 1).saturating_sub(least).saturating_mul(least + most) / 2;
        components.saturating_mul(self.covariance.features(dims) as u128)
    }

    pub fn check(&self, dims: usize) -> Result<()> {
        let (Counts { least, most }, parameters) = (self.clusters, self.parameters(dims));
        let fault = if least == 0 || least > most {
            format!("k must be at least 1, and a range must rise; {} is not", self.clusters)
        } else if parameters > MOST_PARAMETERS {
            format!(
                "k = {} on {dims} columns takes {parameters} parameters, and the limit is {MOST_PARAMETERS}; \
                 lower k, or use --covariance diag",
                self.clusters
            )
        } else if !(0.0..f64::INFINITY).contains(&self.tol) {
            format!("--tol must be zero or more, not {}", self.tol)
        } else if let Some(added) = self.reg_covar.filter(|added| !(1e-200..=1e200).contains(added)) {
            format!("--reg-covar must be from 1e-200 to 1e200, not {added:e}")
        } else if self.n_init == Starts::Given(0) {
            "--n-init must be at least 1".to_owned()
        } else {
            return Ok(());
        };
        Err(Error::input(fault))
    }

    /// Checks the options against the data, and reads the mixture of `--init`.
    pub fn checked_start(&self, rows: &dyn Source) -> Result<Option<Mixture>> {
        let shape = rows.shape();
        self.check(shape.dims)?;
        let only_labels = self.max_iter == 0 && self.init.is_some();
        if self.clusters.least as u64 > shape.rows && !only_labels {
            return Err(Error::input(format!(
                "k = {} is more than the {} rows of the data",
                self.clusters, shape.rows
            )));
        }
        Ok(self.given_mixture(shape.dims)?.map(|mixture| mixture.standardized(&preparation_of(rows))))
    }

    /// The mixture of `--init DIR`.
    fn given_mixture(&self, dims: usize) -> Result<Option<Mixture>> {
        let Some(folder) = &self.init else { return Ok(None) };
        let mixture = Mixture::read(folder)?;
        let (count, covariance) = (mixture.len(), mixture.covariance);
        if (self.clusters, self.covariance, dims) != (count.into(), covariance, mixture.dims()) {
            return Err(Error::input(format!(
                "{} holds {count} components of {} columns with {covariance} covariance, but k is {}, the data has \
                 {dims} columns and --covariance is {}",
                folder,
                mixture.dims(),
                self.clusters,
                self.covariance
            )));
        }
        Ok(Some(mixture.with_columns(&column_order(self.init_columns.as_deref(), dims)?)))
    }
}

impl Counts {
    /// If BIC chose an end of the range, and so many rows would allow a count beyond it.
    pub fn warning(self, chosen: usize, rows: u64) -> Option<String> {
        let (end, better) = match chosen {
            _ if self.is_single() || chosen as u64 >= rows => return None,
            _ if chosen == self.most => ("top", "more"),
            2.. if chosen == self.least => ("bottom", "fewer"),
            _ => return None,
        };
        Some(format!("BIC chose {chosen}, the {end} end of the range -k {self}; widen it, as {better} may fit better"))
    }
}
