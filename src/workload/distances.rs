//! Each row's distance to its own centre, measured on the host as its label arrives.

use std::sync::Arc;

use rayon::prelude::*;

use super::Setting;
use super::distance::distance;
use super::shortlists::Shortlists;
use crate::data::{AlignedBytes, ArrayWriter, DISTANCES, Matrix, Source};
use crate::error::Result;
use crate::launch::Scalar;
use crate::ranks::Ranks;

pub struct Distances {
    rows: Arc<dyn Source>,
    centres: Arc<Matrix>,
    file: Option<ArrayWriter>,
    /// The nearest of each centre's own rows.
    pub shortlists: Option<Arc<Shortlists>>,
}

impl Distances {
    /// None unless an answer needs them.
    pub fn if_asked(setting: &Setting, rows: &Arc<dyn Source>, centres: &Arc<Matrix>) -> Result<Option<Arc<Self>>> {
        let share = || setting.share_by_row(DISTANCES, Scalar::F64, &[rows.shape().rows]);
        let file = setting.answers.distances.then(share).transpose()?;
        let shortlists = setting.answers.nearest.map(|count| Shortlists::new(centres.len(), count as usize).into());
        let is_asked = file.is_some() || shortlists.is_some();
        Ok(is_asked.then(|| Arc::new(Self { rows: rows.clone(), centres: centres.clone(), file, shortlists })))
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
            self.file.iter().try_for_each(|file| file.write(first, bytemuck::cast_slice(&distances)))
        })
    }

    pub fn meet(&self, ranks: &Ranks) -> Result<()> {
        self.file.iter().try_for_each(ArrayWriter::flush)?;
        self.shortlists.iter().try_for_each(|shortlists| shortlists.meet(ranks))
    }
}
