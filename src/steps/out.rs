//! A run's outputs, which the first rank holds, and what it finds in `--out` already: a result, a checkpoint, or nothing.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::page::{PictureFlags, Pictures};
use crate::data::{LabelViews, Origin, Source};
use crate::error::{Error, Result};
use crate::exec::{Checkpoint, Published, RunSummary, StoredReport};
use crate::files::{Footprint, ResultFolder, StateFile};
use crate::flags::flags;
use crate::monitor::Monitor;
use crate::ranks::{self, Ranks};
use crate::report::Report;
use crate::store;

flags! {
    pub struct OutFlags {
        /// The folder for the result
        out: Option<PathBuf> => "DIR",
        /// Replace an earlier result in that folder
        overwrite: bool,
        /// Go on from the checkpoint in that folder; start afresh if there is none, and do nothing if the run is finished
        resume: bool,
    }
}

/// What the first rank finds in the folder, and tells the others.
#[derive(Serialize, Deserialize)]
pub struct Found {
    pub staging: PathBuf,
    pub decoded: PathBuf,
    pub checkpoint_path: PathBuf,
    pub checkpoint: Option<Checkpoint>,
    /// The report of a run that `--resume` may find to be this one.
    pub report: Option<String>,
}

pub struct Outputs {
    footprint: Footprint,
    /// Before the folder, which may hold its lock, so that it is dropped first.
    state: Option<StateFile>,
    folder: ResultFolder,
    earlier: Option<StoredReport>,
    pub pictures: Pictures,
}

impl OutFlags {
    /// `footprint` has all that the run reads, and `files` are those of its result that are known before its data is.
    pub fn take(
        &self,
        out: &Path,
        mut footprint: Footprint,
        files: &[String],
        state: Option<&Path>,
        pictures: &PictureFlags,
        monitor: &Monitor,
    ) -> Result<(Option<Outputs>, Found)> {
        let (mut held, ranks) = (None, &ranks::world());
        let found = ranks.by_first(|| {
            let (take_state, pictures) =
                (state.map(|path| footprint.state(path)).transpose()?, pictures.declare(&mut footprint)?);
            let folder = footprint.result_folder(out, files, monitor)?;
            let state = take_state.map(|take| take(monitor)).transpose()?;
            let earlier =
                StoredReport::read(out).map_err(|error| error.followed_by("move it, or choose another --out"))?;
            let outputs = held.insert(Outputs { footprint, state, folder, earlier, pictures });
            let found = self.look(out, outputs)?;
            if found.report.is_none() {
                outputs.declare(files)?;
            }
            Ok(found)
        })?;
        if ranks.count() > 1 {
            check_shared(&found.staging, ranks).map_err(|error| error.at(format!("--out {}", out.display())))?;
        }
        Ok((held, found))
    }

    fn look(&self, out: &Path, Outputs { folder, earlier, .. }: &Outputs) -> Result<Found> {
        let (checkpoint_path, out) = (folder.checkpoint(), out.display());
        let checkpoint = if self.resume { Checkpoint::read(&checkpoint_path)? } else { None };
        if !self.overwrite && !self.resume {
            if checkpoint_path.exists() {
                return Err(Error::input(format!(
                    "{out} holds an unfinished run; pass --resume to go on with it, or --overwrite to start afresh"
                )));
            } else if earlier.is_some() {
                return Err(Error::input(format!("a result exists in {out}; pass --overwrite to replace it")));
            }
        }
        // A checkpoint beside a result is that of a run that was asked to replace it.
        let report = earlier.as_ref().filter(|_| self.resume && checkpoint.is_none()).map(|report| report.text.clone());
        let [staging, decoded] = [folder.staging(), folder.decoded()].map(|path| store::absolute(&path));
        Ok(Found { staging, decoded, checkpoint_path, checkpoint, report })
    }
}

impl Outputs {
    /// Makes sure that the result can have these files.
    pub fn declare(&mut self, files: &[String]) -> Result<()> {
        self.folder.owned = self.earlier.iter().flat_map(|report| report.owned(&self.folder.path, files)).collect();
        self.footprint.result_files(&self.folder, files)
    }

    /// Completes the staged result and its report, and makes it appear together with its state.
    pub fn publish(&mut self, summary: &mut RunSummary, source: &dyn Source, views: LabelViews) -> Result<()> {
        if summary.result.written.is_empty() {
            views.write(source, &self.folder.staging())?;
        }
        summary.published = Published {
            read: source.origin().map(Origin::options_by_name).unwrap_or_default(),
            ids: Published::ids_of(source)?,
            files: Some(self.folder.staged()?),
            ..summary.published
        };
        self.folder.publish(&summary.json()?, self.state.as_mut().zip(summary.result.next_state.as_ref()))
    }
}

/// Every rank writes its own labels, so each must find a file that the first has just made.
fn check_shared(staging: &Path, ranks: &Ranks) -> Result<()> {
    let mut made = None;
    let path = ranks.by_first(|| {
        let file = tempfile::NamedTempFile::new_in(staging).map_err(|cause| Error::writing(staging, cause))?;
        Ok(made.insert(file).path().to_owned())
    })?;
    match ranks.gather(fs::exists(path).unwrap_or(false))?.iter().position(|sees| !sees) {
        Some(rank) => Err(Error::input(format!("rank {rank} does not see it; put it on a file system that all share"))),
        None => Ok(()),
    }
}
