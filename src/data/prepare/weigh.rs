//! Reads the rows' weights, from a file of their own or from a column.

use rayon::prelude::*;

use crate::data::{AlignedBytes, Missing, Origin, Source, SpillArray};
use crate::error::{Error, Result};

/// With these, a weight times a squared value stays within float64.
const LIGHTEST: f64 = 1e-20;
const HEAVIEST: f64 = 1e20;

pub fn of_file(file: &dyn Source, rows: u64, origin: &Origin) -> Result<SpillArray<f64>> {
    let (name, shape) = (file.name(), file.shape());
    if (shape.rows, shape.dims) != (rows, 1) {
        let (found, dims) = (shape.rows, shape.dims);
        return Err(Error::input(format!(
            "{name} has {found} rows of {dims} columns, and must have one weight for each of the data's {rows} rows"
        )));
    }
    last_column(file, origin, false)
}

/// A missing weight stays NaN if its row is going to be dropped.
pub fn of_last_column(raw: &dyn Source, origin: &Origin) -> Result<SpillArray<f64>> {
    last_column(raw, origin, origin.options.missing == Some(Missing::Drop))
}

fn last_column(source: &dyn Source, origin: &Origin, may_be_missing: bool) -> Result<SpillArray<f64>> {
    let shape = source.shape();
    let mut weights = SpillArray::<f64>::zeroed(shape.rows as usize, &origin.room)?;
    let blocks = weights.par_chunks_mut(shape.block_rows() as usize).enumerate();
    blocks.try_for_each_init(AlignedBytes::default, |buffer, (index, weights)| {
        origin.monitor.cancel.check()?;
        let first = index as u64 * shape.block_rows();
        let values = shape.precision().widened(source.view(first..first + weights.len() as u64, buffer)?);
        weights.iter_mut().zip(values.chunks(shape.dims)).for_each(|(weight, row)| *weight = row[shape.dims - 1] + 0.0);
        Ok::<_, Error>(())
    })?;
    let is_allowed = |weight: f64| weight == 0.0 || (LIGHTEST..=HEAVIEST).contains(&weight);
    match weights.par_iter().position_first(|weight| !(is_allowed(*weight) || may_be_missing && weight.is_nan())) {
        None => Ok(weights),
        Some(row) => Err(Error::input(format!(
            "{}: the weight of row {row} (counted from 0) is {}, and must be 0 or from {LIGHTEST:e} to {HEAVIEST:e}",
            source.name(),
            weights[row]
        ))),
    }
}
