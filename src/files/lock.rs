//! A lock that the kernel holds for a process, and so frees however that dies.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::monitor::Monitor;
use crate::store;

/// A process that was killed holds its locks until it has let go of its memory and its cards.
const PATIENCE: Duration = Duration::from_secs(2);

/// Its file goes with it.
pub struct Lock {
    path: PathBuf,
    _file: File,
}

impl Lock {
    /// None if another process has it. The folder is made if need be, since the last holder may have removed it.
    pub fn take(path: &Path, monitor: &Monitor) -> io::Result<Option<Self>> {
        let start = Instant::now();
        while start.elapsed() < PATIENCE {
            fs::create_dir_all(store::folder_of(path))?;
            let opened = File::options().append(true).create(true).custom_flags(libc::O_NOFOLLOW).open(path);
            let file = match opened {
                Err(cause) if cause.kind() == ErrorKind::NotFound => continue,
                opened => opened?,
            };
            match file.try_lock() {
                Ok(()) if fs::metadata(path).map(|named| named.ino()).ok() == Some(file.metadata()?.ino()) => {}
                Ok(()) | Err(TryLockError::WouldBlock) => {
                    std::thread::sleep(PATIENCE / 100);
                    continue;
                }
                // Some cluster file systems are mounted without locks.
                Err(TryLockError::Error(cause)) => {
                    monitor.warn(format_args!("cannot lock {}: {cause}; start no other run there", path.display()));
                }
            }
            return Ok(Some(Self { path: path.to_owned(), _file: file }));
        }
        Ok(None)
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
