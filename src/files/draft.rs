//! A file's next contents, written beside it and then renamed over it. A reader sees the old file or the new one.

use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::place::Place;
use crate::error::{Error, Result};
use crate::store::folder_of;

/// Starts the name of every draft.
pub const PREFIX: &str = ".warpplan-";

pub struct Draft {
    file: NamedTempFile,
    target: PathBuf,
}

impl Draft {
    /// With no `name` it takes a random one.
    pub fn new(target: &Place, name: Option<&Path>, mut contents: impl Read) -> io::Result<Self> {
        Self::written_by(target, name, |file| io::copy(&mut contents, file).map(drop))
    }

    fn written_by(
        target: &Place,
        name: Option<&Path>,
        write: impl FnOnce(&mut &File) -> io::Result<()>,
    ) -> io::Result<Self> {
        // Nobody else may open it before it has the mode of the file that it replaces.
        let mode = if target.found.is_some() { 0o600 } else { 0o666 };
        let create = |path: &Path| File::options().write(true).create_new(true).mode(mode).open(path);
        let mut builder = tempfile::Builder::new();
        match name {
            Some(name) => builder.prefix(name).rand_bytes(0),
            None => builder.prefix(PREFIX),
        };
        let file = builder.make_in(folder_of(&target.path), create)?;
        write(&mut file.as_file())?;
        target.found.iter().try_for_each(|earlier| inherit(file.as_file(), earlier))?;
        file.as_file().sync_all()?;
        Ok(Self { file, target: target.path.clone() })
    }

    pub fn commit(self) -> io::Result<()> {
        self.file.persist(&self.target)?;
        sync_folder(folder_of(&self.target));
        Ok(())
    }
}

/// Replaces `path`, or the file that it links to, in one step.
pub fn write_atomically(path: &Path, contents: &(impl AsRef<[u8]> + ?Sized)) -> Result<()> {
    write_atomically_with(path, |file| file.write_all(contents.as_ref()))
}

pub fn write_atomically_with(path: &Path, write: impl FnOnce(&mut dyn io::Write) -> io::Result<()>) -> Result<()> {
    let draft = Draft::written_by(&Place::of(path), None, |file| write(file));
    draft.and_then(Draft::commit).map_err(|cause| Error::writing(path, cause))
}

/// Gives `file` the mode of an earlier one, and as much of its ownership as this user may give away.
pub fn inherit(file: &File, earlier: &Metadata) -> io::Result<()> {
    let _ = fchown(file, Some(earlier.uid()), Some(earlier.gid())).or_else(|_| fchown(file, None, Some(earlier.gid())));
    match file.metadata()?.permissions() == earlier.permissions() {
        true => Ok(()),
        false => file.set_permissions(earlier.permissions()),
    }
}

/// Fails as a draft for this place would, and also if the user has made the file read-only.
pub fn check_writable(place: &Place) -> io::Result<()> {
    if place.found.is_some() {
        File::options().write(true).open(&place.path)?;
    } else if let Err(cause) = place.path.metadata()
        && cause.kind() != io::ErrorKind::NotFound
    {
        return Err(cause);
    }
    tempfile::tempfile_in(folder_of(&place.path)).map(drop)
}

/// Makes its renames outlast a power cut, on the file systems that offer it.
pub fn sync_folder(folder: &Path) {
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
}

pub fn remove_if_present(path: &Path) -> io::Result<()> {
    let removal = if path.is_dir() && !path.is_symlink() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
    removal.or_else(|cause| if cause.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(cause) })
}
