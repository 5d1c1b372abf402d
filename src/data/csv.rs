//! Cells of the CSV that a run writes. A user's text stays text in a spreadsheet.

use std::io::{self, Write};

/// An apostrophe tells a spreadsheet that what looks like a formula is text.
pub fn write_cell(file: &mut impl Write, cell: &[u8]) -> io::Result<()> {
    // Some spreadsheets would split a cell at a semicolon or a tab, and its second half could be a formula.
    let quote: &[u8] = if cell.iter().any(|byte| b",\"\r\n;\t".contains(byte)) { b"\"" } else { b"" };
    file.write_all(quote)?;
    file.write_all(if is_formula(cell) { b"'" } else { b"" })?;
    for part in cell.split_inclusive(|byte| *byte == b'"') {
        file.write_all(part)?;
        file.write_all(if part.ends_with(b"\"") { b"\"" } else { b"" })?;
    }
    file.write_all(quote)
}

fn is_formula(cell: &[u8]) -> bool {
    match cell.trim_ascii_start() {
        _ if matches!(cell, [b'\t' | b'\r', ..]) => true,
        [b'+' | b'-', ..] => !fast_float2::parse(cell).is_ok_and(f64::is_finite),
        text => matches!(text, [b'=' | b'@', ..]),
    }
}
