//! Floating-point formats narrower than `f64`, and rounding in every direction.
//!
//! A narrow result is computed in `f64`, rounded to odd if need be so that nothing is rounded twice, then encoded.

use rustc_apfloat::ieee::Double;
use rustc_apfloat::{Float, Round, StatusAnd};

use crate::ptx::{Rounding, Type};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FloatFormat {
    exponent_bits: u32,
    fraction_bits: u32,
    /// The bits of the largest finite value.
    largest: u32,
    /// The bits of infinity, or of NaN in a format that has no infinity.
    beyond: u32,
}

impl FloatFormat {
    pub const F32: Self = Self::standard(8, 23);

    const fn standard(exponent_bits: u32, fraction_bits: u32) -> Self {
        let beyond = ((1 << exponent_bits) - 1) << fraction_bits;
        Self { exponent_bits, fraction_bits, largest: beyond - 1, beyond }
    }

    /// The format of a type or of its halves. `tf32` is taken without its 13 unused bits.
    pub fn of(ty: Type) -> Option<Self> {
        Some(match ty.element() {
            Type::F32 => Self::F32,
            Type::Tf32 => Self::standard(8, 10),
            Type::F16 => Self::standard(5, 10),
            Type::Bf16 => Self::standard(8, 7),
            Type::E5m2 => Self::standard(5, 2),
            Type::E4m3 => Self { largest: 0x7e, beyond: 0x7f, ..Self::standard(4, 3) },
            _ => return None,
        })
    }

    #[inline(always)]
    fn sign(self) -> u32 {
        1u32.wrapping_shl(self.exponent_bits.wrapping_add(self.fraction_bits))
    }

    /// The exponent of the least normal number, biased as in `f64`.
    #[inline(always)]
    fn least_exponent(self) -> u64 {
        1025u64.wrapping_sub(1u64.wrapping_shl(self.exponent_bits.wrapping_sub(1)))
    }

    /// The value in the low bits of `bits`.
    #[inline(always)]
    pub fn decode(self, bits: u32) -> f64 {
        let magnitude = bits & self.sign().wrapping_sub(1);
        let above_least = magnitude.wrapping_shr(self.fraction_bits).saturating_sub(1);
        let units = magnitude.wrapping_sub(above_least.wrapping_shl(self.fraction_bits));
        let unit = self.least_exponent().wrapping_add(above_least.into()).wrapping_sub(self.fraction_bits.into());
        let special = if magnitude == self.beyond && self.beyond & 1 == 0 { f64::INFINITY } else { f64::NAN };
        let value = if magnitude > self.largest { special } else { f64::from(units as i32) * power_of_two(unit) };
        if bits & self.sign() != 0 { -value } else { value }
    }

    /// The NaN with the sign of `nan` and as much of its payload as fits.
    #[inline(always)]
    pub fn narrow_nan(self, nan: f64) -> u32 {
        let payload = (nan.to_bits() << 12 | 1 << 63) >> (64 - self.fraction_bits);
        self.beyond | payload as u32 | if nan.is_sign_negative() { self.sign() } else { 0 }
    }

    /// Any NaN becomes the hardware's: positive, with all other bits set. If `finite`, too large values saturate.
    #[inline(always)]
    pub fn encode(self, value: f64, rounding: Rounding, finite: bool) -> u32 {
        let exponent = (value.to_bits() >> 52 & 0x7ff).max(self.least_exponent());
        let per_unit = power_of_two(2046u64.wrapping_add(self.fraction_bits.into()).wrapping_sub(exponent.min(2045)));
        // Adding 2^52 leaves a whole number in the low bits.
        let units = (to_integer(value * per_unit, rounding).abs() + (1u64 << 52) as f64).to_bits() & 0xffff_ffff;
        let magnitude =
            exponent.wrapping_sub(self.least_exponent()).wrapping_shl(self.fraction_bits).wrapping_add(units);
        let inward =
            rounding == Rounding::TowardZero || rounding == if value < 0.0 { Rounding::Up } else { Rounding::Down };
        let limit = if finite || (inward && value.is_finite()) { self.largest } else { self.beyond };
        let sign = if value.is_sign_negative() { self.sign() } else { 0 };
        if value.is_nan() { self.sign().wrapping_sub(1) } else { sign | magnitude.min(limit.into()) as u32 }
    }
}

/// Of a floating-point type.
pub fn least_normal(ty: Type) -> f64 {
    FloatFormat::of(ty).map_or(f64::MIN_POSITIVE, |format| power_of_two(format.least_exponent()))
}

/// The lowest bit of a word's `index`th element. `tf32` lies above 13 unused ones.
pub fn place_in_word(element: Type, index: u32) -> u32 {
    if element == Type::Tf32 { 13 } else { index * element.bits() }
}

#[inline(always)]
fn power_of_two(biased_exponent: u64) -> f64 {
    f64::from_bits(biased_exponent << 52)
}

#[inline(always)]
pub fn to_integer(value: f64, rounding: Rounding) -> f64 {
    match rounding {
        Rounding::NearestEven => value.round_ties_even(),
        Rounding::NearestAway => value.round(),
        Rounding::TowardZero => value.trunc(),
        Rounding::Down => value.floor(),
        Rounding::Up => value.ceil(),
    }
}

/// `a + b`, rounded to odd. `down` says that the result will be rounded down, where an exact zero is negative.
#[inline(always)]
pub fn sum_to_odd(a: f64, b: f64, down: bool) -> f64 {
    let sum = if down { -(-a - b) } else { a + b };
    let b_part = sum - a;
    to_odd(sum, (a - (sum - b_part)) + (b - b_part))
}

