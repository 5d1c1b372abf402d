//! A checkpoint as a file: a line that names the format, a checksum, and the state as CBOR.
//!
//! A loop's carried rows follow, in blocks with a checksum each, and the first line then gives their length.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::identity::Identity;
use crate::data::Source;
use crate::error::{Error, Result};
use crate::files::write_atomically_with;
use crate::packed::Packed;
use crate::units::MIB;
use crate::workload::Carried;

const TITLE: &str = "warpplan checkpoint, format ";
const FORMAT: u32 = 1;
const WITH_ROWS: &str = ", bytes of rows ";
const BLOCK_BYTES: u64 = 16 * MIB;
const CHECKSUM_BYTES: usize = size_of::<u64>();

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Checkpoint {
    pub identity: Identity,
    /// The workload's steps so far, over all the processes that took them.
    pub steps: u64,
    pub snapshot: Packed,
}

impl Checkpoint {
    /// Whole, or not at all.
    pub fn write(&self, path: &Path, carried: &[Arc<Carried>]) -> Result<()> {
        let (Packed(body), row_bytes) = (Packed::of(self)?, stored_bytes(carried));
        let rows = if row_bytes > 0 { format!("{WITH_ROWS}{row_bytes}") } else { String::new() };
        write_atomically_with(path, |file| {
            file.write_all(format!("{TITLE}{FORMAT}{rows}\n").as_bytes())?;
            write_checked(file, &body)?;
            blocks(carried).try_for_each(|(carried, rows)| {
                let mut block = vec![0; carried.shape().bytes_of(&rows)];
                carried.saved().read_in_parallel(rows, &mut block).map_err(io::Error::other)?;
                write_checked(file, &block)
            })
        })
    }

    /// Without its carried rows, which [`read_rows`] reads.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        let mut file = match File::open(path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
            opened => BufReader::new(opened.map_err(|cause| Error::reading(path, cause))?),
        };
        let mut title = Vec::new();
        let length = file.read_until(b'\n', &mut title).and_then(|_| file.get_ref().metadata());
        let rest = length.map_err(|cause| Error::reading(path, cause))?.len() - title.len() as u64;
        let numbers = || {
            let line = str::from_utf8(&title).ok()?.strip_prefix(TITLE)?.strip_suffix('\n')?;
            let (format, rows) = line.split_once(WITH_ROWS).unwrap_or((line, "0"));
            Some((format.parse::<u32>().ok()?, rest.checked_sub(rows.parse().ok()?)?))
        };
        let body = match numbers() {
            Some((FORMAT, bytes)) => read_checked(&mut file, path, (bytes as usize).saturating_sub(CHECKSUM_BYTES))?,
            Some((other, _)) => {
                let fault = format!("is format {other}, and this version of warpplan reads format {FORMAT}");
                return Err(unusable(path, fault));
            }
            None => return Err(unusable(path, "is corrupt")),
        };
        Packed(body).unpack().map(Some).map_err(|cause| unusable(path, format!("cannot be read: {cause}")))
    }
}

/// Makes the rows in a checkpoint those that the loop starts from.
pub fn read_rows(path: &Path, carried: &[Arc<Carried>]) -> Result<()> {
    if carried.is_empty() {
        return Ok(());
    }
    let mut file = File::open(path).map_err(|cause| Error::reading(path, cause))?;
    file.seek(SeekFrom::End(-(stored_bytes(carried) as i64))).map_err(|_| unusable(path, "is corrupt"))?;
    for (carried, rows) in blocks(carried) {
        carried.write(rows.start, &read_checked(&mut file, path, carried.shape().bytes_of(&rows))?)?;
    }
    for carried in carried {
        carried.advance();
        carried.mark_saved();
    }
    Ok(())
}

fn blocks(carried: &[Arc<Carried>]) -> impl Iterator<Item = (&Arc<Carried>, Range<u64>)> {
    carried.iter().flat_map(|carried| {
        let (rows, each) = (carried.shape().rows, BLOCK_BYTES.div_ceil(carried.shape().row_bytes()));
        (0..rows).step_by(each as usize).map(move |start| (carried, start..rows.min(start + each)))
    })
}

fn stored_bytes(carried: &[Arc<Carried>]) -> usize {
    blocks(carried).map(|(carried, rows)| CHECKSUM_BYTES + carried.shape().bytes_of(&rows)).sum()
}

fn write_checked(file: &mut dyn io::Write, bytes: &[u8]) -> io::Result<()> {
    file.write_all(&xxh3_64(bytes).to_le_bytes()).and_then(|()| file.write_all(bytes))
}

fn read_checked(file: &mut impl Read, path: &Path, len: usize) -> Result<Vec<u8>> {
    let (mut checksum, mut bytes) = ([0; CHECKSUM_BYTES], vec![0; len]);
    match file.read_exact(&mut checksum).and_then(|()| file.read_exact(&mut bytes)) {
        Ok(()) if checksum == xxh3_64(&bytes).to_le_bytes() => Ok(bytes),
        Err(cause) if cause.kind() != ErrorKind::UnexpectedEof => Err(Error::reading(path, cause)),
        _ => Err(unusable(path, "is corrupt")),
    }
}

/// `fault` completes the sentence "the checkpoint".
pub fn unusable(path: &Path, fault: impl std::fmt::Display) -> Error {
    let path = path.display();
    Error::input(format!("the checkpoint {path} {fault}; to start afresh, pass --overwrite without --resume"))
}
