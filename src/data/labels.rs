//! A run's labels in other forms: beside the user's ids, and as pictures.

use std::fs::File;
use std::io::{self, BufRead, BufWriter, Write};
use std::path::Path;

use super::csv::write_cell;
use super::picture::Style;
use super::result_files::{self, LABELS};
use super::{Origin, Source, labels_parquet};
use crate::error::{Error, Result};
use crate::flags::flags;

pub const LABELS_CSV: &str = "labels.csv";
pub const LABELS_PARQUET: &str = "labels.parquet";
pub const SEGMENTS: &str = "segments.png";
const QUANTISED: &str = "quantised.png";

/// What release 0.1 may have written beside its labels.
pub const LABEL_VIEWS: [&str; 3] = [LABELS_CSV, SEGMENTS, QUANTISED];

flags! {
    #[derive(Copy)]
    pub struct LabelViews under "Answers" {
        /// Write the labels as labels.csv too
        labels_csv: bool,
        /// Write labels.parquet too: each row's id and label, and its distance or highest probability if asked for
        labels_parquet: bool,
    }
}

impl LabelViews {
    /// What `write` writes for this source, if the run has labels. Ids imply `labels.csv`.
    pub fn files(self, source: &dyn Source) -> Vec<&'static str> {
        let Some(Origin { options, image, .. }) = source.origin() else { return Vec::new() };
        let wanted =
            [self.labels_csv || options.id_column.is_some(), image.is_some(), image.is_some() && options.colours];
        let views = LABEL_VIEWS.into_iter().zip(wanted).chain([(LABELS_PARQUET, self.labels_parquet)]);
        views.filter_map(|(view, is_wanted)| is_wanted.then_some(view)).collect()
    }

    /// Makes them from the labels in `folder`, if it has any.
    pub fn write(self, source: &dyn Source, folder: &Path) -> Result<()> {
        let Some(origin) = source.origin().filter(|_| folder.join(LABELS).exists()) else { return Ok(()) };
        let labels = || result_files::labels(folder);
        for view in self.files(source) {
            let path = folder.join(view);
            let write = || {
                let mut file = BufWriter::new(File::create(&path)?);
                match (view, &origin.image) {
                    (SEGMENTS, Some(image)) => image.paint(Style::Segments, labels, &mut file)?,
                    (QUANTISED, Some(image)) => image.paint(Style::Quantised, labels, &mut file)?,
                    (LABELS_PARQUET, _) => labels_parquet::write(origin, folder, &mut file)?,
                    _ => write_csv(origin, labels().map_err(io::Error::other)?, &mut file)?,
                }
                file.flush()
            };
            write().map_err(|cause| Error::writing(&path, cause))?;
        }
        Ok(())
    }
}

/// A stream may have more ids than labels, since it reads ahead.
fn write_csv(origin: &Origin, labels: impl Iterator<Item = Result<i32>>, file: &mut impl Write) -> io::Result<()> {
    let (mut ids, has_ids) = (origin.read_ids().split(0), origin.options.id_column.is_some());
    if has_ids {
        write_cell(file, if origin.id_name.is_empty() { b"id" } else { &origin.id_name })?;
        file.write_all(b",")?;
    }
    writeln!(file, "{}", if origin.id_name == b"label" { "cluster" } else { "label" })?;
    for label in labels {
        if has_ids {
            write_cell(file, &ids.next().ok_or(io::ErrorKind::UnexpectedEof)??)?;
            file.write_all(b",")?;
        }
        writeln!(file, "{}", label.map_err(io::Error::other)?)?;
    }
    Ok(())
}
