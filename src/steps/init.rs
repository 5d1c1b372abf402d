//! The names of the columns of `--init`: in its own header, or in the report of the run that wrote it.

use std::path::Path;

use crate::data::Source;
use crate::error::Result;
use crate::exec::StoredReport;
use crate::store;
use crate::workload::columns::match_by_name;
use crate::workload::{GivenStart, Request};

pub fn match_columns(request: &mut Request, source: &dyn Source) -> Result<()> {
    let Some(of_data) = source.origin().map(|origin| &origin.provenance.columns).filter(|names| !names.is_empty())
    else {
        return Ok(());
    };
    let Some(GivenStart { model, file, order }) = request.given_start() else { return Ok(()) };
    let own = file.rows()?.origin().map(|origin| origin.provenance.columns.clone()).filter(|names| !names.is_empty());
    let of_init = own.or_else(|| file.path().map(names_in_report)).unwrap_or_default();
    *order = match_by_name(&of_init, of_data).map_err(|error| error.at(format!("--init {model}")))?;
    Ok(())
}

/// None unless the report beside `file` is that of the run that wrote it.
fn names_in_report(file: &Path) -> Vec<String> {
    let file = store::resolved(file);
    let folder = store::folder_of(&file);
    let is_owner = |report: &StoredReport| report.owned(folder, &[]).iter().any(|record| file.ends_with(&record.file));
    StoredReport::read(folder).ok().flatten().filter(is_owner).map_or(Vec::new(), |report| report.columns().into())
}
