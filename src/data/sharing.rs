//! Shards on several ranks. Each rank decodes its own part of them into a folder that all can read.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::binary::Extent;
use super::part::{Contents, Part};
use super::spool::{Room, Spool};
use super::stored::Stored;
use super::words::Words;
use crate::error::{Error, Result};
use crate::ranks::Ranks;
use crate::units::MIB;

#[derive(Clone)]
pub struct Sharing {
    pub ranks: Ranks,
    /// It is made if need be. Its owner removes it once the rows are no longer read.
    pub folder: PathBuf,
}

/// A decoded shard, as the rank that decoded it tells the others. Its file has the parts, and then the ids.
#[derive(Serialize, Deserialize)]
pub struct Decoded {
    file: PathBuf,
    parts: Vec<(Extent, Vec<usize>)>,
    ids_offset: u64,
    names: Vec<String>,
    id_name: Vec<u8>,
    notes: Vec<String>,
    categories: Vec<usize>,
    words: Vec<String>,
}

impl Sharing {
    /// This rank's run of the shards, which has about its even part of their bytes.
    pub(super) fn own<'a>(&self, files: &'a [PathBuf]) -> &'a [PathBuf] {
        let sizes = Vec::from_iter(files.iter().map(|file| file.metadata().map_or(0, |found| found.len()) as u128 + 1));
        let (total, count) = (sizes.iter().sum::<u128>(), self.ranks.count() as u128);
        let starts = sizes.iter().scan(0, |end, size| Some(std::mem::replace(end, *end + size)));
        let owners = Vec::from_iter(starts.zip(&sizes).map(|(start, size)| (start + size / 2) * count / total));
        let first_of = |rank: usize| owners.partition_point(|owner| *owner < rank as u128);
        &files[first_of(self.ranks.index())..first_of(self.ranks.index() + 1)]
    }

    /// None for a shard that is read in place, which every rank opens for itself.
    pub(super) fn offer(&self, contents: Contents) -> Result<Option<Decoded>> {
        if !contents.parts.iter().any(|part| matches!(part.stored, Stored::Spool(_))) {
            return Ok(None);
        }
        let write = || {
            fs::create_dir_all(&self.folder)?;
            let (file, path) = tempfile::NamedTempFile::new_in(&self.folder)?.keep()?;
            write_decoded(contents, file, path)
        };
        write().map(Some).map_err(|cause| Error::writing(&self.folder, cause))
    }

    /// What all ranks offer, in the order of the shards. If one has failed, all get its error.
    pub(super) fn exchange(&self, own: Result<Vec<Option<Decoded>>>, shards: usize) -> Result<Vec<Option<Decoded>>> {
        let offers = self.ranks.gather((shards, own))?;
        if let Some(rank) = offers.iter().position(|(count, _)| *count != offers[0].0) {
            let (first, other) = (offers[0].0, offers[rank].0);
            return Err(Error::input(format!("the first rank finds {first} shards, and rank {rank} finds {other}")));
        }
        let all = offers.into_iter().map(|(_, offer)| offer).collect::<Result<Vec<_>>>()?;
        let all = Vec::from_iter(all.into_iter().flatten());
        if all.len() == shards { Ok(all) } else { Err(Error::input("the ranks find shards of different sizes")) }
    }

    /// Only the first rank writes ids, so only it reads them.
    pub(super) fn open(&self, decoded: Decoded, keep_open: bool, room: &Room) -> Result<Contents> {
        let Decoded { file, parts, ids_offset, names, id_name, notes, categories, words: found } = decoded;
        let words = Words::default();
        words.add_all(&found);
        let (stored, mut ids) = (Stored::open(&file)?, Spool::default());
        for start in (ids_offset..stored.len()).step_by(MIB as usize).filter(|_| self.ranks.is_first()) {
            let mut piece = vec![0; MIB.min(stored.len() - start) as usize];
            stored.read_at(start, &mut piece)?;
            ids.push(room.keep(piece)?);
        }
        let stored = if keep_open { stored } else { stored.closed(&file) };
        let part = |(extent, columns): (_, Vec<_>)| Part { stored: stored.clone(), extent, columns: columns.into() };
        Ok(Contents {
            parts: parts.into_iter().map(part).collect(),
            names: names.into(),
            ids,
            id_name,
            notes,
            categories,
            words,
            ..Contents::default()
        })
    }
}

fn write_decoded(contents: Contents, file: File, path: PathBuf) -> io::Result<Decoded> {
    let Contents { parts: spooled, names, ids, id_name, notes, categories, words, .. } = contents;
    let (mut file, mut parts, mut offset) = (BufWriter::with_capacity(MIB as usize, file), Vec::new(), 0);
    for Part { stored, extent, columns } in spooled {
        parts.push((Extent { offset, ..extent }, columns.to_vec()));
        offset += io::copy(
            &mut stored.reader(extent.offset).take(extent.rows * extent.layout.row_bytes() as u64),
            &mut file,
        )?;
    }
    io::copy(&mut Stored::Spool(ids.into()).reader(0), &mut file)?;
    // Other hosts see the bytes only once they have left this one.
    file.into_inner()?.sync_data()?;
    Ok(Decoded {
        file: path,
        parts,
        ids_offset: offset,
        names: names.to_vec(),
        id_name,
        notes,
        categories,
        words: words.all(),
    })
}
