//! Sums of floats with no rounding, so that their order cannot matter. Each is one wide fixed-point number, whose limbs
//! are integers with room for 2^39 addends. `kernels/jobs/round_sums.cu` does the same on a card.

use crate::launch::Scalar;

pub const LIMB_BITS: u32 = 24;
pub const LIMB_MASK: u64 = (1 << LIMB_BITS) - 1;
/// The limbs' carries reach this many digits beyond the last.
const CARRY_DIGITS: usize = 2;

/// How floats of one type lie in limbs. The lowest bit is worth the least subnormal number.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ExactFormat {
    pub element: Scalar,
    pub fraction_bits: u32,
    pub exponent_bits: u32,
}

impl ExactFormat {
    /// Narrower floats are summed as `f32`.
    pub fn of(element: Scalar) -> Self {
        match element {
            Scalar::F64 => Self { element, fraction_bits: 52, exponent_bits: 11 },
            _ => Self { element: Scalar::F32, fraction_bits: 23, exponent_bits: 8 },
        }
    }

    /// That of infinities and NaNs.
    pub fn top_exponent(self) -> u64 {
        (1 << self.exponent_bits) - 1
    }

    /// The limbs that one value can reach.
    pub fn parts(self) -> u32 {
        (self.fraction_bits + LIMB_BITS).div_ceil(LIMB_BITS)
    }

    pub fn limbs(self) -> usize {
        ((self.top_exponent() as u32 - 2) / LIMB_BITS + self.parts()) as usize
    }

    /// The value must be finite.
    pub fn add(self, limbs: &mut [i64], value: f64) {
        let bits = self.element.encode(value.abs());
        let (exponent, fraction) = (bits >> self.fraction_bits, bits & ((1 << self.fraction_bits) - 1));
        let (mantissa, place) = (fraction | exponent.min(1) << self.fraction_bits, exponent.max(1) as u32 - 1);
        let (shifted, sign) = (u128::from(mantissa) << (place % LIMB_BITS), if value < 0.0 { -1 } else { 1 });
        for (limb, part) in limbs[(place / LIMB_BITS) as usize..].iter_mut().zip(0..self.parts()) {
            *limb = limb.wrapping_add(sign * ((shifted >> (part * LIMB_BITS)) as u64 & LIMB_MASK) as i64);
        }
    }

    /// The nearest float, with ties to even.
    pub fn rounded(self, limbs: &[i64]) -> f64 {
        let sign = if limbs.iter().fold(0, |carry, limb| (carry + limb) >> LIMB_BITS) < 0 { -1 } else { 1 };
        let digits = limbs.iter().chain(&[0; CARRY_DIGITS]).scan(0, |carry, limb| {
            let total = *carry + sign * limb;
            *carry = total >> LIMB_BITS;
            Some(total as u64 & LIMB_MASK)
        });
        // The highest 64 bits, of which the last also says whether any lower one is set.
        let (mut top, mut dropped, mut is_inexact) = (0u64, 0, false);
        for digit in Vec::from_iter(digits).into_iter().rev() {
            let left = LIMB_BITS.saturating_sub(top.leading_zeros());
            top = top << (LIMB_BITS - left) | digit >> left;
            (dropped, is_inexact) = (dropped + left as i32, is_inexact || digit & ((1 << left) - 1) != 0);
        }
        let lowest = 1 - (self.top_exponent() / 2) as i32 - self.fraction_bits as i32;
        let magnitude = match self.element {
            Scalar::F64 => libm::scalbn((top | u64::from(is_inexact)) as f64, lowest + dropped),
            _ => libm::scalbnf((top | u64::from(is_inexact)) as f32, lowest + dropped).into(),
        };
        sign as f64 * magnitude
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sum(element: Scalar, values: &[f64]) -> f64 {
        let format = ExactFormat::of(element);
        let mut limbs = vec![0; format.limbs()];
        values.iter().for_each(|value| format.add(&mut limbs, *value));
        format.rounded(&limbs)
    }

    #[test]
    fn a_sum_is_rounded_once() {
        let (most, least, half_ulp) = (f64::from(f32::MAX), f64::from(f32::from_bits(1)), 2f64.powi(-24));
        assert_eq!(sum(Scalar::F32, &[most, most, least, -most, -most]), least);
        assert_eq!(sum(Scalar::F32, &[most, most]), f64::INFINITY);
        assert_eq!(sum(Scalar::F32, &[1.0, half_ulp]), 1.0);
        assert_eq!(sum(Scalar::F32, &[-1.0, -half_ulp, -least]), -1.0 - 2.0 * half_ulp);
        assert_eq!(sum(Scalar::F64, &[f64::MAX, 5e-324, -f64::MAX]), 5e-324);
        assert_eq!(sum(Scalar::F64, &[0.1; 10]), 1.0);
        assert_eq!(sum(Scalar::F64, &[3.5, -3.5]).to_bits(), 0);
    }
}
