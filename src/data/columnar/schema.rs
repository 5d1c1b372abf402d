//! What a file's columns hold, and which of them make a row.

use std::collections::HashSet;

use super::meaning::Meaning;
use crate::data::columns::{Names, Selection};
use crate::data::partition::Partition;
use crate::data::{Form, ReadOptions, row_numbers};
use crate::error::{Error, Result};
use crate::launch::Scalar;

pub struct Schema {
    pub names: Names,
    pub kinds: Vec<Kind>,
    /// The columns that pandas says are a frame's index.
    indices: Vec<String>,
}

pub enum Kind {
    Value(Meaning),
    List(Meaning),
    Partition(Partition),
    /// Maps and the like, by name.
    Nested(&'static str),
}

impl Kind {
    pub fn is_list(&self) -> bool {
        matches!(self, Self::List(_))
    }
}

impl Schema {
    /// `pandas` is what the file's metadata has under that key.
    pub fn new(columns: Vec<(String, Kind)>, pandas: Option<&str>, partitions: &[Partition]) -> Self {
        let pandas: serde_json::Value = pandas.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
        let indices = pandas["index_columns"].as_array().into_iter().flatten();
        let indices = indices.filter_map(|name| Some(name.as_str()?.to_owned())).collect();
        let (names, mut kinds): (_, Vec<_>) = columns.into_iter().unzip();
        let mut names = Names(names);
        kinds.extend(Partition::add_to(&mut names, partitions).into_iter().map(Kind::Partition));
        Self { names, kinds, indices }
    }

    /// The type of a column's numbers, or else what it holds in their place.
    pub fn element(&self, column: usize) -> Result<Scalar, &'static str> {
        match &self.kinds[column] {
            Kind::Nested(what) => Err(what),
            Kind::Partition(partition) => partition.element().ok_or("text"),
            Kind::Value(meaning) | Kind::List(meaning) => meaning.element(),
        }
    }

    /// Unless columns are chosen: the one list of numbers if there is one, or else all but a frame's index. Also the
    /// notes.
    pub fn select(&self, options: &ReadOptions, form: Form) -> Result<(Selection, Vec<String>)> {
        let model_columns = self.columns_holding(&options.model_columns);
        let mut selection = self.names.select(&ReadOptions { model_columns, ..options.clone() })?;
        let mut notes = Vec::new();
        if !selection.is_chosen {
            let mut measures = selection.measures();
            notes = self.keep_measures(&mut measures)?;
            let is_kept = |column: &usize| selection.is_special(*column) || measures.binary_search(column).is_ok();
            selection.values = selection.values.iter().copied().filter(is_kept).collect();
        }
        let numeric = Vec::from_iter(selection.values.iter().copied().filter(|column| self.element(*column).is_ok()));
        for &column in selection.values.iter().filter(|column| !selection.categories.contains(column)) {
            let Err(what) = self.element(column) else { continue };
            let (place, way_on) = (self.names.describe(column), self.names.ways_without(column, &numeric));
            return Err(Error::input(match &self.kinds[column] {
                Kind::Partition(partition) if partition.value.is_empty() && options.allow_missing() => continue,
                Kind::Partition(partition) => partition.refusal(&way_on),
                Kind::Value(Meaning::Text) if form == Form::Floats => {
                    format!("{place} holds text, not numbers; {way_on}; --one-hot {column} clusters it as categories")
                }
                _ => format!("{place} holds {what}, not numbers; {way_on}"),
            }));
        }
        let singles = selection.id.map(|id| ("--id-column", id)).into_iter();
        let singles = singles.chain(selection.weight.map(|column| ("--weights", column)));
        let mut singles = singles.chain(selection.categories.iter().map(|column| ("--one-hot", *column)));
        match singles.find(|(_, column)| matches!(self.kinds[*column], Kind::List(_) | Kind::Nested(_))) {
            Some((flag, column)) => Err(Error::input(format!("{flag}: {} holds lists", self.names.describe(column)))),
            None if selection.values.iter().all(|column| Some(*column) == selection.weight) => {
                Err(Error::input("no column of numbers is left"))
            }
            None => Ok((selection, notes)),
        }
    }

    fn keep_measures(&self, columns: &mut Vec<usize>) -> Result<Vec<String>> {
        let describe = |column: usize| self.names.describe(column);
        let indices = columns.extract_if(.., |column| self.indices.contains(&self.names.0[*column]));
        let mut notes = Vec::from_iter(indices.map(|column| row_numbers::left_out(&self.names, column)));
        let holds_floats = |column: &usize| self.element(*column).is_ok_and(Scalar::is_float);
        let is_vector = |column: &usize| self.kinds[*column].is_list() && self.element(*column).is_ok();
        // A list of integers beside floats is more likely tags or tokens than the rows.
        let floats = columns.iter().copied().find(holds_floats);
        match (&Vec::from_iter(columns.iter().copied().filter(is_vector))[..], floats) {
            (&[first, second, ..], _) => {
                let both = format!("{} and {}", describe(first), describe(second));
                return Err(Error::input(format!("{both} are both lists; choose with --columns")));
            }
            (&[list], Some(floats)) if !holds_floats(&list) => {
                let both = format!("{} holds lists of integers, and {} floats", describe(list), describe(floats));
                return Err(Error::input(format!("{both}; choose with --columns")));
            }
            (&[list], _) if columns.len() > 1 => {
                notes.push(format!("the rows are the lists of {}; the other columns are left out", describe(list)));
                *columns = vec![list];
            }
            _ => {}
        }
        Ok(notes)
    }

    /// The name of each value that a column gives to a row. Those of a list are like `vector[7]`.
    pub fn names_of_values(&self, column: usize, width: usize) -> impl Iterator<Item = String> {
        let (name, is_vector) = (&self.names.0[column], self.kinds[column].is_list());
        (0..width).map(move |place| if is_vector { format!("{name}[{place}]") } else { name.clone() })
    }

    /// The names of the columns that give these values.
    fn columns_holding(&self, values: &[String]) -> Vec<String> {
        let lists = self.names.0.iter().zip(&self.kinds).filter(|(_, field)| field.is_list());
        let (lists, mut seen) = (HashSet::<_>::from_iter(lists.map(|(name, _)| name.to_lowercase())), HashSet::new());
        let column = |value: &String| match value.rsplit_once('[') {
            Some((list, _)) if lists.contains(&list.to_lowercase()) => {
                seen.insert(list.to_owned()).then(|| list.to_owned())
            }
            _ => Some(value.clone()),
        };
        values.iter().filter_map(column).collect()
    }
}
