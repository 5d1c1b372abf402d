//! A model as it is stored: figures in groups, each group with its origin.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize, Serializer};

use super::figures::Figures;
use crate::error::{Error, Result};
use crate::store::Format;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    /// By our probes, on such a card.
    Measured,
    /// Stated by the maker, in a document or through the driver.
    Datasheet,
    /// Measured by someone else.
    Published,
    /// Taken or scaled from another card.
    Borrowed,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// Figures that came from one place.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Group {
    pub origin: Origin,
    pub source: String,
    #[serde(serialize_with = "in_order")]
    pub values: BTreeMap<String, String>,
}

/// Writes related figures together, and plain numbers without quotes.
fn in_order<S: Serializer>(values: &BTreeMap<String, String>, serializer: S) -> Result<S::Ok, S::Error> {
    let plain = |text: &String| text.parse().map_or_else(|_| text.as_str().into(), serde_json::Value::Number);
    serializer.collect_map(Figures::NAMES.iter().filter_map(|name| Some((name, plain(values.get(*name)?)))))
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelFile {
    pub format: Format,
    pub name: String,
    /// What the driver calls the card.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub product: Option<String>,
    /// The built-in model that supplies every figure that neither this file nor its architecture gives.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub borrows_from: Option<String>,
    pub figures: Vec<Group>,
}

impl ModelFile {
    /// Each figure comes from the first of these that has it: this file, its architecture, and the model `borrowed`.
    pub fn resolve(&self, borrowed: Option<Figures>) -> Result<Figures> {
        let (mut figures, mut given) = (borrowed.clone().unwrap_or_default(), BTreeSet::new());
        for (name, text) in self.figures.iter().flat_map(|group| &group.values) {
            if !given.insert(name.as_str()) {
                return Err(Error::input(format!("`{name}` is given twice")));
            }
            figures.set(name, text)?;
        }
        let (fixed, mut completed) = (&figures.architecture().figures, figures.clone());
        for name in Figures::NAMES.iter().filter(|name| !given.contains(*name)) {
            match fixed.get(*name) {
                Some(text) => completed.set(name, text)?,
                None if borrowed.is_some() => {}
                None => return Err(Error::input(format!("`{name}` is missing; give it, or add `borrows_from: h100`"))),
            }
        }
        match completed.check() {
            // The file describes a card that its architecture does not allow, such as one with more shared memory.
            Err(_) if borrowed.is_some() && figures.check().is_ok() => Ok(figures),
            checked => checked.map(|()| completed),
        }
    }

    /// `None` if the file does not give this figure.
    pub fn origin_of(&self, figure: &str) -> Option<Origin> {
        self.figures.iter().find(|group| group.values.contains_key(figure)).map(|group| group.origin)
    }
}
