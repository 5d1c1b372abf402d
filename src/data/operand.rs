//! What DATA or an option names: a path, or the arrays that a program has given in its place.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::card_rows::CardRows;
use super::host_rows::HostRows;
use super::{CardArray, Form, HostArray, Reader, Source, npy};
use crate::error::{Error, Result};
use crate::flags::{Parse, Value};
use crate::launch::Scalar;
use crate::store;

/// How the name of what is in memory ends. A report stores that name in place of a path.
const IN_MEMORY: &str = " in memory>";

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Operand {
    name: PathBuf,
    #[serde(skip)]
    held: Option<Held>,
    #[serde(skip)]
    loaded: Arc<OnceLock<Box<dyn Any + Send + Sync>>>,
}

#[derive(Debug, Clone)]
enum Held {
    Array(HostArray),
    OnCard(CardArray),
    /// By the names of a result's files.
    Folder(Arc<BTreeMap<String, HostArray>>),
}

impl Operand {
    pub fn array(name: &str, array: HostArray) -> Self {
        Self::holding(name, Held::Array(array))
    }

    pub fn on_card(name: &str, array: CardArray) -> Self {
        Self::holding(name, Held::OnCard(array))
    }

    pub fn folder(name: &str, arrays: BTreeMap<String, HostArray>) -> Self {
        Self::holding(name, Held::Folder(arrays.into()))
    }

    fn holding(name: &str, held: Held) -> Self {
        Self { name: format!("<{name}{IN_MEMORY}").into(), held: Some(held), loaded: Arc::default() }
    }

    /// None for what is in memory.
    pub fn path(&self) -> Option<&Path> {
        self.held.is_none().then_some(&self.name)
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        Vec::from_iter(self.path().map(Path::to_owned))
    }

    /// The name that it was given, if it is in memory.
    pub fn label(&self) -> Option<&str> {
        self.name.to_str()?.strip_prefix('<')?.strip_suffix(IN_MEMORY)
    }

    /// For a path that is stored, and so may be read from another folder.
    pub fn make_absolute(&mut self) {
        if self.label().is_none() {
            self.name = store::absolute(&self.name);
        }
    }

    /// A file of this folder.
    pub fn join(&self, name: &str) -> Self {
        match &self.held {
            None => self.name.join(name).into(),
            Some(Held::Folder(arrays)) if arrays.contains_key(name) => Self::array(name, arrays[name].clone()),
            Some(_) => Self::folder(name, BTreeMap::new()),
        }
    }

    fn held_array(&self) -> Result<&HostArray> {
        let Some(Held::Array(array)) = &self.held else { return Err(Error::input(format!("{self} is no array"))) };
        Ok(array)
    }

    pub fn open(&self, reader: &Reader) -> Result<Arc<dyn Source>> {
        if let Some(path) = self.path() {
            return reader.open(path);
        }
        if let Some(Held::OnCard(array)) = &self.held {
            return Ok(Arc::new(CardRows::open(self.to_string(), array, reader).map_err(|error| error.at(self))?));
        }
        Ok(Arc::new(HostRows::open(self.to_string(), self.held_array()?, reader).map_err(|error| error.at(self))?))
    }

    /// What `read` makes of it. That is done once, for it and all its clones.
    pub fn load<T: Any + Clone + Send + Sync>(&self, read: impl FnOnce() -> Result<T>) -> Result<T> {
        match self.loaded.get().and_then(|loaded| loaded.downcast_ref()) {
            Some(loaded) => Ok(T::clone(loaded)),
            None => read().inspect(|value| _ = self.loaded.set(Box::new(value.clone()))),
        }
    }

    /// A few rows that need no options, such as centres.
    pub fn rows(&self) -> Result<Arc<dyn Source>> {
        self.load(|| self.open(&Reader::of(Form::Floats, None)?))
    }

    /// All values of an array with any number of axes.
    pub fn elements(&self) -> Result<(Scalar, Vec<u8>)> {
        if let Some(path) = self.path() {
            return npy::read_elements(path);
        }
        let values = self.held_array()?.contiguous().map(|(element, bytes)| (element, bytes.to_vec()));
        values.ok_or_else(|| Error::input(format!("{self} must be contiguous")))
    }

    /// None if there is no such file, or the array is empty.
    pub fn text(&self) -> Result<Option<String>> {
        if let Some(path) = self.path() {
            return path.exists().then(|| store::read_text(path)).transpose();
        }
        let text = String::from_utf8(self.elements()?.1).map_err(|_| Error::input(format!("{self} is not UTF-8")))?;
        Ok(Some(text).filter(|text| !text.is_empty()))
    }
}

impl<P: Into<PathBuf>> From<P> for Operand {
    fn from(path: P) -> Self {
        Self { name: path.into(), held: None, loaded: Arc::default() }
    }
}

impl Parse for Operand {
    /// Nothing that an earlier call has loaded is kept, since a file may have changed.
    fn parse(value: &Value) -> Result<Self> {
        match if let Value::Held(held) = value { held.downcast_ref::<Self>() } else { None } {
            Some(held) => Ok(Self { loaded: Arc::default(), ..held.clone() }),
            None => PathBuf::parse(value).map(Self::from),
        }
    }
}

impl PartialEq for Operand {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.name.display().fmt(f)
    }
}
