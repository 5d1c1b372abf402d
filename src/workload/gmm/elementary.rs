//! The exp and log of every back end. kernels/gmm/arithmetic.cuh makes the same operations, and so gets the same bits.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

/// Adding this rounds to a whole number, which is then in the low bits.
pub const ROUNDER: f64 = (3u64 << 51) as f64;
/// A density whose log is this far below that of the row's greatest is taken as zero. The ratio is 2e-22.
pub const NEGLIGIBLE_LOG: f64 = -50.0;
/// ln 2 minus its rounded value `LN_2`.
const LN_2_REST: f64 = f64::from_bits(0x3c7a_bc9e_3b39_803f);
const FACTORIALS: [u32; 12] = [1, 1, 2, 6, 24, 120, 720, 5040, 40_320, 362_880, 3_628_800, 39_916_800];

/// exp(x) for x <= 0. It has no branch, so that loops over it are vectorised.
#[inline(always)]
pub fn exp_of_nonpositive(x: f64) -> f64 {
    let rounded = x.mul_add(LOG2_E, ROUNDER);
    let whole = rounded - ROUNDER;
    let rest = whole.mul_add(-LN_2_REST, whole.mul_add(-LN_2, x));
    let mut series: f64 = 1.0 / 479_001_600.0;
    for n in (0..FACTORIALS.len()).rev() {
        series = series.mul_add(rest, 1.0 / f64::from(FACTORIALS[n]));
    }
    let scaled = f64::from_bits(series.to_bits().wrapping_add(rounded.to_bits() << 52));
    if x > NEGLIGIBLE_LOG { scaled } else { 0.0 }
}

/// ln(x) for x >= 1, by the series of 2 artanh.
#[inline(always)]
pub fn log_of_at_least_one(x: f64) -> f64 {
    let power = x.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits()) >> 52;
    let near_one = f64::from_bits(x.to_bits().wrapping_sub(power << 52));
    let ratio = (near_one - 1.0) / (near_one + 1.0);
    let mut series: f64 = 2.0 / 21.0;
    for n in [19.0, 17.0, 15.0, 13.0, 11.0, 9.0, 7.0, 5.0, 3.0, 1.0] {
        series = series.mul_add(ratio * ratio, 2.0 / n);
    }
    f64::from(power as i32).mul_add(LN_2, series * ratio)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Draws;

    #[test]
    fn both_are_within_a_few_roundoffs() {
        for index in 0..100_000 {
            let x = 50.0 * Draws::new(0).unit(index);
            assert!((exp_of_nonpositive(-x) / (-x).exp() - 1.0).abs() < 7e-16, "exp(-{x})");
            assert!((log_of_at_least_one(x.exp()) - x.exp().ln()).abs() <= 7e-16 * x, "log(exp({x}))");
        }
        assert_eq!([0.0, -51.0, f64::NEG_INFINITY].map(exp_of_nonpositive), [1.0, 0.0, 0.0]);
        assert_eq!(log_of_at_least_one(1.0), 0.0);
    }
}
