//! `warpplan predict`: label new rows with a stored result.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use super::input::{DATA_HELP, DataFlags, Use, warn_of_notes};
use super::running::{RunFlags, Task};
use crate::data::{ReadOptions, Source};
use crate::error::{Error, Result};
use crate::exec::StoredReport;
use crate::files::{Footprint, REPORT};
use crate::fleet::Catalogue;
use crate::report::Ran;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  warpplan predict result new-points.npy --out new-labels")]
pub struct Args {
    /// The --out folder of an earlier run
    #[arg(value_name = "DIR")]
    result: PathBuf,
    #[arg(help = DATA_HELP)]
    data: PathBuf,
    #[command(flatten)]
    pub running: RunFlags,
    #[command(flatten)]
    reading: DataFlags,
}

pub fn run(args: &Args, started: Instant, catalogue: &Catalogue) -> Result<Ran> {
    let folder = &args.result;
    let absent = || Error::input(format!("{} holds no result: it has no {REPORT}", folder.display()));
    let model = StoredReport::read(folder)?.ok_or_else(absent)?;
    let mut footprint = Footprint::default();
    model.owned(folder, &[]).iter().for_each(|record| footprint.read("the model", &folder.join(&record.file)));
    let request = model.workload.predicting(folder)?;
    let task = Task { request, data: &args.data, reading: &args.reading, saved: None, footprint };
    args.running.run(
        task,
        |wanted| open(args, &model, wanted).inspect(|source| warn_of_notes(&**source)),
        started,
        catalogue,
    )
}

/// Reads the data as the model's own was read. New data may be laid out otherwise, so each of [`layouts`] is tried
/// until one gives the model's columns. If none does, the outcome is that of the first.
fn open(args: &Args, model: &StoredReport, mut wanted: Use) -> Result<Arc<dyn Source>> {
    let (mut first, colours) = (None, wanted.usual.colours);
    // A pipe can be read only once.
    let is_piped =
        args.data.as_os_str() == "-" || args.data.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir());
    for layout in layouts(model, args.reading.by_place).into_iter().take(if is_piped { 1 } else { usize::MAX }) {
        let skips_lines = layout.skip_lines.is_some();
        wanted.usual = ReadOptions { model_columns: model.columns().into(), colours, ..layout };
        let opened = args.reading.open_quietly(&args.data, &wanted);
        if let Ok(source) = &opened {
            let is_named = source.origin().is_some_and(|origin| !origin.provenance.columns.is_empty());
            // Skipping a title that is not there takes the header and some rows with it.
            let has_lost_names = skips_lines && !is_named && !model.columns().is_empty();
            match (source.shape().dims == model.data_dims, has_lost_names) {
                (_, true) => {
                    first.get_or_insert(Err(Error::input(
                        "it has no header where the model's data had one; say --skip-lines",
                    )
                    .at(source.name())));
                    continue;
                }
                (true, false) => return opened,
                (false, false) => {}
            }
        }
        first.get_or_insert(opened);
    }
    first.unwrap_or_else(|| Err(Error::failure("there is no way to read the data")))
}

/// The stored flags, with less and less of what may be particular to the file that they were given for.
fn layouts(model: &StoredReport, by_place: bool) -> Vec<ReadOptions> {
    let stored = model.published.read.clone();
    let any_columns = ReadOptions { columns: Vec::new(), ..stored.clone() };
    let no_ids = ReadOptions { id_column: None, ..any_columns.clone() };
    let by_name = (!by_place && !model.columns().is_empty()).then(|| any_columns.clone());
    let mut layouts = Vec::new();
    for layout in by_name.into_iter().chain([stored, any_columns, no_ids, ReadOptions::default()]) {
        if !layouts.contains(&layout) {
            layouts.push(layout);
        }
    }
    layouts
}
