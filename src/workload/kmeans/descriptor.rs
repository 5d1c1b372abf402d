//! The flags of `kmeans`, and what it reads and writes.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use super::fit::Kmeans;
use super::forecast::forecast;
use super::options::{Algorithm, Init, Metric, Options};
use super::{CENTRES, cpu};
use crate::data::{DISTANCES, Operand, Shape, Source};
use crate::error::{Error, Result};
use crate::flags::{Parse, Value, flags, parse_choices};
use crate::workload::answers::{ALL_DISTANCES, NEAREST};
use crate::workload::{Counts, Descriptor, Forecast, GivenStart, Input, LABELS, Named, Setting, WeightsFrom, Workload};

flags! {
    pub struct KmeansFlags {
        /// the number of clusters, or a range such as 2..20 that a silhouette chooses from [default: that of --init]
        k: Option<Counts> => "N",
        /// how the centres are fitted [default: lloyd]
        algorithm: Option<Algorithm> => "NAME",
        /// sweeps of mini-batches over the rows, fractions too [default: 5, but more on little data and fewer on much]
        epochs: Option<f64> => "X",
        /// kmeans++, random, or a file of centres [default: kmeans++, or random for mini-batches]
        init: Option<Init> => "HOW",
        /// the sizes.npy of the result that --init comes from; mini-batches then average the new rows into its centres
        init_sizes: Option<Operand> => "FILE",
        /// stop after this many iterations, or epochs of mini-batches [default: 300]
        max_iter: Option<u32> => "N",
        /// stop once the centres' squared shifts sum to at most this times the columns' mean variance [default: 1e-4,
        /// or 0 with --max-changed]
        tol: Option<f64> => "X",
        /// decides every random draw [default: 0]
        seed: Option<u64> => "N",
        /// stop once at most this share of the labels has changed
        max_changed: Option<f64> => "SHARE",
        /// start this many times and keep the best fit [default: from 10 on small data to 1 on large]
        n_init: Option<u32> => "N",
        /// what "nearest" means [default: euclidean]
        metric: Option<Metric> => "METRIC",
        /// fit on a seeded sample of this many rows, then label them all
        train_rows: Option<u64> => "N",
        /// write no labels
        no_labels: bool,
        /// a file with a weight for each row, or a column of the data; a weight of 3 is the row three times
        weights: Option<WeightsFrom> => "FILE|COLUMN",
    }
}

parse_choices!(Metric);
parse_choices!(Algorithm);

impl Parse for Init {
    fn parse(value: &Value) -> Result<Self> {
        value.text().map(|text| text.to_owned().into()).or_else(|_| Operand::parse(value).map(Self::File))
    }
}

impl Named for Options {
    type Flags = KmeansFlags;
    type Predictor = Self;

    fn names() -> Vec<&'static str> {
        vec!["kmeans"]
    }

    fn from_flags(_: &str, flags: KmeansFlags) -> Result<Self> {
        let algorithm = flags.algorithm.unwrap_or_default();
        if algorithm == Algorithm::Minibatch && flags.tol.is_some() {
            return Err(Error::input("mini-batches make all their --epochs, so --tol is for --algorithm lloyd"));
        }
        let init = flags.init.unwrap_or(if algorithm == Algorithm::Lloyd { Init::PlusPlus } else { Init::Random });
        let centres = init.given().map(Operand::rows).transpose()?;
        let clusters = Counts::required(flags.k, centres.map(|centres| centres.shape().rows as usize))?;
        let usual = Self::new(clusters.most);
        Ok(Self {
            least_k: Some(clusters.least).filter(|_| !clusters.is_single()),
            weights: flags.weights,
            algorithm,
            epochs: flags.epochs,
            init,
            init_sizes: flags.init_sizes,
            max_iter: flags.max_iter.unwrap_or(usual.max_iter.max(flags.epochs.unwrap_or(0.0).ceil() as u32)),
            tol: flags.tol.unwrap_or(if flags.max_changed.is_some() { 0.0 } else { usual.tol }),
            max_changed: flags.max_changed,
            seed: flags.seed.unwrap_or(usual.seed),
            n_init: flags.n_init,
            metric: flags.metric.unwrap_or(usual.metric),
            train_rows: flags.train_rows,
            labels: !flags.no_labels,
            ..usual
        })
    }

    fn predictor(&self, result: &Operand) -> Result<Option<Self>> {
        let centres = result.join(CENTRES);
        let usual = Self::new(centres.rows()?.shape().rows as usize);
        Ok(Some(Self { init: Init::File(centres), max_iter: 0, metric: self.metric, ..usual }))
    }

    fn keep_defaults_of(&mut self, released: &Self) {
        self.n_init = self.n_init.or(released.n_init);
    }
}

impl Descriptor for Options {
    fn files(&self) -> Result<Vec<String>> {
        Ok([CENTRES].into_iter().chain(self.labels.then_some(LABELS)).map(String::from).collect())
    }

    fn forecast(&self, input: &Input) -> Result<Forecast> {
        self.check(input.shape())?;
        forecast(self, input, self.given_centres(&*input.rows())?.as_ref(), None)
    }

    fn start(&self, source: Arc<dyn Source>, setting: &Setting) -> Result<Box<dyn Workload>> {
        Ok(Box::new(Kmeans::new(self, source, setting)?))
    }

    fn answers(&self) -> &'static [&'static str] {
        &[DISTANCES, ALL_DISTANCES, NEAREST]
    }

    fn weights(&self) -> Option<&WeightsFrom> {
        self.weights.as_ref()
    }

    fn rereads_rows(&self, shape: Shape) -> bool {
        self.max_iter > 0 && self.metric == Metric::Euclidean && self.fitted_rows(shape) == shape.rows
    }

    fn bound_bytes(&self, shape: Shape, free_bytes: u64) -> u64 {
        let fitted = Shape { rows: self.fitted_rows(shape), ..shape };
        if self.max_iter > 0 && self.algorithm == Algorithm::Lloyd {
            cpu::bound_bytes(fitted, self.clusters, free_bytes)
        } else {
            0
        }
    }

    fn takes_colours(&self) -> bool {
        true
    }

    fn reads(&self) -> Result<Vec<PathBuf>> {
        Ok(self
            .init
            .given()
            .into_iter()
            .chain(&self.init_sizes)
            .chain(self.weights.iter().filter_map(WeightsFrom::file))
            .flat_map(Operand::paths)
            .collect())
    }

    fn operands(&mut self) -> Vec<&mut Operand> {
        let centres = if let Init::File(centres) = &mut self.init { Some(centres) } else { None };
        centres
            .into_iter()
            .chain(&mut self.init_sizes)
            .chain(self.weights.iter_mut().filter_map(WeightsFrom::file_mut))
            .collect()
    }

    fn given_start(&mut self) -> Option<GivenStart<'_>> {
        let model = self.init.given()?;
        Some(GivenStart { model, file: model.clone(), order: &mut self.init_columns })
    }

    fn settle(&mut self, input: &mut Input) -> Result<()> {
        self.n_init = self.n_init.or(Some(self.usual_starts(input.shape())));
        if self.algorithm == Algorithm::Minibatch {
            self.epochs = self.epochs.or(Some(self.usual_epochs(input.shape())));
        }
        Ok(())
    }
}

impl fmt::Display for Options {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let batches = if self.algorithm == Algorithm::Minibatch { " by mini-batches" } else { "" };
        write!(f, "kmeans{batches}, k = {}", self.range())
    }
}
