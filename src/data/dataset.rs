//! The rows of one or more files as one source.

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use super::columns::quoted;
use super::conversion::Conversion;
use super::part::{Contents, Part};
use super::spool::Spool;
use super::{Mapped, Origin, Provenance, Reader, RowStream, Shape, Shard, Source};
use crate::error::{Error, Result};
use crate::units::Seconds;

pub struct Dataset {
    shape: Shape,
    conversion: Conversion,
    /// Each with its first row and the index of its shard.
    parts: Arc<[(Part, u64, usize)]>,
    stored: Option<Arc<dyn Source>>,
    /// Made for the first scattered read.
    mapped: OnceLock<Option<Mapped>>,
    origin: Origin,
    rest: Mutex<Option<Box<dyn RowStream>>>,
}

impl Dataset {
    /// `files` are the shards in order, each with its name.
    pub fn new(name: String, files: Vec<(String, Contents)>, reader: &Reader, piped: bool) -> Result<Self> {
        check_alike(&files)?;
        let (alone, is_cut) = (files.len() == 1, files.iter().any(|(_, contents)| contents.is_cut));
        let mut provenance = Provenance { path: name, ..Provenance::default() };
        let (mut parts, mut rows, mut ids, mut id_name, mut image) = (vec![], 0, Spool::default(), Vec::new(), None);
        // A stream goes on adding to the words of its one file.
        let words = files.first().map(|(_, contents)| contents.words.clone()).unwrap_or_default();
        let (mut empty, mut categories) = (Vec::new(), Vec::new());
        for (index, (path, contents)) in files.into_iter().enumerate() {
            let first_row = rows;
            for part in contents.parts {
                let first = rows;
                rows += part.extent.rows;
                if rows > first { parts.push((part, first, index)) } else { empty.push(part) }
            }
            for note in contents.notes {
                if !provenance.notes.iter().any(|known| known.ends_with(&note)) {
                    provenance.notes.push(format!("{path}: {note}"));
                }
            }
            if provenance.columns.is_empty() && contents.names.iter().any(|name| !name.is_empty()) {
                provenance.columns = contents.names.to_vec();
            }
            ids.append(contents.ids);
            words.add_all(&contents.words.all());
            if rows > first_row {
                categories = contents.categories;
            }
            (id_name, image) = (contents.id_name.max(id_name), contents.image.filter(|_| alone));
            provenance.shards.push(Shard { path, first_row, rows: rows - first_row });
        }
        let none = || Error::input("there are no values: it holds no rows").at(&provenance.path);
        // The files of a sort that have no rows still tell the type of its result.
        let telling: Vec<&Part> = match rows {
            0 if reader.form.is_sorted() => empty.iter().collect(),
            _ => parts.iter().map(|(part, ..)| part).collect(),
        };
        let dims = telling.first().ok_or_else(none)?.columns.len();
        let stored = Vec::from_iter(telling.iter().map(|part| part.extent.layout.element));
        let conversion = reader.form.conversion(&stored);
        let shape =
            Shape::new(rows.max(1), dims as u64, conversion.element()).map_err(|error| error.at(&provenance.path));
        let shape = Shape { rows, ..shape? };
        let ids = Arc::new(Mutex::new(ids));
        if let Some(wider) = stored.iter().find(|stored| stored.is_float() && stored.bytes() > shape.element.bytes())
            && shape.element.is_float()
        {
            provenance.notes.push(format!("{}: its {wider} values are rounded to {}", provenance.path, shape.element));
        }
        let parts = Arc::<[_]>::from(parts);
        let rows_as = |conversion: Conversion, stored, origin| {
            let shape = Shape { element: conversion.element(), ..shape };
            Self {
                shape,
                conversion,
                parts: parts.clone(),
                stored,
                mapped: OnceLock::new(),
                origin,
                rest: Mutex::new(None),
            }
        };
        let as_stored = |narrow| Arc::new(rows_as(narrow, None, reader.origin(provenance.clone()))) as _;
        let stored = conversion.narrower(&stored).map(as_stored);
        Ok(rows_as(
            conversion,
            stored,
            Origin { piped, is_cut, categories, words, image, id_name, ids, ..reader.origin(provenance) },
        ))
    }

    pub fn decoded_in(mut self, time: Seconds) -> Self {
        self.origin.decoding = time;
        self
    }

