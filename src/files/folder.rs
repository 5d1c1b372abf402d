//! A run's `--out`. The run works in a hidden folder there, which it alone holds, and moves its files out at the end.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use super::draft;
use super::journal::{self, Journal, REPORT};
use super::lock::Lock;
use super::place::Place;
use super::record::FileRecord;
use super::state::{NextState, StateFile};
use crate::error::{Error, Result};
use crate::monitor::Monitor;
use crate::store::Format;

pub const WORK: &str = ".warpplan";
const LOCK: &str = "lock";
const CHECKPOINT: &str = "checkpoint";
/// Shards that ranks have decoded for each other.
const DECODED: &str = "decoded";
/// The files as they are written.
const STAGING: &str = "staging";
/// The same once the result is committed. Any later run finishes moving them out.
const WHOLE: &str = "whole";

pub struct ResultFolder {
    pub path: PathBuf,
    /// The files there that a run of ours has recorded as its own.
    pub owned: Vec<FileRecord>,
    /// How many folders were made for it, which go again if they stay empty.
    made: usize,
    lock: Option<Lock>,
}

impl ResultFolder {
    /// Takes the folder for this process, and tidies up after any that died in it.
    pub(super) fn take(path: &Path, monitor: &Monitor) -> Result<Self> {
        let (place, unwritable) = (Place::of(path), |cause| Error::writing(path, cause));
        if place.found.as_ref().is_some_and(|found| !found.is_dir()) {
            return Err(Error::input(format!("--out {} is a file, not a folder", path.display())));
        }
        if path.join(WORK).is_symlink() {
            return Err(Error::input(format!("{} is a link; remove it", path.join(WORK).display())));
        }
        let made = place.path.ancestors().take_while(|folder| !folder.exists()).count();
        let lock = Lock::take(&place.path.join(WORK).join(LOCK), monitor).map_err(unwritable)?;
        let lock = lock.ok_or_else(|| Error::input(format!("another run is using --out {}", path.display())))?;
        let folder = Self { path: path.to_owned(), owned: Vec::new(), made, lock: Some(lock) };
        draft::remove_if_present(&folder.decoded()).map_err(unwritable)?;
        folder.close_staging().and_then(|()| folder.move_out()).map_err(unwritable)?;
        Ok(folder)
    }

    /// Where to write until the result is whole.
    pub fn staging(&self) -> PathBuf {
        self.work(STAGING)
    }

    pub fn decoded(&self) -> PathBuf {
        self.work(DECODED)
    }

    /// It outlives the run, unless that ends with a result.
    pub fn checkpoint(&self) -> PathBuf {
        self.work(CHECKPOINT)
    }

    /// Refuses a file that the run could write only at the cost of the user's own bytes, or not at all.
    pub(super) fn check_free(&self, name: &str) -> Result<()> {
        let path = self.path.join(name);
        let place = Place::of(&path);
        if place.has_contents() && self.replaceable(name).is_none() {
            let path = path.display();
            return Err(Error::input(format!(
                "{path} was not written by a run there; move it, or choose another --out"
            )));
        }
        if place.is_stream() {
            Ok(())
        } else {
            draft::check_writable(&place).map_err(|cause| Error::writing(&path, cause))
        }
    }

    /// A file of the earlier result, even if it was edited. A link must still lead to the bytes that we wrote.
    fn replaceable(&self, name: &str) -> Option<FileRecord> {
        let recorded = self.owned.iter().find(|record| record.file == name)?;
        let found = FileRecord::of(&self.path, name).ok()?;
        (found == *recorded || !self.path.join(name).is_symlink()).then_some(found)
    }

    /// What the run has written so far, for its report.
    pub fn staged(&self) -> Result<Vec<FileRecord>> {
        let staging = self.staging();
        let records = |names: Vec<String>| names.iter().map(|name| FileRecord::of(&staging, name)).collect();
        journal::names_in(&staging).and_then(records).map_err(|cause| Error::writing(&self.path, cause))
    }

    /// Replaces the earlier result, and the state with it. All that can fail for want of room comes before either.
    pub fn publish(&mut self, report: &str, state: Option<(&mut StateFile, &NextState)>) -> Result<()> {
        let unwritable = |cause| Error::writing(&self.path, cause);
        fs::write(self.staging().join(REPORT), format!("{report}\n")).map_err(unwritable)?;
        let staged = self.staged()?;
        let mut journal = self.prepare(&staged).map_err(unwritable)?;
        if let Some((file, next)) = state {
            let (draft, receipt) = file.draft(next).map_err(|cause| Error::writing(&file.name, cause))?;
            journal.receipt = Some(receipt);
            journal.write(&self.staging()).map_err(unwritable)?;
            // This rename commits both.
            file.commit(draft).map_err(|cause| Error::writing(&file.name, cause))?;
        } else {
            journal.write(&self.staging()).map_err(unwritable)?;
        }
        fs::rename(self.staging(), self.work(WHOLE)).and_then(|()| self.move_out()).map_err(unwritable)?;
        self.owned = staged;
        Ok(())
    }

    /// Puts the staged files on disk, each with the mode of the one that it replaces.
    fn prepare(&self, staged: &[FileRecord]) -> io::Result<Journal> {
        for FileRecord { file: name, .. } in staged {
            let file = File::open(self.staging().join(name))?;
            let earlier = self.path.join(name).metadata().ok().filter(|found| found.is_file());
            earlier.iter().try_for_each(|earlier| draft::inherit(&file, earlier))?;
            file.sync_all()?;
        }
        let replaces = staged.iter().filter_map(|new| self.replaceable(&new.file)).collect();
        let removes = self.owned.iter().filter(|old| staged.iter().all(|new| new.file != old.file)).cloned().collect();
        Ok(Journal { format: Format, replaces, removes, receipt: None })
    }

