//! The `report.json` of an earlier run, as far as later commands need it.

use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;

use super::identity::Identity;
use super::summary::Published;
use crate::data::{LABEL_VIEWS, Operand, Preparation, Shape};
use crate::error::{Error, Result};
use crate::files::{FileRecord, REPORT};
use crate::launch::Scalar;
use crate::store::{self, Format};
use crate::workload::fingerprint::Fingerprint;
use crate::workload::{Blocks, Request, Written};

#[derive(Deserialize)]
pub struct StoredReport {
    #[serde(rename = "format")]
    _format: Format,
    pub workload: Request,
    data_rows: u64,
    pub data_dims: usize,
    dtype: Scalar,
    #[serde(default)]
    data: StoredData,
    fingerprint: String,
    pub blocks: Option<Blocks>,
    pub stream: Option<Fingerprint>,
    #[serde(default)]
    written: Vec<Written>,
    #[serde(flatten)]
    pub published: Published,
    /// The whole of it.
    #[serde(skip)]
    pub text: String,
}

#[derive(Default, Deserialize)]
struct StoredData {
    #[serde(default)]
    columns: Vec<String>,
    #[serde(default)]
    preparation: Option<Arc<Preparation>>,
}

impl StoredReport {
    /// None if the folder has none.
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(REPORT);
        let read = || Self::parse(store::read_text(&path)?).map_err(|error| error.at(path.display()));
        path.is_file().then(read).transpose()
    }

    /// That of a folder, or of a result in memory.
    pub fn of(result: &Operand) -> Result<Option<Self>> {
        result.path().map_or_else(|| result.join(REPORT).text()?.map(Self::parse).transpose(), Self::read)
    }

    pub fn parse(text: String) -> Result<Self> {
        let report = serde_json::from_str::<Self>(&text);
        Ok(Self {
            text: text.clone(),
            ..report.map_err(|cause| Error::input(format!("this is no run's report: {cause}")))?
        })
    }

    /// Release 0.1 recorded neither its files nor its ids.
    pub fn lists_files(&self) -> bool {
        self.published.files.is_some()
    }

    /// Empty if the data had no names.
    pub fn columns(&self) -> &[String] {
        if self.data.columns.len() == self.data_dims { &self.data.columns } else { &[] }
    }

    /// What was done to the rows, which may be nothing.
    pub fn preparation(&self) -> Arc<Preparation> {
        self.data.preparation.clone().unwrap_or_default()
    }

    /// Whether its run wrote this file, as far as it has recorded.
    pub fn lists(&self, name: &str) -> bool {
        self.published.files.iter().flatten().any(|record| record.file == name)
    }

    pub fn identity(&self) -> Identity {
        Identity {
            workload: self.workload.clone(),
            data: Shape { rows: self.data_rows, dims: self.data_dims, element: self.dtype },
            fingerprint: self.fingerprint.clone(),
            released_defaults: self.published.released_defaults || !self.lists_files(),
        }
    }

    /// What its run wrote in `folder`, and the report itself.
    ///
    /// Where it has no list, those are its workload's files as they now stand. Whether that run wrote views of its
    /// labels is not known, so they count only if they are among the `files` that a new run would write.
    pub fn owned(&self, folder: &Path, files: &[String]) -> Vec<FileRecord> {
        let unlisted = || {
            let own = match &self.written[..] {
                [] => self.workload.files().unwrap_or_default(),
                written => written.iter().map(|written| written.file.clone()).collect(),
            };
            let views = files.iter().filter(|name| LABEL_VIEWS.contains(&name.as_str()));
            own.iter().chain(views).filter_map(|name| FileRecord::of(folder, name).ok()).collect()
        };
        self.published
            .files
            .clone()
            .unwrap_or_else(unlisted)
            .into_iter()
            .chain(FileRecord::of(folder, REPORT))
            .collect()
    }
}