/// Moves `nearest` to its odd neighbour on the side of `error`, unless it is exact or odd already.
#[inline(always)]
fn to_odd(nearest: f64, error: f64) -> f64 {
    let inexact = error.abs() > 0.0;
    let overshot = inexact && (error < 0.0) != (nearest < 0.0);
    f64::from_bits(nearest.to_bits().wrapping_sub(overshot.into()) | u64::from(inexact))
}

/// An integer as `f64`: rounded as asked, or to odd.
pub fn from_integer(value: i128, rounding: Option<Rounding>) -> f64 {
    let nearest = value as f64;
    let error = (value - nearest as i128) as f64;
    rounding.map_or(to_odd(nearest, error), |rounding| nudge(nearest, error, rounding))
}

/// Rounds in the given direction, from the nearest value and the sign of its error.
fn nudge(nearest: f64, error: f64, rounding: Rounding) -> f64 {
    match rounding {
        Rounding::Up if error > 0.0 => nearest.next_up(),
        Rounding::Down if error < 0.0 => nearest.next_down(),
        Rounding::TowardZero => nudge(nearest, error, if nearest < 0.0 { Rounding::Up } else { Rounding::Down }),
        _ => nearest,
    }
}

pub fn directed_fma(a: f64, b: f64, c: f64, rounding: Rounding) -> f64 {
    directed(a.mul_add(b, c), soft(a).mul_add_r(soft(b), soft(c), soft_rounding(rounding)))
}

pub fn directed_quotient(a: f64, b: f64, rounding: Rounding) -> f64 {
    directed(a / b, soft(a).div_r(soft(b), soft_rounding(rounding)))
}

pub fn directed_root(a: f64, rounding: Rounding) -> f64 {
    // Scaled so that the residue cannot underflow.
    let scale = if a < 1.0 { power_of_two(1023 + 256) } else { 1.0 };
    let root = a.sqrt() * scale;
    nudge(a.sqrt(), (-root).mul_add(root, a * scale * scale), rounding)
}

/// Takes a NaN from the CPU's result, whose payloads match the GPU's.
fn directed(nearest: f64, result: StatusAnd<Double>) -> f64 {
    if nearest.is_nan() { nearest } else { f64::from_bits(result.value.to_bits() as u64) }
}

fn soft(value: f64) -> Double {
    Double::from_bits(value.to_bits().into())
}

fn soft_rounding(rounding: Rounding) -> Round {
    match rounding {
        Rounding::NearestEven => Round::NearestTiesToEven,
        Rounding::NearestAway => Round::NearestTiesToAway,
        Rounding::TowardZero => Round::TowardZero,
        Rounding::Down => Round::TowardNegative,
        Rounding::Up => Round::TowardPositive,
    }
}

#[cfg(test)]
mod tests {
    use rustc_apfloat::FloatConvert;
    use rustc_apfloat::ieee::{BFloat, Float8E4M3FN, Float8E5M2, Half, Single};

    use super::*;
    use crate::random::Draws;

    const DIRECTIONS: [Rounding; 5] =
        [Rounding::NearestEven, Rounding::NearestAway, Rounding::TowardZero, Rounding::Down, Rounding::Up];

    /// Any bits but NaN's, often with a short fraction so that ties occur.
    fn single(draws: Draws, index: u64) -> f32 {
        let dropped = draws.below(2 * index, 24);
        Some(f32::from_bits(draws.bits(2 * index + 1) as u32 >> dropped << dropped))
            .filter(|x| !x.is_nan())
            .unwrap_or(f32::INFINITY)
    }

    fn converts_as<T: Float + FloatConvert<Double>>(ty: Type, limit: f64)
    where
        Double: FloatConvert<T>,
    {
        let format = FloatFormat::of(ty).unwrap();
        let scales = [1.0, 2f64.powi(-112), 2f64.powi(-120)].into_iter().cycle();
        let values =
            (0..20_000).map(|index| f64::from(single(Draws::new(1), index))).zip(scales).map(|(x, scale)| x * scale);
        for (value, rounding) in values.filter(|x| x.abs() <= limit).zip(DIRECTIONS.into_iter().cycle()) {
            let expected: T = soft(value).convert_r(soft_rounding(rounding), &mut false).value;
            let bits = format.encode(value, rounding, false);
            assert_eq!(u128::from(bits), expected.to_bits(), "{value:e} to {ty}, {rounding:?}");
            let widened: Double = expected.convert(&mut false).value;
            assert_eq!(u128::from(format.decode(bits).to_bits()), widened.to_bits(), "{bits:#x} from {ty}");
        }
    }

    #[test]
    fn narrow_formats_agree_with_a_software_reference() {
        converts_as::<Single>(Type::F32, f64::INFINITY);
        converts_as::<Half>(Type::F16, f64::INFINITY);
        converts_as::<BFloat>(Type::Bf16, f64::INFINITY);
        converts_as::<Float8E5M2>(Type::E5m2, f64::INFINITY);
        converts_as::<Float8E4M3FN>(Type::E4m3, 448.0);
    }

    #[test]
    fn a_fused_multiply_add_is_rounded_once() {
        for (index, rounding) in (0..100_000).zip(DIRECTIONS.into_iter().cycle()) {
            let [a, b, c] = [0, 1, 2].map(|operand| single(Draws::new(operand), index));
            let [x, y, z] = [a, b, c].map(|value| Single::from_bits(value.to_bits().into()));
            let expected = x.mul_add_r(y, z, soft_rounding(rounding)).value;
            let sum = sum_to_odd(f64::from(a) * f64::from(b), c.into(), rounding == Rounding::Down);
            let bits = FloatFormat::F32.encode(sum, rounding, false);
            assert_eq!(
                u128::from(bits),
                if expected.is_nan() { 0x7fff_ffff } else { expected.to_bits() },
                "{a:e} {b:e} {c:e} {rounding:?}"
            );
        }
    }
}