    /// Drops what is staged, unless it belongs to a state that was committed.
    fn close_staging(&self) -> io::Result<()> {
        match Journal::read(&self.staging())?.and_then(|journal| journal.receipt) {
            Some(receipt) if receipt.is_honoured()? => fs::rename(self.staging(), self.work(WHOLE)),
            _ => Journal::discard(&self.staging()),
        }
    }

    /// Leaves an empty staging folder, which others cannot read, since the files there do not have their modes yet.
    fn move_out(&self) -> io::Result<()> {
        if self.work(WHOLE).exists() {
            draft::remove_if_present(&self.checkpoint())?;
            journal::move_in(&self.work(WHOLE), &self.path)?;
        }
        DirBuilder::new().mode(0o700).create(self.staging())
    }

    fn work(&self, name: &str) -> PathBuf {
        self.path.join(WORK).join(name)
    }
}

impl Drop for ResultFolder {
    /// Leaves nothing but what a later run can use. What cannot be removed does no harm.
    fn drop(&mut self) {
        let _ = (self.close_staging(), draft::remove_if_present(&self.decoded()));
        let entries = fs::read_dir(self.work("")).into_iter().flatten().flatten();
        for draft in entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(draft::PREFIX)) {
            let _ = fs::remove_file(draft.path());
        }
        drop(self.lock.take());
        let _ = Place::of(&self.work("")).path.ancestors().take(1 + self.made).try_for_each(fs::remove_dir);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn contents(folder: &Path) -> Vec<(String, String)> {
        let read = |name: String| (name.clone(), fs::read_to_string(folder.join(name)).unwrap());
        journal::names_in(folder).unwrap().into_iter().map(read).collect()
    }

    fn fill(folder: &Path, names: &[&str], text: &str) {
        fs::create_dir_all(folder).unwrap();
        names.iter().for_each(|name| fs::write(folder.join(name), text).unwrap());
    }

    fn all(names: &[&str], text: &str) -> Vec<(String, String)> {
        names.iter().map(|name| (name.to_string(), text.to_owned())).collect()
    }

    #[test]
    fn a_move_that_release_0_1_began_is_finished() {
        let out = tempfile::tempdir().unwrap();
        fill(out.path(), &["moved"], "new");
        fill(out.path(), &["waiting"], "old");
        fill(&out.path().join(WORK).join(WHOLE), &["absent.obsolete", "waiting", REPORT, "../checkpoint"], "new");
        drop(ResultFolder::take(out.path(), &Monitor::default()).unwrap());
        assert_eq!(contents(out.path()), all(&[REPORT, "moved", "waiting"], "new"));
        assert!(!out.path().join(WORK).exists());
    }

    /// Leaves what a run leaves that dies just before or after it renames its state.
    fn die_while_publishing(out: &Path, state: &Path, commits: bool) {
        fill(out, &[REPORT, "dropped", "labels"], "old");
        let (mut folder, state) = (
            ResultFolder::take(out, &Monitor::default()).unwrap(),
            StateFile::take(state, &Monitor::default()).unwrap(),
        );
        folder.owned = [REPORT, "dropped", "labels"].map(|name| FileRecord::of(out, name).unwrap()).into();
        fill(&folder.staging(), &[REPORT, "labels"], "new");
        let (draft, receipt) =
            state.draft(&NextState { text: "monday tuesday".into(), proof: "tuesday".into() }).unwrap();
        let journal = Journal { receipt: Some(receipt), ..folder.prepare(&folder.staged().unwrap()).unwrap() };
        journal.write(&folder.staging()).unwrap();
        if commits {
            draft.commit().unwrap();
        }
        drop(folder.lock.take());
        std::mem::forget(folder);
    }

    #[test]
    fn a_dead_runs_result_appears_if_and_only_if_its_state_did() {
        for commits in [false, true] {
            let root = tempfile::tempdir().unwrap();
            let (out, state) = (root.path().join("out"), root.path().join("state"));
            fs::write(&state, "monday").unwrap();
            die_while_publishing(&out, &state, commits);
            fs::write(&state, fs::read_to_string(&state).unwrap() + " wednesday").unwrap();
            drop(ResultFolder::take(&out, &Monitor::default()).unwrap());
            let expected =
                if commits { all(&[REPORT, "labels"], "new") } else { all(&[REPORT, "dropped", "labels"], "old") };
            assert_eq!(contents(&out), expected);
        }
    }

    #[test]
    fn a_file_that_the_user_put_there_meanwhile_stops_the_move() {
        let root = tempfile::tempdir().unwrap();
        let out = root.path().join("out");
        die_while_publishing(&out, &root.path().join("state"), true);
        fill(&out, &["labels", "dropped"], "mine");
        assert!(
            ResultFolder::take(&out, &Monitor::default())
                .is_err_and(|error| error.to_string().contains("labels has appeared"))
        );
        fs::rename(out.join("labels"), out.join("saved")).unwrap();
        drop(ResultFolder::take(&out, &Monitor::default()).unwrap());
        let texts = Vec::from_iter(contents(&out).into_iter().map(|(_, text)| text));
        assert_eq!(texts, ["new", "mine", "new", "mine"]);
    }
}
