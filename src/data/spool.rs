//! Where decoded input and sorted runs are kept: in memory up to a budget, and beyond it in a scratch file.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use crate::error::{Error, Result};
use crate::units::{Bytes, MIB};

/// No need is refused that is as small as what the program itself takes.
const ALWAYS_GRANTED: u64 = 16 * MIB;

/// The budget and the scratch file that all threads and shards share.
pub struct Room {
    limit: Bytes,
    memory_left: Arc<AtomicU64>,
    folder: PathBuf,
    /// It has no name, so it goes with the process however that ends.
    scratch: OnceLock<io::Result<Arc<File>>>,
    scratch_bytes: AtomicU64,
}

pub enum Piece {
    Memory(bytes::Bytes),
    Scratch { file: Arc<File>, offset: u64, len: u64 },
}

/// Bytes that count against a budget until they are dropped.
struct Charged {
    bytes: bytes::Bytes,
    memory_left: Arc<AtomicU64>,
}

impl AsRef<[u8]> for Charged {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Charged {
    fn drop(&mut self) {
        self.memory_left.fetch_add(self.bytes.len() as u64, Relaxed);
    }
}

/// With no limit.
impl Default for Room {
    fn default() -> Self {
        let (limit, folder) = (Bytes(u64::MAX), std::env::temp_dir());
        Self { limit, memory_left: Arc::new(limit.0.into()), folder, scratch: OnceLock::new(), scratch_bytes: 0.into() }
    }
}

impl Room {
    /// A device's outputs are held as they are only from this size on, since less may keep a far larger buffer alive.
    pub const LEAST_HELD: u64 = 8 * MIB;

    /// A `scratch` folder is tried at once, so that a wrong one is not found after hours.
    pub fn new(memory: Bytes, scratch: Option<&Path>) -> Result<Self> {
        let folder = scratch.map_or_else(std::env::temp_dir, Path::to_owned);
        let room = Self { limit: memory, memory_left: Arc::new(memory.0.into()), folder, ..Self::default() };
        if scratch.is_some() {
            room.scratch().map_err(Error::input)?;
        }
        Ok(room)
    }

    /// All that it was given, which is half of `--host-memory`. The other half is for buffers and for what a workload
    /// cannot do without.
    pub fn limit(&self) -> Bytes {
        self.limit
    }

    /// Refuses a need that cannot go to scratch, unless the other half of the memory and what is left of this hold it.
    pub fn require(&self, bytes: u64, what: &str) -> Result<()> {
        if bytes <= self.limit.0.saturating_add(self.left()).max(ALWAYS_GRANTED) {
            return Ok(());
        }
        let (has, enough) = (Bytes(2 * self.limit.0), Bytes(2 * bytes.next_multiple_of(MIB)).exact());
        Err(Error::input(format!("{has} of host memory is too little for {what}; give it --host-memory {enough}")))
    }

    /// Whether the budget had this many bytes left.
    pub fn take(&self, bytes: usize) -> bool {
        self.memory_left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(bytes as u64)).is_ok()
    }

    pub fn left(&self) -> u64 {
        self.memory_left.load(Relaxed)
    }

    /// A device's outputs, or a copy of them, if the budget has room.
    pub fn hold(&self, bytes: &bytes::Bytes) -> Option<bytes::Bytes> {
        let held = || if bytes.len() as u64 >= Self::LEAST_HELD { bytes.clone() } else { bytes.to_vec().into() };
        self.take(bytes.len()).then(|| self.charged(held()))
    }

    /// Bytes that were taken from the budget, and go back to it when they are dropped.
    fn charged(&self, bytes: bytes::Bytes) -> bytes::Bytes {
        bytes::Bytes::from_owner(Charged { bytes, memory_left: self.memory_left.clone() })
    }

    pub fn give_back(&self, bytes: usize) {
        self.memory_left.fetch_add(bytes as u64, Relaxed);
    }

    pub(super) fn keep(&self, bytes: Vec<u8>) -> Result<Piece> {
        match self.take(bytes.len()) {
            true => Ok(Piece::Memory(self.charged(bytes.into_boxed_slice().into()))),
            false => self.spill(&bytes),
        }
    }

    pub(super) fn spill(&self, bytes: &[u8]) -> Result<Piece> {
        let (file, len) = (self.scratch()?, bytes.len() as u64);
        let offset = self.scratch_bytes.fetch_add(len, Relaxed);
        file.write_all_at(bytes, offset).map_err(|cause| self.unwritable(&cause))?;
        Ok(Piece::Scratch { file, offset, len })
    }

    /// Zeros in a scratch file of their own. The system writes its pages out and drops them when memory is short.
    pub fn map_scratch(&self, bytes: usize) -> Result<memmap2::MmapMut> {
        // Its blocks are set aside at once, since a full disk under a mapping would be a signal.
        // SAFETY: the descriptor is open, and the file has no name, so nothing else can change it.
        let map = |file: File| unsafe {
            match libc::posix_fallocate(file.as_raw_fd(), 0, bytes as libc::off_t) {
                0 => memmap2::MmapMut::map_mut(&file),
                code => Err(io::Error::from_raw_os_error(code)),
            }
        };
        self.nameless_file().and_then(map).map_err(|cause| self.unwritable(&cause))
    }

