//! A `job.yaml`, as it is written. Whatever can be wrong keeps its line.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::de::{self, Deserializer, SeqAccess, Visitor};
use serde::{Deserialize, de::IgnoredAny};
use serde_saphyr::Spanned;

use super::apps::{self, App};
use super::formula::Scope;
use crate::error::{Error, Result};
use crate::store::{self, Format};

/// The input that DATA is.
pub const DATA: &str = "data";

pub type Text = Spanned<String>;

/// Buffers by name, each with its type.
pub type Declarations = BTreeMap<String, Text>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JobFile {
    #[serde(rename = "format")]
    _format: Format,
    #[serde(rename = "about", default)]
    _about: IgnoredAny,
    pub source: Text,
    #[serde(default)]
    pub includes: Vec<PathBuf>,
    #[serde(default)]
    pub defines: Vec<String>,
    /// One with no value must be set.
    #[serde(default)]
    pub settings: BTreeMap<String, Option<String>>,
    pub split: Declarations,
    #[serde(default)]
    pub broadcast: Declarations,
    pub halo: Option<Spanned<OneOrMore>>,
    pub granule: Option<Text>,

    #[serde(default)]
    pub tables: Declarations,
    #[serde(default)]
    pub setup: Vec<Spanned<LaunchEntry>>,
    #[serde(default)]
    pub scratch: Declarations,
    #[serde(default)]
    pub concatenate: Declarations,
    #[serde(default)]
    pub sum: Declarations,
    #[serde(default)]
    pub min: Declarations,
    #[serde(default)]
    pub max: Declarations,
    #[serde(default)]
    pub launches: Vec<Spanned<LaunchEntry>>,
    pub repeat: Option<Spanned<RepeatEntry>>,

    pub map: Option<Spanned<PhaseEntry>>,
    pub group: Option<Spanned<Direction>>,
    #[serde(default)]
    pub sort_values: bool,
    pub reduce: Option<Spanned<PhaseEntry>>,

    /// What errors call it.
    #[serde(skip)]
    pub name: String,
    #[serde(skip)]
    pub app: Option<&'static App>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LaunchEntry {
    pub kernel: Option<String>,
    pub block: Spanned<OneOrMore>,
    pub grid: Option<Spanned<OneOrMore>>,
    pub threads: Option<Spanned<OneOrMore>>,
    pub shared: Option<Text>,
    pub args: Spanned<Vec<Text>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RepeatEntry {
    pub times: Option<Text>,
    pub until: Option<Text>,
    /// For a split input, the concatenated output that takes its place in the next step.
    #[serde(default)]
    pub carry: BTreeMap<String, Text>,
    /// Whether every step writes all own rows of those outputs, so that they need not start as copies.
    #[serde(default)]
    pub overwrites: bool,
    #[serde(default)]
    pub variables: Declarations,
    #[serde(default)]
    pub update: Vec<Spanned<LaunchEntry>>,
}

/// `map` or `reduce`, and the pairs that it emits.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PhaseEntry {
    #[serde(default)]
    pub records: Records,
    pub key: Text,
    pub value: Option<Text>,
    #[serde(default)]
    pub args: Vec<Text>,
}

/// Mirrors `Cut` in `kernels/mapreduce/mapreduce.cuh`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Records {
    #[default]
    Rows,
    Words,
    Lines,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    Ascending,
    Descending,
}

impl JobFile {
    /// `name` is an application's, or a path.
    pub fn read(name: &str) -> Result<Self> {
        let app = apps::find(name);
        let file: Self = app.map_or_else(|| store::read_yaml(Path::new(name)), |app| store::parse_yaml(app.job))?;
        let file = Self { name: name.to_owned(), app, ..file };
        file.check().map(|()| file)
    }

    fn check(&self) -> Result<()> {
        let whole = |fault: &str| Err(Error::input(fault).at(&self.name));
        let outputs = [&self.concatenate, &self.sum, &self.min, &self.max];
        let has_outputs = outputs.iter().any(|declared| !declared.is_empty());
        let has_launches = !(self.setup.is_empty() && self.launches.is_empty() && self.repeat.is_none());
        let inner = [&self.split, &self.broadcast, &self.tables, &self.scratch];
        let buffers = Vec::from_iter(inner.into_iter().chain(outputs).flatten().chain(self.variables()));
        for (place, (name, declared)) in buffers.iter().enumerate() {
            if name.starts_with(|c: char| c.is_ascii_digit())
                || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            {
                return Err(self.fault(declared, format!("`{name}` is no name; use letters, digits and _")));
            }
            if buffers[..place].iter().any(|(earlier, _)| earlier == name) {
                return Err(self.fault(declared, format!("`{name}` is declared twice")));
            }
        }
        match (&self.map, &self.group, &self.reduce) {
            _ if !self.split.contains_key(DATA) => whole("`split` must have an input called `data`"),
            (None, None, None) if self.launches.is_empty() => whole("it has neither `launches` nor a `map`"),
            (None, None, None) if !has_outputs => whole("it has no output: no `concatenate`, `sum`, `min` or `max`"),
            (None, None, None) => Ok(()),
            (None, ..) => whole("`group` and `reduce` need a `map`"),
            (Some(map), ..) if has_launches || buffers.len() > self.split.len() + self.broadcast.len() => {
                Err(self.fault(map, "a job with a `map` has no launches, and no buffers but its inputs"))
            }
            (Some(_), None, Some(reduce)) => {
                Err(self.fault(reduce, "`reduce` needs `group: ascending` or `descending`"))
            }
            (Some(_), ..) => Ok(()),
        }
    }

    pub fn variables(&self) -> impl Iterator<Item = (&String, &Text)> {
        self.repeat.iter().flat_map(|repeat| &repeat.value.variables)
    }

    /// The buffers that become files of the result.
    pub fn output_names(&self) -> impl Iterator<Item = &String> {
        let outputs = [&self.concatenate, &self.sum, &self.min, &self.max].into_iter().flatten();
        outputs.chain(self.variables()).map(|(name, _)| name)
    }

    /// Where its relative paths start.
    pub fn folder(&self) -> &Path {
        store::folder_of(Path::new(&self.name))
    }

    pub fn source_path(&self) -> PathBuf {
        self.folder().join(&self.source.value)
    }

    pub fn place<T>(&self, of: &Spanned<T>) -> String {
        if self.app.is_some() { self.name.clone() } else { format!("{}:{}", self.name, of.referenced.line()) }
    }

    pub fn count(&self, formula: &Text, scope: &Scope) -> Result<u64> {
        scope.count(&formula.value).map_err(|error| self.fault(formula, error))
    }

    pub fn counts(&self, formulas: &Spanned<OneOrMore>, scope: &Scope) -> Result<Vec<u64>> {
        formulas
            .value
            .0
            .iter()
            .map(|formula| scope.count(formula).map_err(|error| self.fault(formulas, error)))
            .collect()
    }

    pub fn fault<T>(&self, of: &Spanned<T>, message: impl fmt::Display) -> Error {
        Error::input(message).at(self.place(of))
    }
}

/// `256`, `[32, 8]` or `32, 8`.
pub struct OneOrMore(pub Vec<String>);

impl<'de> Deserialize<'de> for OneOrMore {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for OneOrMore {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a whole number or a formula, or a list of them")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self, E> {
        Ok(Self(text.split(',').map(str::to_owned).collect()))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Self, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Self)
    }
}
