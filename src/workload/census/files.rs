//! A finished census in the data's own units, as `sizes.npy` and `clusters.csv`.

use std::io::{self, BufWriter, Write};

use super::tally::Tally;
use crate::data::{Precision, Preparation, write_cell};
use crate::error::{Error, Result};
use crate::launch::Scalar;
use crate::workload::Setting;
use crate::workload::answers::{CLUSTERS, SIZES};

pub struct Clusters<'a> {
    pub tally: Tally,
    pub names: &'a [String],
    /// The columns that the tally has, each with its shift.
    pub averaged: &'a [(usize, f64)],
    pub is_weighted: bool,
    pub precision: Precision,
    pub preparation: &'a Preparation,
}

impl Clusters<'_> {
    pub fn len(&self) -> usize {
        self.tally.counts.len()
    }

    /// The number of its rows, or their weight.
    pub fn size(&self, cluster: usize) -> f64 {
        if self.is_weighted { self.tally.of_cluster(cluster)[0].total() } else { self.tally.counts[cluster] as f64 }
    }

    /// In the prepared rows, for the column with this index among the averaged ones.
    pub fn mean(&self, cluster: usize, index: usize) -> f64 {
        self.tally.of_cluster(cluster)[1 + index].total() / self.size(cluster)
    }

    /// Without the last digits that scaling has blurred, so that a share of 0 is 0.
    pub fn in_own_units(&self, column: usize, value: f64) -> f64 {
        let Some(scale) = self.preparation.scales.get(column) else { return value };
        let digits = if self.precision == Precision::F32 { 6 } else { 13 };
        let last = libm::log10(scale * value.abs().max(1.0)).floor() as i32 - digits;
        let own = value * scale + self.preparation.means[column];
        format!("{:.0}e{last}", own / libm::exp10(last.into())).parse().unwrap_or(own) + 0.0
    }

    pub fn save(&self, setting: &Setting) -> Result<()> {
        let shape = [self.len() as u64];
        let weights = || Vec::from_iter((0..self.len()).map(|cluster| self.size(cluster)));
        match self.is_weighted {
            true => setting.save(SIZES, Scalar::F64, &shape, bytemuck::cast_slice(&weights())),
            false => setting.save(SIZES, Scalar::I64, &shape, bytemuck::cast_slice(&self.tally.counts)),
        }?;
        let unwritable = |cause| Error::writing(&setting.sink.path_of(CLUSTERS), cause);
        match setting.ranks.is_first() {
            true => setting.sink.write_file(CLUSTERS, |file| self.write_csv(BufWriter::new(file)).map_err(unwritable)),
            false => Ok(()),
        }
    }

    fn write_csv(&self, mut file: impl Write) -> io::Result<()> {
        let own = &["cluster", "size", "rows"][..if self.is_weighted { 3 } else { 2 }];
        let columns = self.averaged.iter().map(|(column, _)| *column).enumerate();
        let named = Vec::from_iter(columns.filter(|(_, column)| !self.names[*column].is_empty()));
        write!(file, "{}", own.join(","))?;
        for name in named.iter().map(|(_, column)| self.names[*column].as_str()) {
            file.write_all(if own.contains(&name) { b",mean_" } else { b"," })?;
            write_cell(&mut file, name.as_bytes())?;
        }
        for cluster in 0..self.len() {
            let size = self.size(cluster);
            write!(file, "\n{cluster},{size}")?;
            if self.is_weighted {
                write!(file, ",{}", self.tally.counts[cluster])?;
            }
            for &(index, column) in &named {
                match size > 0.0 {
                    true => write!(file, ",{:?}", self.in_own_units(column, self.mean(cluster, index))),
                    false => write!(file, ","),
                }?;
            }
        }
        writeln!(file).and_then(|()| file.flush())
    }
}
