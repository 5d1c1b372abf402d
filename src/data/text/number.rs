//! Numbers as people write them.

use super::cells;
use crate::data::conversion::Number;

/// What programs write where a number is missing.
const MISSING: [&str; 14] =
    ["na", "n/a", "n.a.", "n.d.", "null", "none", "nil", "?", "-", "--", ".", "..", "<na>", "\\n"];
/// People write these too, but one may also name a column.
const UNKNOWN: [&str; 8] = ["missing", "unknown", "error", "err", "nd", "tbd", "pending", "undefined"];
/// They separate thousands whatever the decimal mark is.
const GROUP_MARKS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '\u{2019}'];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Decimal {
    Point,
    Comma,
    /// No mark was seen. A point is read as one, and a comma is refused.
    Unseen,
    /// The same in a file that may group thousands by points, so `1.234` is refused too.
    Either,
}

#[inline]
pub fn parse(cell: &[u8], decimal: Decimal) -> Option<f64> {
    let (cell, mut buffer) = (cells::unquoted(cell), [0; 32]);
    let plain = match buffer.get_mut(..cell.len()) {
        _ if decimal == Decimal::Either && cell.contains(&b'.') && parse(cell, Decimal::Comma).is_some() => {
            return None;
        }
        _ if decimal != Decimal::Comma => fast_float2::parse(cell).ok(),
        Some(swapped) => {
            let swap = |byte: u8| if byte == b',' || byte == b'.' { byte ^ b',' ^ b'.' } else { byte };
            swapped.iter_mut().zip(cell).for_each(|(to, byte)| *to = swap(*byte));
            fast_float2::parse(swapped).ok()
        }
        None => None,
    };
    plain.or_else(|| spelled(cells::trimmed(&cells::text(cell)), decimal))
}

/// With every digit, if it is written as an integer. `value` is what `parse` made of the cell.
#[inline]
pub fn as_written(value: f64, cell: &[u8], decimal: Decimal) -> Number {
    let (mark, mut size, mut has_digits) = (if decimal == Decimal::Comma { b',' } else { b'.' }, 0i128, false);
    for &byte in cell {
        match byte {
            b'0'..=b'9' if size < i128::MAX / 10 => (size, has_digits) = (10 * size + i128::from(byte - b'0'), true),
            b'0'..=b'9' | b'e' | b'E' | b'd' | b'D' if has_digits => return Number::Real(value),
            _ if byte == mark => return Number::Real(value),
            _ => {}
        }
    }
    match has_digits {
        true => Number::Whole(if value < 0.0 { -size } else { size }),
        false if value.is_finite() => Number::Whole(value as i128),
        false => Number::Real(value),
    }
}

/// With thousands in groups, a typographer's minus, Fortran's exponent, or as a truth value.
#[cold]
fn spelled(text: &str, decimal: Decimal) -> Option<f64> {
    if let Some(value) = ["false", "true"].iter().position(|word| text.eq_ignore_ascii_case(word)) {
        return Some(value as f64);
    }
    let (mark, group) = match decimal {
        Decimal::Point => ('.', ','),
        Decimal::Comma => (',', '.'),
        Decimal::Unseen | Decimal::Either => ('.', ' '),
    };
    let digits = text.strip_prefix(['-', '\u{2212}', '\u{2013}', '+']).unwrap_or(text);
    let sign = if digits.len() < text.len() && !text.starts_with('+') { "-" } else { "" };
    let (whole, fraction) = digits.split_once(mark).map_or((digits, None), |(whole, rest)| (whole, Some(rest)));
    let groups: Vec<&str> = whole.split(|c| c == group || GROUP_MARKS.contains(&c)).collect();
    let is_group = |group: &&str| group.len() == 3 && group.bytes().all(|byte| byte.is_ascii_digit());
    let is_grouped = (1..=3).contains(&groups[0].len()) && !whole.starts_with('0') && groups[1..].iter().all(is_group);
    if (groups.len() > 1 && !is_grouped) || whole.starts_with(['-', '+']) || (mark == ',' && fraction == Some("")) {
        return None;
    }
    let fraction = fraction.map(|fraction| format!(".{}", fraction.replace(['D', 'd'], "e"))).unwrap_or_default();
    fast_float2::parse(format!("{sign}{}{fraction}", groups.concat())).ok()
}

/// With either decimal mark. A comma at the end is a delimiter that was not seen as one.
pub fn is_number(cell: &[u8]) -> bool {
    !cell.ends_with(b",") && (parse(cell, Decimal::Point).is_some() || parse(cell, Decimal::Comma).is_some())
}

pub fn doubt_about(shown: &str) -> String {
    format!("{shown} could have a decimal mark or a thousands separator; say --decimal comma or --decimal point")
}

pub fn is_missing(cell: &[u8]) -> bool {
    let text = cells::text(cell).to_lowercase();
    MISSING.contains(&cells::trimmed(&text)) || cells::starts_with_error(cell)
}

/// As `parse`, for a cell that has a digit or is a truth value. A category may be called `Inf` or `Nan`.
pub fn parse_digits(cell: &[u8], decimal: Decimal) -> Option<f64> {
    let may_be_number = cell.iter().any(u8::is_ascii_digit) || matches!(cells::unquoted(cell).len(), 4 | 5);
    may_be_number.then(|| parse(cell, decimal)).flatten()
}

/// Whether `--missing` applies to a cell.
pub fn stands_for_nothing(cell: &[u8]) -> bool {
    cells::is_empty(cell) || is_missing(cell) || parse(cell, Decimal::Point).is_some_and(f64::is_nan)
}

/// Of a cell that is no number: whether it stands for a value, such as `<5`, `12%` or `unknown`, and is no unit.
pub fn is_faulty_value(cell: &[u8]) -> bool {
    let text = cells::text(cell).to_lowercase();
    let bare = text.trim_matches(['<', '>', '=', '~', '%', '$', '\u{20ac}', '\u{a3}', '*', ' ']);
    is_missing(cell) || UNKNOWN.contains(&bare) || is_number(bare.as_bytes())
}
