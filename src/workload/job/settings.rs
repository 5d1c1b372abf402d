//! What `--set` can change: a job's settings, and where its inputs other than the data come from.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::declaration::Declaration;
use super::file::{DATA, JobFile};
use super::formula::Scope;
use crate::error::{Error, Result};
use crate::store;
use crate::suggest::did_you_mean;

pub struct Settings(pub BTreeMap<String, String>);

impl Settings {
    /// The job's own, whose files lie beside it, with those that are `set` in their place.
    pub fn of(file: &JobFile, set: &BTreeMap<String, String>) -> Self {
        let own = file.settings.iter().filter_map(|(name, value)| {
            let beside = |value: &String| file.folder().join(value).display().to_string();
            Some((name.clone(), if is_file(file, name) { beside(value.as_ref()?) } else { value.clone()? }))
        });
        Self(own.chain(set.clone()).collect())
    }

    /// The files, folders and patterns among them.
    pub fn paths(&self, file: &JobFile) -> impl Iterator<Item = PathBuf> {
        self.0.iter().filter(|(name, _)| *name != DATA && is_file(file, name)).map(|(_, value)| value.into())
    }

    pub fn scope(&self) -> Scope {
        let mut scope = Scope::default();
        self.0.iter().for_each(|(name, value)| scope.set(name, value));
        scope
    }
}

/// Reads `NAME=VALUE`s, and makes the paths among them absolute.
pub fn assigned(file: &JobFile, assignments: &[String]) -> Result<BTreeMap<String, String>> {
    let inputs = file.split.iter().chain(&file.broadcast);
    let inputs = inputs.filter(|(name, kind)| *name != DATA && !file.split.contains_key(&kind.value));
    let mut known = Vec::from_iter(inputs.map(|(name, _)| name).chain(file.settings.keys()).map(String::as_str));
    known.sort_unstable();
    known.dedup();
    let mut set = BTreeMap::new();
    for assignment in assignments {
        let (name, value) = assignment.split_once('=').ok_or_else(|| Error::input("write --set NAME=VALUE"))?;
        if !known.contains(&name) {
            let (hint, known) =
                (did_you_mean(name, &known), if known.is_empty() { "none".into() } else { known.join(", ") });
            return Err(Error::input(format!("{} has no setting `{name}`{hint}; it has {known}", file.name)));
        }
        let is_path = is_file(file, name) && Path::new(value).exists();
        let value = if is_path { store::absolute(Path::new(value)).display().to_string() } else { value.to_owned() };
        set.insert(name.to_owned(), value);
    }
    match file.settings.iter().find(|(name, usual)| usual.is_none() && !set.contains_key(*name)) {
        Some((name, _)) => Err(Error::input(format!("{} needs --set {name}=VALUE", file.name))),
        None => Ok(set),
    }
}

fn is_file(file: &JobFile, name: &str) -> bool {
    let input = file.split.get(name).or(file.broadcast.get(name));
    input.is_some_and(|text| !matches!(Declaration::new(file, text).kind, "string" | "hex"))
}
