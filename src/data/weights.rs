//! A weight for each row. A weight of 3 is the row three times.

use std::ops::Range;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use super::SpillArray;
use crate::error::{Error, Result};

pub struct Weights {
    values: SpillArray<f64>,
    pub total: f64,
    pub heaviest: f64,
    /// Of those above zero.
    pub lightest: f64,
    /// How many are above zero.
    pub positive: u64,
    /// Every weight is a whole multiple of two to this power.
    pub lowest_bit: i32,
    pub digest: u64,
}

impl Weights {
    /// None of them is negative.
    pub fn new(values: SpillArray<f64>) -> Result<Self> {
        let (mut total, mut heaviest, mut lightest, mut positive, mut lowest_bit) =
            (0.0, 0.0, f64::INFINITY, 0, i32::MAX);
        for &weight in values.iter().filter(|weight| **weight > 0.0) {
            (total, heaviest, lightest) = (total + weight, weight.max(heaviest), weight.min(lightest));
            let (exponent, digits) = ((weight.to_bits() >> 52) as i32 - 1075, weight.to_bits() | 1 << 52);
            (positive, lowest_bit) = (positive + 1, lowest_bit.min(exponent + digits.trailing_zeros() as i32));
        }
        if positive == 0 {
            return Err(Error::input("--weights: every weight is zero"));
        }
        let digest = xxh3_64(bytemuck::cast_slice(&values));
        Ok(Self { values, total, heaviest, lightest, positive, lowest_bit, digest })
    }

    /// For a sample that is only priced.
    pub fn ones(rows: u64) -> Result<Arc<Self>> {
        let mut values = SpillArray::zeroed(rows as usize, &Arc::default())?;
        values.fill(1.0);
        Self::new(values).map(Arc::new)
    }

    pub fn all(&self) -> &[f64] {
        &self.values
    }

    pub fn of(&self, rows: Range<u64>) -> &[f64] {
        &self.values[rows.start as usize..rows.end as usize]
    }
}
