//! A run's labels in other forms: beside the user's ids, and as pictures.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::Path;

use super::picture::Style;
use super::stored::{Stored, unreadable};
use super::{Origin, Source, npy};
use crate::error::{Error, Result};

pub const LABELS: &str = "labels.npy";
pub const LABELS_CSV: &str = "labels.csv";
pub const SEGMENTS: &str = "segments.png";
const QUANTISED: &str = "quantised.png";

/// What `write_label_views` may write.
pub const LABEL_VIEWS: [&str; 3] = [LABELS_CSV, SEGMENTS, QUANTISED];

/// What `write_label_views` writes for this source, if the run has labels. Ids imply `csv`.
pub fn label_views(source: &dyn Source, csv: bool) -> Vec<&'static str> {
    let Some(Origin { options, image, .. }) = source.origin() else { return Vec::new() };
    let wanted = [csv || options.id_column.is_some(), image.is_some(), image.is_some() && options.colours];
    LABEL_VIEWS.into_iter().zip(wanted).filter_map(|(view, is_wanted)| is_wanted.then_some(view)).collect()
}

/// Makes them from the labels in `folder`, if it has any.
pub fn write_label_views(source: &dyn Source, folder: &Path, csv: bool) -> Result<()> {
    let Some(origin) = source.origin().filter(|_| folder.join(LABELS).exists()) else { return Ok(()) };
    for view in label_views(source, csv) {
        let path = folder.join(view);
        let write = || {
            let mut file = BufWriter::new(File::create(&path)?);
            match (view, &origin.image) {
                (SEGMENTS, Some(image)) => image.paint(Style::Segments, || labels(folder), &mut file)?,
                (QUANTISED, Some(image)) => image.paint(Style::Quantised, || labels(folder), &mut file)?,
                _ => write_csv(origin, labels(folder).map_err(io::Error::other)?, &mut file)?,
            }
            file.flush()
        };
        write().map_err(|cause| Error::writing(&path, cause))?;
    }
    Ok(())
}

fn labels(folder: &Path) -> Result<impl Iterator<Item = Result<i32>> + use<>> {
    let mut file = BufReader::new(Stored::open(&folder.join(LABELS))?.reader(0));
    let (_, rows) = npy::Header::read(&mut file)?.rows()?;
    let mut label = [0; 4];
    Ok((0..rows).map(move |_| file.read_exact(&mut label).map(|()| i32::from_le_bytes(label)).map_err(unreadable)))
}

/// A stream may have more ids than labels, since it reads ahead.
fn write_csv(origin: &Origin, labels: impl Iterator<Item = Result<i32>>, file: &mut impl Write) -> io::Result<()> {
    let (mut ids, has_ids) = (origin.read_ids().split(0), origin.options.id_column.is_some());
    if has_ids {
        write_cell(file, if origin.id_name.is_empty() { b"id" } else { &origin.id_name })?;
    }
    writeln!(file, "{}", if origin.id_name == b"label" { "cluster" } else { "label" })?;
    for label in labels {
        if has_ids {
            write_cell(file, &ids.next().ok_or(io::ErrorKind::UnexpectedEof)??)?;
        }
        writeln!(file, "{}", label.map_err(io::Error::other)?)?;
    }
    Ok(())
}

/// With the comma after it. An apostrophe tells a spreadsheet that what looks like a formula is text.
fn write_cell(file: &mut impl Write, cell: &[u8]) -> io::Result<()> {
    // Some spreadsheets would split a cell at a semicolon or a tab, and its second half could be a formula.
    let quote: &[u8] = if cell.iter().any(|byte| b",\"\r\n;\t".contains(byte)) { b"\"" } else { b"" };
    file.write_all(quote)?;
    file.write_all(if is_formula(cell) { b"'" } else { b"" })?;
    for part in cell.split_inclusive(|byte| *byte == b'"') {
        file.write_all(part)?;
        file.write_all(if part.ends_with(b"\"") { b"\"" } else { b"" })?;
    }
    file.write_all(quote).and_then(|()| file.write_all(b","))
}

fn is_formula(cell: &[u8]) -> bool {
    match cell.trim_ascii_start() {
        _ if matches!(cell, [b'\t' | b'\r', ..]) => true,
        [b'+' | b'-', ..] => !fast_float2::parse(cell).is_ok_and(f64::is_finite),
        text => matches!(text, [b'=' | b'@', ..]),
    }
}
