//! How a file's numbers become those of the rows: rounded, or with every digit.

use std::fmt;

use super::Precision;
use crate::launch::Scalar;

/// From here on, a float may stand for several integers.
const INEXACT_FROM: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Number {
    Whole(i128),
    Real(f64),
}

impl Number {
    pub fn of(element: Scalar, bits: u64) -> Self {
        if element.is_float() { Self::Real(element.decode(bits)) } else { Self::Whole(element.integer(bits)) }
    }

    #[inline]
    fn nearest(self) -> f64 {
        match self {
            Self::Whole(value) => value as f64,
            Self::Real(value) => value,
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Whole(value) => value.fmt(f),
            Self::Real(value) => value.fmt(f),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Conversion {
    /// To the nearest float of this type.
    Rounded(Scalar),
    /// No integer changes, and no fraction is cut off.
    Exact(Scalar),
    /// The same, but what is written as a float is refused even if it is whole.
    Integers(Scalar),
}

impl Conversion {
    /// To a type that the user has named.
    pub fn declared(element: Scalar) -> Self {
        if element.is_float() { Self::Rounded(element) } else { Self::Exact(element) }
    }

    pub fn element(self) -> Scalar {
        let (Self::Rounded(element) | Self::Exact(element) | Self::Integers(element)) = self;
        element
    }

    /// The conversion that leaves values of these types as they are, if they have one type that this only widens.
    pub fn narrower(self, stored: &[Scalar]) -> Option<Self> {
        let first = *stored.first()?;
        let is_widened = self == Self::Rounded(Scalar::F32) && first.bytes() < Scalar::F32.bytes();
        (is_widened && first != Scalar::Bool && stored.iter().all(|each| *each == first)).then_some(Self::Exact(first))
    }

    /// Nothing if the number is refused.
    #[inline]
    pub fn bits(self, number: Number) -> Option<u64> {
        let to = self.element();
        let whole = match (self, number) {
            (Self::Rounded(_), _) => return Some(to.encode(number.nearest())),
            (_, Number::Whole(value)) => value,
            (Self::Integers(_), _) => return None,
            (_, Number::Real(value)) if to.is_float() => return Some(to.encode(value)),
            (_, Number::Real(value)) => {
                (value.fract() == 0.0 && value.abs() < INEXACT_FROM).then_some(value as i128)?
            }
        };
        match to.is_float() {
            true => Some(to.encode(whole as f64)).filter(|bits| to.decode(*bits) as i128 == whole),
            false => to.integers().contains(&whole).then_some(whole as u64),
        }
    }

    /// As `bits`, for a number that is stored as `from`.
    #[inline(always)]
    pub fn convert(self, from: Scalar, bits: u64) -> Option<u64> {
        match self {
            _ if from == self.element() => Some(bits),
            Self::Rounded(to) => Some(to.encode(from.decode(bits))),
            _ => self.bits(Number::of(from, bits)),
        }
    }
}

/// The narrowest type that holds all these. Where none does, it is a type of 64 bits that holds most of their values.
pub fn common_type(types: &[Scalar]) -> Scalar {
    use Scalar::*;
    let holds_all = |wide: &Scalar| {
        let range = wide.integers();
        types.iter().map(|each| each.integers()).all(|each| range.start <= each.start && each.end <= range.end)
    };
    match types {
        [first, rest @ ..] if rest.iter().all(|each| each == first) => *first,
        _ if types.iter().any(|each| each.is_float()) => Precision::holding_all(types).scalar(),
        _ => [U8, I8, U16, I16, U32, I32, U64, I64].into_iter().find(holds_all).unwrap_or(U64),
    }
}

#[cfg(test)]
mod tests {
    use super::Conversion::*;
    use super::Number::*;
    use super::*;
    use Scalar::*;

    #[test]
    fn only_rounding_changes_a_number() {
        let odd = (1 << 53) + 1;
        for (conversion, number, expected) in [
            (Rounded(F64), Whole(odd), Some(Real(2f64.powi(53)))),
            (Exact(F64), Whole(odd), None),
            (Exact(F64), Whole(1 << 60), Some(Real(2f64.powi(60)))),
            (Exact(F64), Whole(i64::MAX.into()), None),
            (Exact(I64), Whole(-odd), Some(Whole(-odd))),
            (Exact(U64), Whole(u64::MAX.into()), Some(Whole(u64::MAX.into()))),
            (Exact(I64), Whole(1 << 63), None),
            (Exact(U64), Whole(-1), None),
            (Exact(I8), Real(-128.0), Some(Whole(-128))),
            (Exact(I8), Real(0.5), None),
            (Exact(I64), Real(2f64.powi(53)), None),
            (Exact(I64), Real(f64::NAN), None),
            (Exact(Bool), Whole(2), None),
            (Integers(I64), Real(1.0), None),
        ] {
            let found = conversion.bits(number).map(|bits| Number::of(conversion.element(), bits));
            assert_eq!(found, expected, "{conversion:?} {number}");
        }
        let pairs = [[U8, I8], [U32, I32], [Bool, U16], [I16, F16], [I32, F32], [Bool, Bool]];
        assert_eq!(pairs.map(|pair| common_type(&pair)), [I16, I64, U16, F32, F64, Bool]);
    }
}
