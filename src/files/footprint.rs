//! All that a command reads and writes. No write may touch what is read, or another write.

use std::path::{Path, PathBuf};

use super::folder::{ResultFolder, WORK};
use super::output::Output;
use super::place::Place;
use super::state::StateFile;
use crate::data;
use crate::error::{Error, Result};
use crate::monitor::Monitor;

/// Declare every read before the first write.
#[derive(Default)]
pub struct Footprint {
    reads: Vec<Claim>,
    /// The paths of rows, whose folders and patterns would also take in files that are yet to be written.
    datasets: Vec<(&'static str, PathBuf)>,
    writes: Vec<Claim>,
}

struct Claim {
    /// Such as "the data" or "--html".
    role: &'static str,
    name: PathBuf,
    place: Place,
}

impl Claim {
    fn new(role: &'static str, name: &Path) -> Self {
        Self { role, name: name.to_owned(), place: Place::of(name) }
    }
}

impl Footprint {
    pub fn read(&mut self, role: &'static str, path: &Path) {
        self.reads.push(Claim::new(role, path));
    }

    /// A file, a folder or a pattern of shards, or `-`. What cannot be listed is left for its reader to refuse.
    pub fn read_rows(&mut self, role: &'static str, path: &Path) {
        if path == Path::new("-") {
            return self.read(role, Path::new("/dev/stdin"));
        }
        data::shard_paths(path).iter().flatten().for_each(|shard| self.read(role, shard));
        self.datasets.push((role, path.to_owned()));
    }

    pub fn output(&mut self, flag: &'static str, path: &Path) -> Result<Output> {
        self.file(flag, path).and_then(|()| Output::new(path, false))
    }

    /// As `output`, and its folder is made if need be.
    pub fn output_with_folder(&mut self, flag: &'static str, path: &Path) -> Result<Output> {
        self.file(flag, path).and_then(|()| Output::new(path, true))
    }

    /// Declares a state before its folder, which may be `--out`, has been made.
    pub fn state(&mut self, path: &Path) -> Result<impl FnOnce(&Monitor) -> Result<StateFile> + use<>> {
        let path = path.to_owned();
        self.write("--state", &path).map(|()| move |monitor: &Monitor| StateFile::take(&path, monitor))
    }

    /// `files` are those that the run is sure to write.
    pub fn result_folder(&mut self, path: &Path, files: &[String], monitor: &Monitor) -> Result<ResultFolder> {
        files.iter().map(String::as_str).chain([WORK]).try_for_each(|name| self.result_file(path, name))?;
        ResultFolder::take(path, monitor)
    }

    /// Declares all that publishing `files` there will write or remove.
    pub fn result_files(&mut self, folder: &ResultFolder, files: &[String]) -> Result<()> {
        let earlier = folder.owned.iter().filter(|record| record.is_in(&folder.path)).map(|record| &record.file);
        files.iter().chain(earlier).try_for_each(|name| self.result_file(&folder.path, name))?;
        files.iter().try_for_each(|name| folder.check_free(name))
    }

    fn result_file(&mut self, folder: &Path, name: &str) -> Result<()> {
        const ROLE: &str = "--out";
        let path = folder.join(name);
        let is_declared = self.writes.iter().any(|claim| claim.role == ROLE && claim.name == path);
        if is_declared { Ok(()) } else { self.write(ROLE, &path) }
    }

    fn file(&mut self, flag: &'static str, path: &Path) -> Result<()> {
        let refusal = |fault: String| Err(Error::input(fault).at(format!("{flag} {}", path.display())));
        match path.ancestors().skip(1).find(|above| above.exists()) {
            _ if path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/") => {
                refusal("that is a folder; name a file".into())
            }
            Some(above) if !above.is_dir() => refusal(format!("{} is not a folder", above.display())),
            _ => self.write(flag, path),
        }
    }

    fn write(&mut self, flag: &'static str, path: &Path) -> Result<()> {
        let claim = Claim::new(flag, path);
        let shown = |other: &Claim| format!("{} ({})", other.role, other.name.display());
        let clashes = |other: &&Claim| claim.place.covers(&other.place) || other.place.covers(&claim.place);
        let fault = if let Some(read) = self.reads.iter().find(|read| claim.place.covers(&read.place)) {
            format!("which would replace {}", shown(read))
        } else if let Some(other) = self.writes.iter().find(clashes) {
            format!("which clashes with {}", shown(other))
        } else if let Some((role, rows)) = self.datasets.iter().find(|(_, rows)| data::would_be_shard(rows, path)) {
            format!("which would be read as a shard of {role} ({})", rows.display())
        } else {
            self.writes.push(claim);
            return Ok(());
        };
        Err(Error::input(format!("{flag} writes {}, {fault}; choose another {flag}", path.display())))
    }
}
