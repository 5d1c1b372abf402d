//! What the bytes of one value stand for.

use chrono::DateTime;
use num_bigint::BigInt;

use crate::data::conversion::{Conversion, Number};
use crate::launch::{Scalar, little_endian};

const SECONDS_A_DAY: i64 = 86_400;
pub const NANOSECONDS: i64 = 1_000_000_000;
/// Integers below 2^53 and powers of ten up to this one are floats exactly, so their quotient is rounded only once.
const EXACT_POWERS: i32 = 22;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Meaning {
    Number(Scalar),
    /// An integer of any length, with this many digits after the point. Parquet's byte arrays have their highest byte first.
    Decimal {
        scale: i32,
        big_endian: bool,
    },
    Date,
    Timestamp {
        per_second: i64,
        is_utc: bool,
    },
    /// A time of day, or an interval.
    Time,
    Uuid,
    Text,
}

impl Meaning {
    /// The type that suits its numbers, or else what it holds in their place.
    pub fn element(self) -> Result<Scalar, &'static str> {
        match self {
            Self::Number(element) => Ok(element),
            Self::Decimal { scale, .. } => Ok(if scale == 0 { Scalar::I64 } else { Scalar::F64 }),
            Self::Date | Self::Timestamp { .. } | Self::Time => Err("times"),
            Self::Uuid => Err("UUIDs"),
            Self::Text => Err("text"),
        }
    }

    pub fn number(self, bytes: &[u8]) -> Number {
        let Self::Decimal { scale, big_endian } = self else {
            return self.element().map_or(Number::Real(f64::NAN), |element| Number::of(element, little_endian(bytes)));
        };
        match short_integer(bytes, big_endian) {
            Some(whole) if scale == 0 => Number::Whole(whole),
            Some(unscaled) if unscaled.unsigned_abs() < 1 << f64::MANTISSA_DIGITS && scale <= EXACT_POWERS => {
                Number::Real(unscaled as i64 as f64 / 10f64.powi(scale))
            }
            _ => {
                let text = decimal_text(bytes, scale, big_endian);
                let whole = if scale == 0 { &text } else { text.trim_end_matches('0').trim_end_matches('.') };
                whole
                    .parse()
                    .map_or_else(|_| Number::Real(fast_float2::parse(&text).unwrap_or(f64::NAN)), Number::Whole)
            }
        }
    }

    /// Nothing if the conversion refuses the number.
    #[inline(always)]
    pub fn converted(self, bytes: &[u8], conversion: Conversion) -> Option<u64> {
        match self {
            Self::Number(from) => conversion.convert(from, little_endian(bytes)),
            _ => conversion.bits(self.number(bytes)),
        }
    }

    /// As an id, which has no zero byte.
    pub fn text(self, bytes: &[u8]) -> String {
        let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
        let count = short_integer(bytes, false).unwrap_or_default() as i64;
        let known = match self {
            Self::Number(_) => Some(self.number(bytes).to_string()),
            Self::Decimal { scale, big_endian } => Some(decimal_text(bytes, scale, big_endian)),
            Self::Date => DateTime::from_timestamp(count * SECONDS_A_DAY, 0).map(|time| time.date_naive().to_string()),
            Self::Timestamp { per_second, is_utc } => {
                let fraction = count.rem_euclid(per_second) * (NANOSECONDS / per_second);
                let time = DateTime::from_timestamp(count.div_euclid(per_second), fraction as u32);
                time.map(|time| format!("{}{}", time.naive_utc(), if is_utc { "Z" } else { "" }))
            }
            Self::Time => (bytes.len() <= 8).then(|| count.to_string()),
            Self::Uuid => {
                (bytes.len() == 16).then(|| [0..4, 4..6, 6..8, 8..10, 10..16].map(|part| hex(&bytes[part])).join("-"))
            }
            Self::Text => str::from_utf8(bytes).ok().filter(|text| !text.contains('\0')).map(str::to_owned),
        };
        known.unwrap_or_else(|| hex(bytes))
    }
}

/// A signed integer, if it has up to 16 bytes.
fn short_integer(bytes: &[u8], big_endian: bool) -> Option<i128> {
    let byte = |place: usize| bytes[if big_endian { place } else { bytes.len() - 1 - place }];
    let sign = if bytes.is_empty() || byte(0) < 0x80 { 0 } else { -1 };
    (bytes.len() <= 16).then(|| (0..bytes.len()).fold(sign, |number, place| number << 8 | i128::from(byte(place))))
}

fn decimal_text(bytes: &[u8], scale: i32, big_endian: bool) -> String {
    let read = if big_endian { BigInt::from_signed_bytes_be } else { BigInt::from_signed_bytes_le };
    let long = || read(bytes).to_string();
    let unscaled = short_integer(bytes, big_endian).map_or_else(long, |short| short.to_string());
    let (sign, digits) = unscaled.split_at(usize::from(unscaled.starts_with('-')));
    let scale = scale as usize;
    let digits = "0".repeat((scale + 1).saturating_sub(digits.len())) + digits;
    let (whole, fraction) = digits.split_at(digits.len() - scale);
    [sign, whole, if scale > 0 { "." } else { "" }, fraction].concat()
}
