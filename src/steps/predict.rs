//! Reads new rows as a stored model's own were read.

use std::sync::Arc;

use super::input::{DataFlags, Use, warn_of_notes};
use crate::data::{self, Operand, ReadOptions, Source};
use crate::error::{Error, Result};
use crate::exec::StoredReport;

/// New data may be laid out otherwise, so each of [`layouts`] is tried on its first rows until one gives the model's
/// columns. If none does, the outcome is that of the first.
pub fn open(data: &Operand, reading: &DataFlags, model: &StoredReport, wanted: Use) -> Result<Arc<dyn Source>> {
    let open = |layout: &ReadOptions, head_only: bool| {
        let usual = ReadOptions { colours: wanted.usual.colours, ..layout.clone() }
            .for_model(model.columns(), model.preparation());
        let has_names = !usual.model_columns.is_empty();
        let sharing = wanted.sharing.clone().filter(|_| !head_only);
        let source = reading.open_quietly(data, &Use { usual, head_only, sharing, ..wanted.clone() })?;
        // Skipping a title that is not there takes the header and some rows with it.
        let is_named = source.origin().is_some_and(|origin| !origin.provenance.columns.is_empty());
        if layout.skip_lines.is_some() && !is_named && has_names {
            return Err(
                Error::input("it has no header where the model's data had one; say --skip-lines").at(source.name())
            );
        }
        Ok(source)
    };
    let layouts = layouts(model, reading.by_place);
    let has_a_choice = layouts.len() > 1 && !data.path().is_some_and(data::is_piped);
    let mut heads =
        layouts.iter().filter(|_| has_a_choice).filter_map(|layout| Some((layout, open(layout, true).ok()?)));
    let source = match heads.find(|(_, head)| head.shape().dims == model.data_dims) {
        Some((_, whole)) if whole.origin().is_some_and(|origin| !origin.is_cut) => whole,
        found => open(found.map_or(&layouts[0], |(layout, _)| layout), false)?,
    };
    warn_of_notes(&*source);
    Ok(source)
}

/// The stored flags, with less and less of what may be particular to the file that they were given for.
fn layouts(model: &StoredReport, by_place: bool) -> Vec<ReadOptions> {
    // The model's preparation says the rest, but `--one-hot` also adds its columns to `--columns`.
    let stored = &model.published.read;
    let one_hot = if stored.columns.is_empty() { Vec::new() } else { stored.one_hot.clone() };
    let stored = ReadOptions { one_hot, ..stored.without_preparation() };
    let any_columns = ReadOptions { columns: Vec::new(), ..stored.without_preparation() };
    let no_ids = ReadOptions { id_column: None, ..any_columns.clone() };
    let has_names = !ReadOptions::default().for_model(model.columns(), model.preparation()).model_columns.is_empty();
    let by_name = (!by_place && has_names).then(|| any_columns.clone());
    let mut layouts = Vec::new();
    for layout in by_name.into_iter().chain([stored, any_columns, no_ids, ReadOptions::default()]) {
        if !layouts.contains(&layout) {
            layouts.push(layout);
        }
    }
    layouts
}
