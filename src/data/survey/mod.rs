//! One read of all rows before any work: it refuses values that cannot be clustered and finds each column's range.

pub(super) mod column;
mod on_card;

use std::ops::Range;

use column::{Column, LARGEST_VALUE, summarise};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::matrix::Matrix;
use super::table::Table;
use super::{AlignedBytes, Missing, Precision, Real, Shape, Source};
use crate::error::{Error, Result};
use crate::monitor::Monitor;
use crate::ranks::Ranks;
use crate::units::{GIB, MIB};

/// Segments are merged in order and their bounds depend on the shape alone, so no count of threads or ranks changes a
/// bit. There is one for each GiB, within these bounds.
const SEGMENTS: (u64, u64) = (256, 4096);
/// The summaries of segments that wait to be merged. Those of wide rows take several rounds.
const ROUND_BYTES: u64 = 8 * MIB;
/// Fewer columns than this are quicker to merge than to hand to another core.
const COLUMNS_A_TASK: usize = 64;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Survey {
    pub columns: Vec<Column>,
    /// A hash of every value.
    pub digest: u64,
}

impl Survey {
    pub fn of(source: &dyn Source) -> Result<Self> {
        Self::of_first(source, source.shape().rows)
    }

    pub fn of_first(source: &dyn Source, rows: u64) -> Result<Self> {
        Self::of_segments(&Ranks::default(), source, Shape { rows, ..source.shape() }, &Monitor::default())
    }

    /// Each rank reads an even part.
    pub fn among(ranks: &Ranks, source: &dyn Source, monitor: &Monitor) -> Result<Self> {
        Self::of_segments(ranks, source, source.shape(), monitor)
    }

    fn of_segments(ranks: &Ranks, source: &dyn Source, shape: Shape, monitor: &Monitor) -> Result<Self> {
        let wanted = (shape.bytes() / GIB).clamp(SEGMENTS.0, SEGMENTS.1);
        let segment_rows = shape.rows.div_ceil(wanted).next_multiple_of(shape.block_rows());
        let of_segment = |index: u64| {
            let rows = index * segment_rows..shape.rows.min((index + 1) * segment_rows);
            match shape.precision() {
                Precision::F32 => Self::of_segment::<f32>(source, rows, monitor),
                Precision::F64 => Self::of_segment::<f64>(source, rows, monitor),
            }
        };
        let of_several = |segments: Range<u64>| -> Vec<Result<Self>> {
            let Some(memory) = source.on_card() else { return segments.into_par_iter().map(of_segment).collect() };
            match on_card::segments((&**memory, source.stored_element()), shape, segment_rows, segments.clone()) {
                Err(error) => vec![Err(error)],
                Ok(found) => match segments.zip(&found).find(|(_, (columns, _))| columns.iter().any(Column::is_spoilt))
                {
                    // The host finds the value, and names it.
                    Some((spoilt, _)) => vec![of_segment(spoilt)],
                    None => found.into_iter().map(|(columns, digest)| Ok(Self { columns, digest })).collect(),
                },
            }
        };
        let (segments, count) = (shape.rows.div_ceil(segment_rows), ranks.count() as u64);
        let round = (ROUND_BYTES / (shape.dims * size_of::<Column>()) as u64).max(count);
        let mut survey = Self { columns: vec![Column::EMPTY; shape.dims], digest: 0 };
        for first in (0..segments).step_by(round as usize) {
            let start_of = |rank: usize| first + round.min(segments - first) * rank as u64 / count;
            let mine = of_several(start_of(ranks.index())..start_of(ranks.index() + 1));
            let all = ranks.gather(mine.into_iter().collect::<Result<Vec<_>>>()?)?;
            survey.absorb_segments(&Vec::from_iter(all.into_iter().flatten()));
        }
        Ok(survey)
    }

    pub fn means_and_variances(&self) -> impl Iterator<Item = (f64, f64)> {
        self.columns.iter().map(|column| (column.mean, column.variance()))
    }

    pub fn mean_variance(&self) -> f64 {
        self.columns.iter().map(Column::variance).sum::<f64>() / self.columns.len() as f64
    }

