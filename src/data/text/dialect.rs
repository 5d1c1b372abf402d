//! Which marks separate the cells and the decimals.

use std::collections::HashSet;

use super::cells::{self, SPACES};
use super::number::{self, Decimal};
use super::sample::{Line, usual_width};

/// The first three hardly occur within a cell, so where they split every line alike they are the delimiter.
const DELIMITERS: [u8; 5] = [b'\t', b';', b'|', b',', SPACES];
const JUDGED_LINES: usize = 100;
const CONVINCING_ROWS: usize = 8;

/// The one that leaves the most numbers, judged on the last records, which are below any title.
/// One that shows the `names` which the user has asked for comes first.
pub fn delimiter(records: &[(usize, &[u8])], names: &HashSet<String>) -> u8 {
    let shows_names = |delimiter: u8| {
        let width = records.last().map_or(0, |(_, record)| cells::split(record, delimiter).count());
        let is_header = |(_, record): &(usize, &[u8])| {
            let found = cells::split(record, delimiter).map(|cell| cells::trimmed(&cells::text(cell)).to_lowercase());
            cells::split(record, delimiter).count() == width && names.is_subset(&found.collect())
        };
        !names.is_empty() && width > 1 && records.iter().take(JUDGED_LINES).any(is_header)
    };
    let records = &records[records.len().saturating_sub(JUDGED_LINES)..];
    let merit = |delimiter: u8| {
        let lines: Vec<Line> = records.iter().map(|(offset, record)| Line::new(*offset, record, delimiter)).collect();
        let lines: Vec<&Line> = lines.iter().filter(|line| line.record.iter().any(u8::is_ascii_digit)).collect();
        let width = usual_width(&lines).unwrap_or(0);
        let rows = || lines.iter().filter(|line| line.cells.len() == width);
        let (numbers, filled) = rows().fold((0, 0), |sums, line| (sums.0 + line.numbers(), sums.1 + line.filled()));
        let clean = rows().filter(|line| line.numbers() == line.filled()).count();
        let parts = width > 1 && numbers > 0;
        let (all_numbers, is_rare) = (2 * clean >= lines.len(), DELIMITERS[..3].contains(&delimiter));
        (shows_names(delimiter), parts && all_numbers, parts && is_rare, parts, 1000 * numbers / filled.max(1))
    };
    DELIMITERS.into_iter().rev().max_by_key(|delimiter| merit(*delimiter)).unwrap_or(b',')
}

/// A cell such as `1,234`, with its line and column.
pub type Doubtful<'a> = (&'a Line<'a>, usize);

/// By the cells that can be read in one way only. If there are none, the first that can be read in two.
pub fn decimal<'a>(rows: &'a [Line<'a>], columns: &[usize]) -> Result<Decimal, Doubtful<'a>> {
    let (mut points, mut commas, mut doubtful) = (0, 0, None);
    for (line, column) in rows.iter().flat_map(|line| columns.iter().map(move |column| (line, *column))) {
        let cell = cells::unquoted(line.cell(column));
        if !cell.iter().any(|byte| b".,".contains(byte)) {
            continue;
        }
        match [Decimal::Point, Decimal::Comma].map(|decimal| number::parse(cell, decimal).is_some()) {
            [true, false] => points += 1,
            [false, true] => commas += 1,
            [true, true] if doubtful.is_none() || cell.contains(&b',') && doubtful.is_some_and(has_point) => {
                doubtful = Some((line, column));
            }
            _ => {}
        }
    }
    match (points, commas) {
        (0, 0) => doubtful.map_or(Ok(Decimal::Unseen), Err),
        _ if commas > points => Ok(Decimal::Comma),
        _ => Ok(Decimal::Point),
    }
}

pub fn has_point((line, column): Doubtful) -> bool {
    line.cell(column).contains(&b'.')
}

/// Lines such as `1,5` may each be one decimal or two integers. If the second halves look like fractions, this is a
/// line that shows it.
pub fn split_decimal<'a>(rows: &'a [Line<'a>]) -> Option<&'a Line<'a>> {
    if !rows.iter().all(may_be_decimal) {
        return None;
    }
    let is_no_integer = |line: &&Line| {
        line.cell(0) == b"-0" || matches!(line.cell(1), [b'0', _, ..]) || !line.cell(1).iter().all(u8::is_ascii_digit)
    };
    let last_digits = HashSet::<u8>::from_iter(rows.iter().flat_map(|line| line.cell(1).last().copied()));
    let are_varied = rows.len() >= CONVINCING_ROWS && last_digits.len() > 5;
    let are_tenths = are_varied && rows.iter().all(|line| line.cell(1).len() == 1);
    let lack_last_zeros = are_varied && rows.len() >= 4 * CONVINCING_ROWS && !last_digits.contains(&b'0');
    let fractions = HashSet::<&[u8]>::from_iter(rows.iter().map(|line| line.cell(1)));
    let are_quarters = rows.len() > 2
        && fractions.iter().all(|fraction| matches!(*fraction, b"0" | b"5" | b"25" | b"75"))
        && (fractions.iter().any(|fraction| fraction.len() > 1) || !last_digits.contains(&b'0'));
    rows.iter().find(is_no_integer).or(rows.first().filter(|_| are_tenths || lack_last_zeros || are_quarters))
}

/// Of a line that was split at commas.
pub fn may_be_decimal(line: &Line) -> bool {
    line.cells.len() == 2 && number::parse(line.record.trim_ascii(), Decimal::Comma).is_some()
}

/// For a header that has no rows to be judged by.
pub fn most_parting(record: &[u8]) -> u8 {
    DELIMITERS[..4].iter().copied().max_by_key(|delimiter| cells::split(record, *delimiter).count()).unwrap_or(b',')
}
