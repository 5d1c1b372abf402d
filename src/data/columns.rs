//! `--columns`, `--id-column` and a stored model's columns, against the columns that a file has.

use std::collections::{HashMap, VecDeque};

use super::ReadOptions;
use crate::error::{Error, Result};
use crate::suggest::did_you_mean;

const MOST_LISTED: usize = 12;

/// A name for each column. It is empty where the file gives none.
#[derive(Debug, Clone, PartialEq)]
pub struct Names(pub Vec<String>);

#[derive(Debug, Clone, PartialEq)]
pub struct Selection {
    pub values: Vec<usize>,
    pub id: Option<usize>,
    /// By `--columns` or by a model. The other columns may then hold anything.
    pub is_chosen: bool,
    /// Those of `values` that are one-hot columns.
    pub categories: Vec<usize>,
    /// The last of `values`, if that holds the weights.
    pub weight: Option<usize>,
}

impl Selection {
    /// Whether a column is in use as something else than a measurement.
    pub fn is_special(&self, column: usize) -> bool {
        self.categories.contains(&column) || self.weight == Some(column)
    }

    /// The values that are neither categories nor weights.
    pub fn measures(&self) -> Vec<usize> {
        self.values.iter().copied().filter(|column| !self.is_special(*column)).collect()
    }

    /// Where the one-hot columns lie in a row.
    pub fn category_places(&self) -> Vec<usize> {
        (0..self.values.len()).filter(|place| self.categories.contains(&self.values[*place])).collect()
    }
}

impl Names {
    pub fn none(width: usize) -> Self {
        Self(vec![String::new(); width])
    }

    pub fn has_any(&self) -> bool {
        self.0.iter().any(|name| !name.is_empty())
    }

    /// A model's columns, or those of `--columns`, or else all but the ids.
    pub fn select(&self, options: &ReadOptions) -> Result<Selection> {
        let mut selection = self.select_by_flags(options)?;
        if !options.model_columns.is_empty() && self.has_any() {
            let offered = if selection.is_chosen { selection.values } else { (0..self.0.len()).collect() };
            selection.values = self.match_model(&options.model_columns, &offered, selection.is_chosen)?;
            selection.is_chosen = true;
        }
        if let Some(model) = &options.model_preparation {
            // A list of Parquet is one column here and many in the model, so names are surer than places.
            let by_name = self.has_any() && !options.model_columns.is_empty();
            let column = |place: usize| {
                let is_named =
                    |column: &usize| self.0[*column].to_lowercase() == model.inputs[place].name.to_lowercase();
                if by_name {
                    selection.values.iter().copied().find(is_named)
                } else {
                    selection.values.get(place).copied()
                }
            };
            selection.categories.extend(Vec::from_iter(model.categories().into_iter().filter_map(column)));
        }
        selection.values.extend(selection.weight);
        Ok(selection)
    }

    /// For each name of `model`, one of the `offered` columns. If those `are_chosen`, none may be left over.
    pub fn match_model(&self, model: &[String], offered: &[usize], are_chosen: bool) -> Result<Vec<usize>> {
        let (mut matched, mut is_taken) = (vec![None; model.len()], vec![false; self.0.len()]);
        for key in [str::to_owned, str::to_lowercase] {
            let mut free = HashMap::<String, VecDeque<usize>>::new();
            for &column in offered.iter().filter(|column| !is_taken[**column]) {
                free.entry(key(&self.0[column])).or_default().push_back(column);
            }
            for (name, column) in model.iter().zip(&mut matched).filter(|(_, column)| column.is_none()) {
                *column = free.get_mut(&key(name)).and_then(VecDeque::pop_front);
                column.iter().for_each(|column| is_taken[*column] = true);
            }
        }
        let missing = model.iter().zip(&matched).find(|(_, column)| column.is_none()).map(|(name, _)| quoted(name));
        let fault = match (missing, offered.iter().find(|column| are_chosen && !is_taken[**column])) {
            (Some(name), _) if are_chosen => format!("the model has the column {name}, and --columns leaves it out"),
            (Some(name), _) => format!("the model's column {name} is missing; there are {}", self.listing()),
            (None, Some(extra)) => format!("--columns has {}, which the model lacks", self.describe(*extra)),
            (None, None) => return Ok(matched.into_iter().flatten().collect()),
        };
        Err(Error::input(format!("{fault}; --by-place matches columns by their position")))
    }

