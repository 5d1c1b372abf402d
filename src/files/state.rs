//! The file of `--state`. One run at a time holds it, and it changes only as that run's result appears.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::draft::{self, Draft};
use super::lock::Lock;
use super::place::Place;
use super::record::FileRecord;
use crate::error::{Error, Result};
use crate::monitor::Monitor;
use crate::store::folder_of;

pub struct StateFile {
    pub name: PathBuf,
    /// As this run last read or wrote it.
    known: Option<FileRecord>,
    _lock: Lock,
}

#[derive(Debug, Clone, PartialEq)]
pub struct NextState {
    pub text: String,
    /// A part of the text that no earlier state has, and that every later one keeps.
    pub proof: String,
}

/// How a later run can tell whether one that died had changed its state.
#[derive(Serialize, Deserialize)]
pub struct Receipt {
    state: OsString,
    proof: String,
}

impl StateFile {
    pub(super) fn take(name: &Path, monitor: &Monitor) -> Result<Self> {
        let (place, unwritable) = (Place::of(name), |cause| Error::writing(name, cause));
        if place.found.as_ref().is_some_and(|found| !found.is_file()) {
            return Err(Error::input(format!("--state {} is not a regular file", name.display())));
        }
        draft::check_writable(&place).map_err(unwritable)?;
        let lock = Lock::take(&place.path.with_file_name(companion(&place, "lock")), monitor).map_err(unwritable)?;
        let _lock = lock.ok_or_else(|| Error::input(format!("another run is using --state {}", name.display())))?;
        draft::remove_if_present(&place.path.with_file_name(companion(&place, "next"))).map_err(unwritable)?;
        Ok(Self { name: name.to_owned(), known: record(name), _lock })
    }

    pub(super) fn draft(&self, next: &NextState) -> io::Result<(Draft, Receipt)> {
        // The lock stops only our own runs, and only on a file system that has locks.
        if record(&self.name) != self.known {
            return Err(io::Error::other("something else has changed it during this run"));
        }
        let place = Place::of(&self.name);
        let draft = Draft::new(&place, Some(&companion(&place, "next")), next.text.as_bytes())?;
        Ok((draft, Receipt { state: place.path.into(), proof: next.proof.clone() }))
    }

    pub(super) fn commit(&mut self, draft: Draft) -> io::Result<()> {
        draft.commit().map(|()| self.known = record(&self.name))
    }
}

fn record(state: &Path) -> Option<FileRecord> {
    FileRecord::of(folder_of(state), state.file_name()?.to_str()?).ok()
}

/// The name of a file beside the state. It is fixed, so that the next run removes what a dead one has left.
fn companion(state: &Place, purpose: &str) -> PathBuf {
    let name = state.path.file_name().unwrap_or_default();
    OsString::from_iter([draft::PREFIX.as_ref(), purpose.as_ref(), "-".as_ref(), name]).into()
}

impl Receipt {
    pub fn is_honoured(&self) -> io::Result<bool> {
        match std::fs::read(&self.state) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(false),
            text => Ok(memchr::memmem::find(&text?, self.proof.as_bytes()).is_some()),
        }
    }
}
