//! The squared distance that every back end must round alike: float64, in column order, never fused.

use crate::data::Real;

#[inline(always)]
pub fn distance<T: Real>(row: &[T], centre: &[f64]) -> f64 {
    row.iter().zip(centre).fold(0.0, |sum, (value, centre)| add_square(sum, (*value).into(), *centre))
}

#[inline(always)]
pub fn add_square(sum: f64, value: f64, centre: f64) -> f64 {
    sum + (value - centre) * (value - centre)
}