    fn scratch(&self) -> Result<Arc<File>> {
        let scratch = self.scratch.get_or_init(|| self.nameless_file().map(Arc::new));
        scratch.as_ref().cloned().map_err(|cause| self.unwritable(cause))
    }

    fn nameless_file(&self) -> io::Result<File> {
        fs::create_dir_all(&self.folder).and_then(|()| tempfile::tempfile_in(&self.folder))
    }

    fn unwritable(&self, cause: &io::Error) -> Error {
        let folder = self.folder.display();
        Error::disk(format!("cannot keep rows in {folder}: {cause}; name another folder with --scratch"))
    }
}

/// Pieces in order, read as one run of bytes.
#[derive(Default)]
pub struct Spool {
    /// Each with the offset of its end.
    pieces: Vec<(Piece, u64)>,
}

impl Spool {
    /// A device's outputs.
    pub fn of(bytes: &bytes::Bytes, room: &Room) -> Result<Self> {
        Self::held_or_spilled(room.hold(bytes), bytes, room)
    }

    /// As `of`, but the device always gets its buffer back.
    pub fn copy_of(bytes: &[u8], room: &Room) -> Result<Self> {
        Self::held_or_spilled(room.take(bytes.len()).then(|| room.charged(bytes.to_vec().into())), bytes, room)
    }

    fn held_or_spilled(held: Option<bytes::Bytes>, bytes: &[u8], room: &Room) -> Result<Self> {
        let pieces = match held {
            Some(held) => vec![Piece::Memory(held)],
            None => bytes.par_chunks(MIB as usize).map(|piece| room.spill(piece)).collect::<Result<_>>()?,
        };
        let mut spool = Self::default();
        pieces.into_iter().for_each(|piece| spool.push(piece));
        Ok(spool)
    }

    /// All of it, if it is one piece in memory.
    pub fn in_memory(&self) -> Option<bytes::Bytes> {
        if let [(Piece::Memory(bytes), _)] = &self.pieces[..] { Some(bytes.clone()) } else { None }
    }

    pub fn len(&self) -> u64 {
        self.pieces.last().map_or(0, |(_, end)| *end)
    }

    pub fn push(&mut self, piece: Piece) {
        let added = match &piece {
            Piece::Memory(bytes) => bytes.len() as u64,
            Piece::Scratch { len, .. } => *len,
        };
        let start = self.len();
        match (self.pieces.last_mut(), &piece) {
            // Neighbours are joined, or an endless stream would grow this list.
            (Some((Piece::Scratch { offset, len, .. }, end)), Piece::Scratch { offset: next, .. })
                if *offset + *len == *next =>
            {
                (*len, *end) = (*len + added, *end + added);
            }
            _ => self.pieces.push((piece, start + added)),
        }
    }

    pub fn append(&mut self, other: Self) {
        other.pieces.into_iter().for_each(|(piece, _)| self.push(piece));
    }

    pub fn read_at(&self, mut offset: u64, mut bytes: &mut [u8]) -> io::Result<()> {
        let mut pieces = self.pieces[self.pieces.partition_point(|(_, end)| *end <= offset)..].iter();
        while !bytes.is_empty() {
            let (piece, end) = pieces.next().ok_or(io::ErrorKind::UnexpectedEof)?;
            let left = end - offset;
            let (here, rest) = bytes.split_at_mut(bytes.len().min(left as usize));
            match piece {
                Piece::Memory(kept) => here.copy_from_slice(&kept[kept.len() - left as usize..][..here.len()]),
                Piece::Scratch { file, offset, len } => file.read_exact_at(here, offset + len - left)?,
            }
            (offset, bytes) = (*end, rest);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_range_reads_the_same_whatever_the_budget() {
        let all: Vec<u8> = (0..24).collect();
        for budget in [0, 7, 12, 24] {
            let (room, mut spool) = (Room::new(Bytes(budget), None).unwrap(), Spool::default());
            for piece in [0..5, 5..5, 5..15, 15..17, 17..24] {
                spool.push(room.keep(all[piece].to_vec()).unwrap());
            }
            assert!(24 - room.scratch_bytes.load(Relaxed) <= budget);
            for (start, end) in (0..=24).flat_map(|end| (0..=end).map(move |start| (start, end))) {
                let mut bytes = vec![0; end - start];
                spool.read_at(start as u64, &mut bytes).unwrap();
                assert_eq!(bytes, all[start..end]);
            }
            assert!(spool.read_at(20, &mut [0; 5]).is_err());
            drop(spool);
            assert_eq!(room.left(), budget);
        }
    }
}
