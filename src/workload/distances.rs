//! Each row's distance to its own centre or to all, measured on the host as its label arrives.

use std::sync::Arc;

use rayon::prelude::*;

use super::Setting;
use super::answers::ALL_DISTANCES;
use super::distance::{distance, distance_by_lanes};
use super::shortlists::Shortlists;
use crate::data::{AlignedBytes, ArrayWriter, DISTANCES, Matrix, Source};
use crate::error::Result;
use crate::launch::Scalar;
use crate::ranks::Ranks;

pub struct Distances {
    rows: Arc<dyn Source>,
    centres: Arc<Matrix>,
    file: Option<ArrayWriter>,
    to_all: Option<ArrayWriter>,
    /// The nearest of each centre's own rows.
    pub shortlists: Option<Arc<Shortlists>>,
}

impl Distances {
    /// None unless an answer needs them.
    pub fn if_asked(setting: &Setting, rows: &Arc<dyn Source>, centres: &Arc<Matrix>) -> Result<Option<Arc<Self>>> {
        let share = || setting.share_by_row(DISTANCES, Scalar::F64, &[rows.shape().rows]);
        let file = setting.answers.distances.then(share).transpose()?;
        let share = || setting.share_by_row(ALL_DISTANCES, Scalar::F64, &[rows.shape().rows, centres.len() as u64]);
        let to_all = setting.answers.all_distances.then(share).transpose()?;
        let shortlists = setting.answers.nearest.map(|count| Shortlists::new(centres.len(), count as usize).into());
        let is_asked = file.is_some() || to_all.is_some() || shortlists.is_some();
        Ok(is_asked.then(|| Arc::new(Self { rows: rows.clone(), centres: centres.clone(), file, to_all, shortlists })))
    }

    pub fn add(&self, first_row: u64, labels: &[i32]) -> Result<()> {
        let shape = self.rows.shape();
        labels.par_chunks(shape.block_rows() as usize).enumerate().try_for_each(|(index, labels)| {
            let (first, mut buffer) = (first_row + index as u64 * shape.block_rows(), AlignedBytes::default());
            let values = shape.precision().widened(self.rows.view(first..first + labels.len() as u64, &mut buffer)?);
            let measure = |(row, (values, label)): (u64, (&[f64], &i32))| {
                let squared = distance(values, self.centres.row(*label as usize));
                self.shortlists.iter().for_each(|shortlists| shortlists.offer(*label as usize, squared, row));
                squared.sqrt()
            };
            let distances = Vec::from_iter((first..).zip(values.chunks(shape.dims).zip(labels)).map(measure));
            self.to_all.iter().try_for_each(|file| self.write_to_all(file, first, &values))?;
            self.file.iter().try_for_each(|file| file.write(first, bytemuck::cast_slice(&distances)))
        })
    }

    /// A few rows at a time, since there may be far more centres than columns.
    fn write_to_all(&self, file: &ArrayWriter, first_row: u64, values: &[f64]) -> Result<()> {
        const DISTANCES_AT_ONCE: usize = 1 << 15;
        let (centres, rows) = (&*self.centres, DISTANCES_AT_ONCE.div_ceil(self.centres.len()));
        values.par_chunks(rows * centres.dims).enumerate().try_for_each(|(index, values)| {
            let of_row = |row| centres.rows().map(move |centre| distance_by_lanes(row, centre).sqrt());
            let distances = Vec::from_iter(values.chunks(centres.dims).flat_map(of_row));
            file.write(first_row + (index * rows) as u64, bytemuck::cast_slice(&distances))
        })
    }

    pub fn meet(&self, ranks: &Ranks) -> Result<()> {
        self.file.iter().chain(&self.to_all).try_for_each(ArrayWriter::flush)?;
        self.shortlists.iter().try_for_each(|shortlists| shortlists.meet(ranks))
    }
}
