//! Where a result goes: to files in a folder, or to arrays in memory that go by the names of those files.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::array::Filling;
use super::{Array, ArrayWriter, CardArray, CardMemory, Source};
use crate::error::{Error, Result};
use crate::launch::Scalar;

#[derive(Clone)]
pub enum Sink {
    /// Every rank sees the same one.
    Folder(PathBuf),
    Memory(Arc<Arrays>),
}

#[derive(Default)]
pub struct Arrays {
    on_host: Mutex<BTreeMap<String, Arc<Filling>>>,
    on_card: Mutex<BTreeMap<String, CardArray>>,
    /// The rows, if they lie on a card.
    rows: Option<Arc<dyn CardMemory>>,
}

impl Sink {
    /// For the result of a run on these rows.
    pub fn memory(rows: &dyn Source) -> Self {
        Self::Memory(Arc::new(Arrays { rows: rows.on_card().cloned(), ..Arrays::default() }))
    }

    pub fn folder(&self) -> Option<&Path> {
        if let Self::Folder(folder) = self { Some(folder) } else { None }
    }

    /// What an error calls this part of the result.
    pub fn path_of(&self, name: &str) -> PathBuf {
        self.folder().unwrap_or(Path::new("")).join(name)
    }

    pub fn create(&self, name: &str, element: Scalar, shape: &[u64]) -> Result<ArrayWriter> {
        let Self::Memory(arrays) = self else { return ArrayWriter::create(&self.path_of(name), element, shape) };
        let (writer, array) = ArrayWriter::in_memory(element, shape)?;
        arrays.on_host.lock().insert(name.to_owned(), array);
        Ok(writer)
    }

    /// For an array with an entry for each row. It lies on the card that the rows lie on.
    pub fn create_by_row(&self, name: &str, element: Scalar, shape: &[u64]) -> Result<ArrayWriter> {
        let Self::Memory(arrays) = self else { return self.create(name, element, shape) };
        let Some(rows) = &arrays.rows else { return self.create(name, element, shape) };
        let (writer, array) = ArrayWriter::beside(&**rows, element, shape)?;
        arrays.on_card.lock().insert(name.to_owned(), array);
        Ok(writer)
    }

    /// A part of the result that is no array, and is written from start to end.
    pub fn write_file<T>(&self, name: &str, write: impl FnOnce(&mut (dyn Write + Send)) -> Result<T>) -> Result<T> {
        if let Some(path) = self.folder().map(|folder| folder.join(name)) {
            return write(&mut File::create(&path).map_err(|cause| Error::writing(&path, cause))?);
        }
        let mut bytes = Vec::new();
        let outcome = write(&mut bytes)?;
        self.create(name, Scalar::U8, &[bytes.len() as u64])?.write(0, &bytes).map(|()| outcome)
    }

    /// Frees the disk of a result that will not be finished. The files are not removed, since they may still be open.
    pub fn truncate_files(&self) {
        let files = self.folder().into_iter().flat_map(fs::read_dir).flatten().flatten();
        files.for_each(|file| _ = File::create(file.path()));
    }

    pub fn take_card_arrays(&self) -> BTreeMap<String, CardArray> {
        if let Self::Memory(arrays) = self { std::mem::take(&mut *arrays.on_card.lock()) } else { BTreeMap::new() }
    }

    /// Those in the host's memory.
    pub fn take_arrays(&self) -> BTreeMap<String, Array> {
        let Self::Memory(arrays) = self else { return BTreeMap::new() };
        std::mem::take(&mut *arrays.on_host.lock())
            .into_iter()
            .filter_map(|(name, array)| Some((name, array.take()?)))
            .collect()
    }
}
