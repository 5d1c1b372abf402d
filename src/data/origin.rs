//! What is known of where rows came from.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::{Arc, Mutex, OnceLock};

use serde::Serialize;
use xxhash_rust::xxh3::Xxh3;

use super::columns::quoted;
use super::picture::Raster;
use super::stored::unreadable;
use super::words::Words;
use super::{Dropped, Preparation, ReadOptions, Room, SpillArray, Spool, Weights};
use crate::error::Result;
use crate::monitor::Monitor;
use crate::units::{KIB, Seconds};

#[derive(Clone)]
pub struct Origin {
    pub options: ReadOptions,
    /// For whatever else the run has to keep.
    pub room: Arc<Room>,
    pub monitor: Monitor,
    /// The rows came through a pipe, and cannot be read again.
    pub piped: bool,
    /// Only the first rows were read, as `Reader::head_only` asks.
    pub is_cut: bool,
    /// What it took to open the files, and to decode those that are not read in place.
    pub decoding: Seconds,
    pub provenance: Provenance,
    /// The rows that are not among the source's, if `--missing drop` was asked for.
    pub dropped: Option<Arc<Dropped>>,
    pub(super) weights: OnceLock<Arc<Weights>>,
    /// The places of the one-hot columns among those that are read, and their words.
    pub(super) categories: Vec<usize>,
    pub(super) words: Words,
    pub(super) image: Option<Raster>,
    pub(super) id_name: Vec<u8>,
    /// Each with a zero byte. A stream adds to them as it goes.
    pub(super) ids: Arc<Mutex<Spool>>,
}

impl Origin {
    pub fn weights(&self) -> Option<&Arc<Weights>> {
        self.weights.get()
    }

    pub(super) fn weigh(&self, values: SpillArray<f64>) -> Result<()> {
        Weights::new(values).map(|weights| _ = self.weights.set(weights.into()))
    }

    /// Where a row of the source lies among all rows, with those that were dropped.
    pub fn place_of(&self, row: u64) -> Result<u64> {
        Ok(row + self.dropped.as_ref().map_or(Ok(0), |dropped| dropped.before_kept(row))?)
    }

    /// How many rows of the source come before this place among all rows.
    pub fn kept_before(&self, place: u64) -> Result<u64> {
        Ok(place - self.dropped.as_ref().map_or(Ok(0), |dropped| dropped.before_place(place))?)
    }

    /// What a message calls a column of the rows.
    pub(super) fn describe(&self, column: usize) -> String {
        let name = self.provenance.columns.get(column).filter(|name| !name.is_empty());
        name.map_or(format!("column {column} (counted from 0)"), |name| format!("column {}", quoted(name)))
    }

    /// The options, with the ids chosen by their name where they have one, so that they are found in another order too.
    pub fn options_by_name(&self) -> ReadOptions {
        let name = String::from_utf8(self.id_name.clone())
            .ok()
            .filter(|name| !name.is_empty() && name.parse::<usize>().is_err());
        ReadOptions {
            id_column: self.options.id_column.clone().map(|given| name.unwrap_or(given)),
            ..self.options.clone()
        }
    }

    /// A hash of the id column's name and of all ids so far, if there is such a column.
    pub fn ids_digest(&self) -> Result<Option<u64>> {
        if self.options.id_column.is_none() {
            return Ok(None);
        }
        let (mut hash, mut bytes) = (Xxh3::new(), self.id_name.chain(&[0][..]).chain(self.read_ids()));
        while let block @ [_, ..] = bytes.fill_buf().map_err(unreadable)? {
            hash.update(block);
            let count = block.len();
            bytes.consume(count);
        }
        Ok(Some(hash.digest()))
    }

    pub(super) fn read_ids(&self) -> impl BufRead {
        BufReader::with_capacity(256 * KIB as usize, IdReader { ids: &self.ids, offset: 0 })
    }
}

struct IdReader<'a> {
    ids: &'a Mutex<Spool>,
    offset: u64,
}

impl Read for IdReader<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let ids = self.ids.lock().map_err(|cause| io::Error::other(cause.to_string()))?;
        let count = bytes.len().min((ids.len() - self.offset) as usize);
        ids.read_at(self.offset, &mut bytes[..count])?;
        self.offset += count as u64;
        Ok(count)
    }
}

/// What a report says of the data.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Provenance {
    pub path: String,
    /// One for each column of the rows, or none if the file names none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preparation: Option<Arc<Preparation>>,
    pub shards: Vec<Shard>,
    /// What was decided on the user's behalf.
    pub notes: Vec<String>,
}

impl Provenance {
    /// The names of the columns that are read, before any are spread out.
    pub fn input_names(&self) -> Vec<String> {
        self.preparation.as_deref().map_or_else(|| self.columns.clone(), Preparation::input_names)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Shard {
    pub path: String,
    pub first_row: u64,
    pub rows: u64,
}