    fn of_segment<T: Real>(source: &dyn Source, rows: Range<u64>, monitor: &Monitor) -> Result<Self> {
        let shape = source.shape();
        let mut survey = Self { columns: vec![Column::EMPTY; shape.dims], digest: 0 };
        let mut buffer = AlignedBytes::default();
        for start in rows.clone().step_by(shape.block_rows() as usize) {
            let block = start..rows.end.min(start + shape.block_rows());
            let bytes = source.view(block, &mut buffer)?;
            monitor.proceed(bytes.len() as u64)?;
            let values: &[T] = bytemuck::cast_slice(bytes);
            let lanes = pulp::Arch::new().dispatch(
                #[inline(always)]
                || summarise(values, shape.dims),
            );
            if lanes.iter().any(Column::is_spoilt) {
                let is_missing = source.origin().is_some() && values.iter().any(|value| f64::is_nan((*value).into()));
                let advised = |error: Error| if is_missing { error.followed_by(Missing::ADVICE) } else { error };
                let checked = check_values(values, shape.dims, |row| start + row as u64);
                checked.map_err(|error| advised(error).at(source.name()))?;
            }
            survey.absorb(lanes, bytes);
        }
        Ok(survey)
    }

    fn absorb_segments(&mut self, segments: &[Self]) {
        segments.iter().for_each(|segment| self.digest = xxh3_64_with_seed(&segment.digest.to_le_bytes(), self.digest));
        self.columns.par_chunks_mut(COLUMNS_A_TASK).enumerate().for_each(|(task, columns)| {
            for segment in segments {
                let parts = &segment.columns[task * COLUMNS_A_TASK..];
                columns.iter_mut().zip(parts).for_each(|(column, part)| column.merge(part));
            }
        });
    }

    fn absorb(&mut self, lanes: Vec<Column>, bytes: &[u8]) {
        self.digest = xxh3_64_with_seed(bytes, self.digest);
        let dims = self.columns.len();
        lanes.iter().enumerate().for_each(|(lane, part)| self.columns[lane % dims].merge(part));
    }
}

/// `row_number` says where each of these rows lies in its source.
pub fn check_values<T: Real>(values: &[T], dims: usize, row_number: impl Fn(usize) -> u64) -> Result<()> {
    let mut values = values.iter().map(|value| (*value).into()).enumerate();
    let Some((index, value)) = values.find(|(_, value): &(_, f64)| value.is_nan() || value.abs() > LARGEST_VALUE)
    else {
        return Ok(());
    };
    let fault = match value {
        _ if value.is_nan() => "NaN".to_owned(),
        _ if value.is_infinite() => "infinite".to_owned(),
        _ => format!("{value:e}, beyond the {LARGEST_VALUE:e} whose squares can be summed"),
    };
    let (row, column) = (row_number(index / dims), index % dims);
    Err(Error::input(format!("row {row}, column {column} (counted from 0) is {fault}")))
}

/// All rows of a small file, such as centres, once their values have been checked.
pub fn checked_matrix(source: &dyn Source) -> Result<Matrix> {
    let table = Table::read(source)?;
    Survey::of(&table).map(|_| table.to_matrix())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Table;
    use crate::launch::Scalar;

    const SHAPE: Shape = Shape { rows: 100_001, dims: 3, element: Scalar::F64 };

    #[test]
    fn variance_and_range_survive_a_far_origin() {
        let table = Table::from_fn(SHAPE, |row, column| [4.2e9 + row as f64, 0.0, -(row as f64) / 4.0][column]);
        let survey = Survey::of(&table).unwrap();
        let of_row_numbers = (100_001f64.powi(2) - 1.0) / 12.0;
        assert!((survey.mean_variance() / (of_row_numbers * (1.0 + 1.0 / 16.0) / 3.0) - 1.0).abs() < 1e-9);
        let ranges: Vec<_> = survey.columns.iter().map(|column| (column.smallest, column.largest)).collect();
        assert_eq!(ranges, [(4.2e9, 4.2e9 + 1e5), (f64::INFINITY, 0.0), (0.25, 25_000.0)]);
    }

    #[test]
    fn wide_rows_are_each_counted_once_in_several_rounds() {
        let table = Table::from_fn(Shape { rows: 11, dims: 50_000, ..SHAPE }, |row, _| row as f64);
        assert!((Survey::of(&table).unwrap().mean_variance() - 10.0).abs() < 1e-9);
    }

    #[test]
    fn the_first_bad_value_is_named() {
        for (bad, fault) in [(f64::NAN, "is NaN"), (f64::NEG_INFINITY, "is infinite"), (1e200, "is 1e200")] {
            let table = Table::from_fn(SHAPE, |row, column| if row >= 54_321 && column == 2 { bad } else { 1.0 });
            let message = Survey::of(&table).unwrap_err().to_string();
            assert!(message.contains(&format!("row 54321, column 2 (counted from 0) {fault}")), "{message}");
        }
    }
}
