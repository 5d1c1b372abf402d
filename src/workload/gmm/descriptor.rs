//! The flags of `gmm`, and what it reads and writes.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use super::files::FILES;
use super::fit::Gmm;
use super::forecast::forecast;
use super::mixture::Covariance;
use super::options::{Options, Starts};
use super::shares::ANSWERS;
use crate::data::{Operand, Shape, Source};
use crate::error::Result;
use crate::flags::{flags, parse_choices};
use crate::workload::{Counts, Descriptor, Forecast, GivenStart, Input, LABELS, Named, Setting, WeightsFrom, Workload};

flags! {
    /// Those that TD has too.
    pub struct SearchFlags {
        /// the number of components, or a range such as 2..20 that BIC chooses from
        k: Option<Counts> => "N",
        /// stop after this many iterations [default: 100]
        max_iter: Option<u32> => "N",
        /// stop once the mean log-likelihood changes by less [default: 1e-3]
        tol: Option<f64> => "X",
        /// decides every random draw [default: 0]
        seed: Option<u64> => "N",
        /// start this many times and keep the best fit [default: from 10 on small data to 1 on large]
        n_init: Option<u32> => "N",
        /// the form of each component's covariance [default: full]
        covariance: Option<Covariance> => "FORM",
        /// added to every variance [default: a millionth of each column's variance within a cluster]
        reg_covar: Option<f64> => "X",
    }
}

flags! {
    pub struct GmmFlags {
        /// the folder of a mixture
        init: Option<Operand> => "HOW",
        /// a file with a weight for each row, or a column of the data; a weight of 3 is the row three times
        weights: Option<WeightsFrom> => "FILE|COLUMN",
    }
    groups {
        search: SearchFlags,
    }
}

parse_choices!(Covariance);

impl SearchFlags {
    pub fn options(self, start: Option<Options>, usual_starts: Starts) -> Result<Options> {
        let clusters = Counts::required(self.k, start.as_ref().map(|start| start.clusters.most))?;
        let usual = start.unwrap_or_else(|| Options::new(clusters));
        Ok(Options {
            clusters,
            covariance: self.covariance.unwrap_or(usual.covariance),
            max_iter: self.max_iter.unwrap_or(usual.max_iter),
            tol: self.tol.unwrap_or(usual.tol),
            reg_covar: self.reg_covar,
            seed: self.seed.unwrap_or(usual.seed),
            n_init: self.n_init.map_or(usual_starts, Starts::Given),
            ..usual
        })
    }
}

impl Named for Options {
    type Flags = GmmFlags;
    type Predictor = Self;

    fn names() -> Vec<&'static str> {
        vec!["gmm"]
    }

    fn from_flags(_: &str, flags: GmmFlags) -> Result<Self> {
        let start = flags.init.as_ref().map(Self::starting_from).transpose()?;
        Ok(Self { weights: flags.weights, ..flags.search.options(start, Starts::Open)? })
    }

    fn predictor(&self, result: &Operand) -> Result<Option<Self>> {
        Ok(Some(Self { max_iter: 0, ..Self::starting_from(result)? }))
    }

    fn keep_defaults_of(&mut self, released: &Self) {
        self.reg_covar = self.reg_covar.or(released.reg_covar);
        self.scaled_start = released.scaled_start;
        if !matches!(self.n_init, Starts::Given(_)) {
            self.n_init = released.n_init;
        }
    }
}

impl Descriptor for Options {
    fn files(&self) -> Result<Vec<String>> {
        Ok(FILES.iter().map(ToString::to_string).collect())
    }

    fn forecast(&self, input: &Input) -> Result<Forecast> {
        forecast(self, input, None)
    }

    fn start(&self, source: Arc<dyn Source>, setting: &Setting) -> Result<Box<dyn Workload>> {
        Ok(Box::new(Gmm::new(self, source, setting)?))
    }

    fn answers(&self) -> &'static [&'static str] {
        ANSWERS
    }

    fn weights(&self) -> Option<&WeightsFrom> {
        self.weights.as_ref()
    }

    fn rereads_rows(&self, _: Shape) -> bool {
        self.max_iter > 0
    }

    fn reads(&self) -> Result<Vec<PathBuf>> {
        let names = FILES.iter().filter(|name| **name != LABELS);
        let start = names.flat_map(|name| self.init.iter().flat_map(|folder| folder.join(name).paths()));
        Ok(start.chain(self.weights.iter().flat_map(WeightsFrom::paths)).collect())
    }

    fn operands(&mut self) -> Vec<&mut Operand> {
        self.init.iter_mut().chain(self.weights.iter_mut().filter_map(WeightsFrom::file_mut)).collect()
    }

    fn given_start(&mut self) -> Option<GivenStart<'_>> {
        let model = self.init.as_ref()?;
        Some(GivenStart { model, file: model.join(FILES[1]), order: &mut self.init_columns })
    }

    fn settle(&mut self, input: &mut Input) -> Result<()> {
        if self.n_init == Starts::Open {
            self.n_init = Starts::Given(self.starts(input.shape().rows, input.shape().dims));
        }
        Ok(())
    }
}

impl fmt::Display for Options {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "gmm, k = {}, {} covariance", self.clusters, self.covariance)
    }
}
