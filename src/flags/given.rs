//! Options by name, as a command line, a Rust program or Python has given them.

use std::collections::BTreeSet;

use super::value::{Parse, Value};
use super::{Flag, Flags, dashed};
use crate::error::{Error, Result};
use crate::suggest::did_you_mean;

#[derive(Debug, Clone, Default)]
pub struct Given {
    values: Vec<(String, Value)>,
    /// The names that have been asked for, whether or not they were given.
    asked: BTreeSet<String>,
}

impl Given {
    /// Of a name that takes one value, the last counts.
    pub fn set(&mut self, name: &str, value: Value) {
        self.values.push((name.to_owned(), value));
    }

    pub fn set_text(&mut self, name: &str, value: impl ToString) {
        self.set(name, Value::Text(value.to_string().into()));
    }

    /// Flags within one text, as in `--block 32,8 -DTILE=32`.
    pub fn parse<F: Flags>(text: &str) -> Result<F> {
        let words = shlex::split(text).ok_or_else(|| Error::input("a quotation mark is not closed"))?;
        let (mut words, mut given, known) = (words.into_iter(), Self::default(), F::list());
        while let Some(word) = words.next() {
            let (name, value) = match word.split_at_checked(2) {
                Some(("--", _)) => word.split_once('=').map_or((&*word, None), |(name, value)| (name, Some(value))),
                Some((name, value)) if !value.is_empty() => (name, Some(value.strip_prefix('=').unwrap_or(value))),
                _ => (&*word, None),
            };
            let flag = known.iter().find(|flag| dashed(&flag.name) == name);
            let flag = flag.ok_or_else(|| Error::input(format!("unexpected argument '{word}' found")))?;
            let value = value.map(String::from).or_else(|| flag.value_name.and_then(|_| words.next()));
            given.set(&flag.name, value.map_or(Value::Switch, |value| Value::Text(value.into())));
        }
        F::take(&mut given)
    }

    pub(super) fn values<T: Parse>(&mut self, flag: &Flag) -> Result<Vec<T>> {
        self.asked.insert(flag.name.clone());
        let mut parsed = Vec::new();
        for (name, value) in self.values.iter().filter(|(name, _)| *name == flag.name) {
            if let Some(other) = flag.conflicts_with.filter(|other| self.values.iter().any(|(name, _)| name == other)) {
                return Err(Error::input(format!("{} cannot be used with {}", dashed(name), dashed(other))));
            }
            let text = value.text().ok().or(flag.implied);
            let parts = match text.filter(|_| flag.splits_at_commas || flag.implied.is_some()) {
                Some(text) => text.split(',').map(|part| Value::Text(part.into())).collect(),
                None => vec![value.clone()],
            };
            let place = || text.map_or(dashed(name), |text| format!("invalid value '{text}' for {}", dashed(name)));
            for part in parts {
                let checked = flag.check.zip(text).map_or(Ok(()), |(check, text)| check(text));
                parsed.push(checked.and_then(|()| T::parse(&part)).map_err(|error| error.at(place()))?);
            }
        }
        Ok(parsed)
    }

    /// The first name that nothing has asked for.
    pub fn left_over(&self) -> Option<&str> {
        self.values.iter().map(|(name, _)| &**name).find(|name| !self.asked.contains(*name))
    }

    /// Refuses a name that is left over.
    pub fn finish(&self, taker: &str) -> Result<()> {
        let Some(name) = self.left_over() else { return Ok(()) };
        let hint = did_you_mean(name, self.asked.iter().filter(|_| name.len() > 1));
        Err(Error::input(format!("{taker} takes no {}{hint}", dashed(name))))
    }
}
