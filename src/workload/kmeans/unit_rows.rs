//! The cosine metric: among rows and centres of unit length, the nearest centre is the one at the least angle.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::options::Metric;
use crate::data::{AlignedBytes, Matrix, Origin, Precision, Real, Shape, Source};
use crate::error::{Error, Result};
use crate::interp::vectorised;
use crate::workload::distance::add_square;

/// The rows as the metric sees them.
pub fn as_measured(source: Arc<dyn Source>, metric: Metric) -> Arc<dyn Source> {
    match metric {
        Metric::Euclidean => source,
        Metric::Cosine => Arc::new(UnitRows(source)),
    }
}

/// A source's rows, each scaled to unit length as it is read.
struct UnitRows(Arc<dyn Source>);

impl Source for UnitRows {
    fn name(&self) -> String {
        self.0.name()
    }

    fn shape(&self) -> Shape {
        self.0.shape()
    }

    fn origin(&self) -> Option<&Origin> {
        self.0.origin()
    }

    fn read(&self, rows: Range<u64>, bytes: &mut [u8]) -> Result<()> {
        let (dims, precision) = (self.shape().dims, self.shape().precision());
        if bytes.as_ptr().align_offset(self.shape().element.bytes()) != 0 {
            let mut aligned = AlignedBytes::zeroed(bytes.len());
            return self.read(rows, &mut aligned).map(|()| bytes.copy_from_slice(&aligned));
        }
        self.0.read(rows.clone(), bytes)?;
        let first_zero = match precision {
            Precision::F32 => normalise_all::<f32>(bytemuck::cast_slice_mut(bytes), dims),
            Precision::F64 => normalise_all::<f64>(bytemuck::cast_slice_mut(bytes), dims),
        };
        if let Some(row) = first_zero.map(|index| rows.start + index as u64) {
            let fault = format!("row {row} (counted from 0) is all zeros, so it has no direction for --metric cosine");
            return Err(Error::input(fault).at(self.name()));
        }
        Ok(())
    }
}

/// Returns false for a row of zeros. A row with NaN or infinity is left unchanged, so that the input check reports it.
#[inline(always)]
pub fn normalise<T: Real>(row: &mut [T]) -> bool {
    // Magnitudes sort like their bits, with NaN last, and integers are faster to compare.
    let largest = f64::from_bits(row.iter().fold(0, |most, value| f64::abs((*value).into()).to_bits().max(most)));
    if largest == 0.0 || !largest.is_finite() {
        return largest != 0.0;
    }
    // Scaling first keeps the squares in range, and gives all multiples of a row the same result. Float32 rows need no
    // scaling, since they are squared in float64.
    if size_of::<T>() == size_of::<f64>() {
        row.iter_mut().for_each(|value| *value = T::from_f64((*value).into() / largest));
    }
    let scale = length_squared(row).sqrt().recip();
    row.iter_mut().for_each(|value| *value = T::from_f64((*value).into() * scale));
    true
}

/// Summed in fixed lanes, so that the width of SIMD does not change it.
#[inline(always)]
fn length_squared<T: Real>(row: &[T]) -> f64 {
    const LANES: usize = 16;
    let (lines, rest) = row.as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for line in lines {
        (0..LANES).for_each(|lane| sums[lane] = add_square(sums[lane], line[lane].into(), 0.0));
    }
    let whole_lines = if lines.is_empty() { 0.0 } else { sums.iter().sum() };
    rest.iter().fold(whole_lines, |sum, value| add_square(sum, (*value).into(), 0.0))
}

/// Stops at the first row of zeros, and returns its index.
fn normalise_all<T: Real>(rows: &mut [T], dims: usize) -> Option<usize> {
    vectorised(
        pulp::Arch::new(),
        #[inline(always)]
        || {
            for (index, row) in rows.chunks_mut(dims).enumerate() {
                if !normalise(row) {
                    return Some(index);
                }
            }
            None
        },
    )
}

/// Centres from an earlier run are left alone, since scaling again could change their last bit.
pub fn normalise_centres(centres: &mut Matrix) {
    centres.values.par_chunks_mut(centres.dims).for_each(|centre| {
        if (length_squared(centre) - 1.0).abs() >= 1e-12 {
            normalise(centre);
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_multiples_of_a_row_have_one_direction() {
        let row = |factor: f64| Vec::from_iter((-18..19).map(|value| f64::from(value) * factor));
        let length = f64::from((-18..19).map(|value| value * value).sum::<i32>()).sqrt();
        let mut units = [1.0, 49.0, 2f64.powi(900), f64::from_bits(1)].map(row);
        assert!(units.iter_mut().all(|unit| normalise(unit)));
        assert!(units.iter().all(|unit| *unit == units[0]));
        assert!(units[0].iter().zip(row(1.0)).all(|(unit, value)| (unit - value / length).abs() < 2e-16));

        for factor in [1.0, 49.0, 2f64.powi(120), f32::from_bits(1).into()] {
            let mut narrow = Vec::from_iter(row(factor).into_iter().map(|value| value as f32));
            assert!(normalise(&mut narrow));
            assert!(narrow.iter().zip(&units[0]).all(|(narrow, wide)| *narrow == *wide as f32), "{factor}");
        }
    }

    #[test]
    fn zeros_have_none_and_what_is_not_finite_is_left() {
        assert_eq!(normalise_all(&mut [3f32, 4.0, 0.0, -0.0, 0.0, 0.0], 2), Some(1));
        for bad in [f64::NAN, -f64::NAN, f64::NEG_INFINITY] {
            let mut row = [2.0, bad, 5.0];
            assert!(normalise(&mut row));
            assert_eq!(row.map(f64::to_bits), [2.0, bad, 5.0].map(f64::to_bits));
        }
    }
}