    fn select_by_flags(&self, options: &ReadOptions) -> Result<Selection> {
        if self.0.is_empty() {
            return Err(Error::input("it has no columns"));
        }
        let id = options.id_column.as_ref().map(|id| self.find(id).map_err(|error| error.at("--id-column")));
        let id = id.transpose()?;
        let mut values = Vec::new();
        for item in &options.columns {
            values.extend(self.range(item).map_err(|error| error.at("--columns"))?);
        }
        if options.columns.is_empty() {
            values.extend((0..self.0.len()).filter(|column| Some(*column) != id));
        }
        let mut categories = Vec::new();
        for item in &options.one_hot {
            categories.extend(self.range(item).map_err(|error| error.at("--one-hot"))?);
        }
        for column in &categories {
            values.extend(Some(*column).filter(|column| !values.contains(column)));
        }
        let find_weights = |name: &String| self.find(name).map_err(|error| error.at("--weights names no file"));
        let weight = options.weight_column.as_ref().map(find_weights).transpose()?;
        if let Some(both) = weight.filter(|weight| categories.contains(weight)) {
            return Err(Error::input(format!("--one-hot and --weights both name {}", self.describe(both))));
        }
        values.retain(|column| Some(*column) != weight);
        let mut taken = vec![false; self.0.len()];
        match values.iter().find(|column| std::mem::replace(&mut taken[**column], true)) {
            Some(twice) => Err(Error::input(format!("--columns has {} twice", self.describe(*twice)))),
            None if values.is_empty() && weight.is_some() => Err(Error::input("it has no column but the --weights")),
            None if values.is_empty() => Err(Error::input("it has no column but the --id-column")),
            None => Ok(Selection { values, id, is_chosen: !options.columns.is_empty(), categories, weight }),
        }
    }

    /// `A..B` or `A-B` has both its ends, and either may be left out.
    fn range(&self, item: &str) -> Result<std::ops::RangeInclusive<usize>> {
        let unknown = match self.find(item) {
            Ok(column) => return Ok(column..=column),
            Err(error) => error,
        };
        let dashed = || item.split_once('-').filter(|(first, _)| first.trim().parse::<usize>().is_ok());
        let (first, last) = item.split_once("..").or_else(dashed).ok_or(unknown)?;
        let end = |text: &str, open| if text.trim().is_empty() { Ok(open) } else { self.find(text) };
        let range = end(first, 0)?..=end(last, self.0.len() - 1)?;
        if range.is_empty() { Err(Error::input(format!("`{item}` runs backwards"))) } else { Ok(range) }
    }

    /// A number is a place, if there is such a place.
    fn find(&self, item: &str) -> Result<usize> {
        let (item, width) = (item.trim(), self.0.len());
        if let Some(place) = item.parse().ok().filter(|place| *place < width) {
            return Ok(place);
        }
        let named = |same: &dyn Fn(&str) -> bool| Vec::from_iter((0..width).filter(|column| same(&self.0[*column])));
        let exact = Some(named(&|name| name == item)).filter(|found| !found.is_empty());
        match exact.unwrap_or_else(|| named(&|name| name.to_lowercase() == item.to_lowercase()))[..] {
            [column] if !item.is_empty() => Ok(column),
            [first, second, ..] if !item.is_empty() => {
                Err(Error::input(format!("columns {first} and {second} are both named `{item}`; give a number")))
            }
            _ => {
                let near = did_you_mean(
                    item,
                    self.0.iter().filter(|name| !name.is_empty() && !name.contains(char::is_control)),
                );
                Err(Error::input(format!("there is no column `{item}`{near}; there are {}", self.listing())))
            }
        }
    }

    fn listing(&self) -> String {
        let (places, names) =
            (format!("0..{}", self.0.len() - 1), listed(self.0.iter().filter(|name| !name.is_empty())));
        match self.0.iter().any(|name| name.contains(char::REPLACEMENT_CHARACTER)) {
            true => format!("{places}: {names}; the names are not UTF-8, so give their --encoding"),
            false if names.is_empty() => places,
            false => format!("{places}: {names}"),
        }
    }

    pub fn describe(&self, column: usize) -> String {
        match self.0[column].as_str() {
            "" => format!("column {column} (counted from 0)"),
            name => format!("column {column} ({})", quoted(name)),
        }
    }

    /// The flags that leave `column` out and keep the others of `usable`.
    pub fn ways_without(&self, column: usize, usable: &[usize]) -> String {
        let others: Vec<usize> = usable.iter().copied().filter(|other| *other != column).collect();
        let run =
            |run: &[usize]| if let [first, .., last] = run { format!("{first}..{last}") } else { run[0].to_string() };
        let runs: Vec<String> = others.chunk_by(|a, b| a + 1 == *b).map(run).collect();
        match runs.len() {
            1..=MOST_LISTED => {
                format!("leave the column out with --columns {} or --id-column {column}", runs.join(","))
            }
            _ => "choose other --columns".to_owned(),
        }
    }
}

/// The first few, each `quoted`.
pub fn listed<'a>(mut names: impl Iterator<Item = &'a String>) -> String {
    let first = Vec::from_iter(names.by_ref().take(MOST_LISTED).map(|name| quoted(name))).join(", ");
    if names.next().is_some() { format!("{first} and more") } else { first }
}

/// Text from a file, cut short and safe to print on a terminal.
pub fn quoted(text: &str) -> String {
    let shown: String = text.chars().take(40).map(|c| if c.is_control() { ' ' } else { c }).collect();
    format!("`{shown}{}`", if text.chars().count() > 40 { "..." } else { "" })
}
