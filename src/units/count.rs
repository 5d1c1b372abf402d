//! Whole numbers as people write large ones.

use crate::error::{Error, Result};

/// Reads `4000000000`, `4_000_000_000`, `4e9`, `2.5e6` or `2^32`, exactly.
pub fn count<T: TryFrom<u128>>(text: &str) -> Result<T> {
    let unreadable = || Error::input("write a whole number, such as 4000, 4e3 or 2^12");
    let value = exact(&text.trim().replace('_', "")).ok_or_else(unreadable)?;
    value.try_into().map_err(|_| Error::input(format!("{text} is too large")))
}

/// A value beyond `u128` saturates.
fn exact(text: &str) -> Option<u128> {
    if let Some((base, power)) = text.split_once('^') {
        return Some(base.parse::<u128>().ok()?.saturating_pow(power.parse().ok()?));
    }
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let fraction = fraction.trim_end_matches('0');
    let zeros = exponent.parse::<u32>().ok()?.checked_sub(fraction.len() as u32)?;
    Some(format!("{whole}{fraction}").parse::<u128>().ok()?.saturating_mul(10u128.saturating_pow(zeros)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_digit_is_kept() {
        for (text, value) in [("1_000", 1000), ("2.5e6", 2_500_000), ("3.0", 3), ("1E+2", 100), ("2^32", 1 << 32)] {
            assert_eq!(count::<u64>(text), Ok(value), "{text}");
        }
        assert_eq!(count::<u64>("18446744073709551615"), Ok(u64::MAX));
    }

    #[test]
    fn a_fraction_a_negative_and_too_much_are_refused() {
        for text in ["1.5", "1e-2", "-1", "", "1e10", "2^200", "1e99"] {
            assert!(count::<u32>(text).is_err(), "{text}");
        }
    }
}
