//! What a clustering can write beside its model and its labels.

use serde::{Deserialize, Serialize};

use crate::data::{DISTANCES, PROBABILITIES};
use crate::error::{Error, Result};
use crate::flags::flags;

pub const SIZES: &str = "sizes.npy";
pub const CLUSTERS: &str = "clusters.csv";
pub const ALL_DISTANCES: &str = "all_distances.npy";
pub const NEAREST: &str = "nearest.npy";
pub const LOG_DENSITY: &str = "log_density.npy";

flags! {
    #[derive(Debug, Copy, PartialEq, Serialize, Deserialize)]
    #[serde(default)]
    pub struct Answers under "Answers" {
        /// Write each row's distance to its centre as distances.npy; for kmeans and mean-shift
        distances: bool,
        /// Write each row's distance to every centre as all_distances.npy; for kmeans
        all_distances: bool,
        /// Write the numbers of the N rows nearest to each centre as nearest.npy; for kmeans
        nearest: Option<u32> => "N",
        /// Write each row's probability in each component as probabilities.npy, and log_density.npy; for gmm and td
        probabilities: bool,
        /// Write the log of the mixture's density at each row as log_density.npy; for gmm and td
        log_density: bool,
    }
}

impl Answers {
    /// Each that is asked for, as its flag and its file.
    fn asked(self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let all = [
            (self.distances, "--distances", DISTANCES),
            (self.all_distances, "--all-distances", ALL_DISTANCES),
            (self.nearest.is_some(), "--nearest", NEAREST),
            (self.probabilities, "--probabilities", PROBABILITIES),
            (self.needs_densities(), "--log-density", LOG_DENSITY),
        ];
        all.into_iter().filter_map(|(is_asked, flag, file)| is_asked.then_some((flag, file)))
    }

    pub fn files(self) -> Vec<String> {
        self.asked().map(|(_, file)| file.to_owned()).collect()
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn needs_densities(self) -> bool {
        self.probabilities || self.log_density
    }

    /// `offered` are the files that the workload can write.
    pub fn check(self, offered: &[&str], workload: impl std::fmt::Display) -> Result<()> {
        let takers = |file| match file {
            DISTANCES => "kmeans and mean-shift",
            ALL_DISTANCES | NEAREST => "kmeans",
            _ => "gmm and td",
        };
        match self.asked().find(|(_, file)| !offered.contains(file)) {
            Some((flag, file)) => Err(Error::input(format!("{flag} is for {}, and this is {workload}", takers(file)))),
            None if self.nearest == Some(0) => Err(Error::input("--nearest must be at least 1")),
            None => Ok(()),
        }
    }

    /// These, and `earlier` where these say nothing.
    pub fn or(self, earlier: Self) -> Self {
        Self {
            distances: self.distances || earlier.distances,
            all_distances: self.all_distances || earlier.all_distances,
            nearest: self.nearest.or(earlier.nearest),
            probabilities: self.probabilities || earlier.probabilities,
            log_density: self.log_density || earlier.log_density,
        }
    }
}