    fn shard_name(&self, index: usize) -> &str {
        let Provenance { path, shards, .. } = &self.origin.provenance;
        shards.get(index).map_or(path, |shard| &shard.path)
    }

    pub fn continued_by(mut self, rest: impl FnOnce(&Origin) -> Box<dyn RowStream>) -> Self {
        // A stream's range of rows is not known.
        self.origin.provenance.shards.clear();
        Self { rest: Mutex::new(Some(rest(&self.origin))), ..self }
    }
}

/// Shards that differ in their columns would be clustered as nonsense.
fn check_alike(files: &[(String, Contents)]) -> Result<()> {
    let parts = files.iter().flat_map(|(path, contents)| contents.parts.iter().map(move |part| (path, part)));
    let widths = parts.filter(|(_, part)| part.extent.rows > 0).map(|(path, part)| (path, part.columns.len()));
    if let Some([(first, dims), (other, found)]) = first_difference(widths) {
        return Err(Error::input(format!("{other} has {found} columns, and {first} has {dims}")));
    }
    let mut named = files.iter().filter(|(_, contents)| contents.names.iter().any(|name| !name.is_empty()));
    let Some((first, Contents { names, .. })) = named.next() else { return Ok(()) };
    for (other, contents) in named.filter(|(_, contents)| contents.names != *names) {
        let mut pairs = names.iter().zip(contents.names.iter());
        if let Some((name, found)) = pairs.find(|(name, found)| name.to_lowercase() != found.to_lowercase()) {
            return Err(Error::input(format!(
                "{other} has column {} where {first} has {}; name the columns with --columns",
                quoted(found),
                quoted(name)
            )));
        }
    }
    Ok(())
}

fn first_difference<K, V: PartialEq>(mut items: impl Iterator<Item = (K, V)>) -> Option<[(K, V); 2]> {
    let first = items.next()?;
    items.find(|(_, value)| *value != first.1).map(|other| [first, other])
}

impl Source for Dataset {
    fn name(&self) -> String {
        self.origin.provenance.path.clone()
    }

    fn shape(&self) -> Shape {
        self.shape
    }

    fn read(&self, mut rows: Range<u64>, mut bytes: &mut [u8]) -> Result<()> {
        let from = self.parts.partition_point(|(_, first, _)| *first <= rows.start).saturating_sub(1);
        for (part, first, shard) in &self.parts[from..] {
            if rows.is_empty() {
                break;
            }
            let within = rows.start - first..part.extent.rows.min(rows.end - first);
            let (here, rest) = bytes.split_at_mut(self.shape.bytes_of(&within));
            (rows.start, bytes) = (first + within.end, rest);
            let in_shard = first - self.origin.provenance.shards.get(*shard).map_or(0, |shard| shard.first_row);
            let read = part.read(within, in_shard, self.conversion, here);
            read.map_err(|error| error.at(self.shard_name(*shard)))?;
        }
        Ok(())
    }

    /// A system call takes longer than a short row's copy. Where the mapping fails, reading names the cause.
    fn read_scattered(&self, rows: Range<u64>, bytes: &mut [u8]) -> Result<()> {
        let fits = |all: &u64| *all <= self.origin.room.limit().0;
        let map = || self.map(0..Some(self.shape.bytes()).filter(fits)?).map(Mapped::new);
        match self.mapped.get_or_init(map) {
            Some(mapped) if mapped.copy(self.shape.bytes_of(&(0..rows.start)), bytes) => Ok(()),
            _ => self.read(rows, bytes),
        }
    }

    fn map(&self, bytes: Range<u64>) -> Option<memmap2::Mmap> {
        let [(part, ..)] = &self.parts[..] else { return None };
        let offset = part.is_native(self.shape.element).then_some(part.extent.offset)?;
        part.stored.map(offset + bytes.start..offset + bytes.end)
    }

    fn check_unchanged(&self) -> Result<()> {
        let Some((.., shard)) = self.parts.iter().find(|(part, ..)| !part.stored.is_unchanged()) else { return Ok(()) };
        Err(Error::input(format!("{} changed while it was being read", self.shard_name(*shard))))
    }

    fn stored(&self) -> Option<&Arc<dyn Source>> {
        self.stored.as_ref()
    }

    fn origin(&self) -> Option<&Origin> {
        Some(&self.origin)
    }

    fn continuation(&self) -> Option<Box<dyn RowStream>> {
        self.rest.lock().ok()?.take()
    }
}
