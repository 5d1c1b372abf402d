//! What was done to the rows before they were clustered. A result and a state store it, so that it can be repeated.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::Matrix;
use crate::error::{Error, Result};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Missing {
    /// Stop at the first
    #[default]
    Refuse,
    /// Leave its row out, with the label -1
    Drop,
    /// Put its column's mean in its place
    Mean,
}

impl Missing {
    pub const ADVICE: &str = "--missing drop leaves such rows out, and --missing mean fills them in";
}

/// The default is that of a model whose rows were taken as they came.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Preparation {
    pub missing: Missing,
    /// The columns that are read.
    pub inputs: Vec<InputColumn>,
    /// One for each prepared column, in the data's own units. Empty if they were not needed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub means: Vec<f64>,
    /// The standard deviations, or 1 for a constant column. Empty unless the columns are standardized.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scales: Vec<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct InputColumn {
    /// Empty if the data names none.
    pub name: String,
    /// Of a one-hot column. Each becomes a column of 0 and 1.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
}

impl InputColumn {
    pub fn width(&self) -> usize {
        self.values.len().max(1)
    }
}

impl Preparation {
    /// Of the first `dims` columns, each as it is.
    pub(super) fn plain(names: &[String], dims: usize, missing: Missing) -> Self {
        let input = |column| InputColumn { name: names.get(column).cloned().unwrap_or_default(), values: Vec::new() };
        Self { missing, inputs: (0..dims).map(input).collect(), ..Self::default() }
    }

    pub fn width(&self) -> usize {
        self.inputs.iter().map(InputColumn::width).sum()
    }

    /// The places of the one-hot columns among the inputs.
    pub fn categories(&self) -> Vec<usize> {
        (0..self.inputs.len()).filter(|place| !self.inputs[*place].values.is_empty()).collect()
    }

    /// For each prepared column, whether it is a value of a one-hot column.
    pub fn one_hot_columns(&self) -> Vec<bool> {
        self.inputs.iter().flat_map(|input| std::iter::repeat_n(!input.values.is_empty(), input.width())).collect()
    }

    pub fn changes_nothing(&self) -> bool {
        self.missing == Missing::Refuse && self.scales.is_empty() && self.categories().is_empty()
    }

    /// Empty if the data names none.
    pub fn input_names(&self) -> Vec<String> {
        let is_named = self.inputs.iter().any(|input| !input.name.is_empty());
        self.inputs.iter().filter(|_| is_named).map(|input| input.name.clone()).collect()
    }

    pub(super) fn name_of_input(&self, place: usize) -> String {
        Some(self.inputs[place].name.clone()).filter(|name| !name.is_empty()).unwrap_or_else(|| place.to_string())
    }

    /// Of the prepared columns, such as `age` and `city=Paris`. Empty if the data names none and has no one-hot column.
    pub fn names(&self) -> Vec<String> {
        if self.categories().is_empty() {
            return self.input_names();
        }
        let names = |(place, input): (usize, &InputColumn)| match self.name_of_input(place) {
            name if input.values.is_empty() => vec![name],
            name => input.values.iter().map(|value| format!("{name}={value}")).collect(),
        };
        self.inputs.iter().enumerate().flat_map(names).collect()
    }

    /// A stored one, for new rows that have the columns of `plain` and its rule for missing cells.
    pub(super) fn repeated(&self, plain: Self, categories: &[usize], standardize: bool) -> Result<Self> {
        let (dims, missing) = (plain.inputs.len(), plain.missing);
        let fault = if standardize && self.scales.is_empty() {
            "the model was made without --standardize".to_owned()
        } else if missing == Missing::Mean && self.means.is_empty() {
            "the model has no means to fill in, since it was made without --missing mean; say --missing drop".to_owned()
        } else if !self.inputs.is_empty() && self.inputs.len() != dims {
            format!("it has {dims} columns, and the model takes {}", self.inputs.len())
        } else if self.categories() != categories {
            "--one-hot names other columns than the model was made with".to_owned()
        } else if ![0, self.width()].contains(&self.means.len())
            || ![0, self.means.len()].contains(&self.scales.len())
            || !self.scales.iter().all(|scale| *scale > 0.0)
        {
            "the model's preparation is damaged".to_owned()
        } else {
            return Ok(if self.inputs.is_empty() { plain } else { Self { missing, ..self.clone() } });
        };
        Err(Error::input(fault))
    }

    /// Points in the data's own units, as the prepared rows would have them.
    pub fn standardized(&self, points: Matrix) -> Matrix {
        self.converted(points, |value, mean, scale| (value - mean) / scale)
    }

    pub fn in_own_units(&self, points: Matrix) -> Matrix {
        self.converted(points, |value, mean, scale| value * scale + mean)
    }

    /// The points as they will be read back from a result. Rows are labelled by these, so that `predict` agrees.
    pub fn read_back<'a>(&self, points: &'a Matrix) -> Cow<'a, Matrix> {
        if self.scales.is_empty() {
            Cow::Borrowed(points)
        } else {
            Cow::Owned(self.standardized(self.in_own_units(points.clone())))
        }
    }

    fn converted(&self, mut points: Matrix, convert: fn(f64, f64, f64) -> f64) -> Matrix {
        let columns = self.means.iter().zip(&self.scales).cycle();
        points
            .values
            .iter_mut()
            .zip(columns)
            .for_each(|(value, (mean, scale))| *value = convert(*value, *mean, *scale));
        points
    }

    /// What a log density loses from the prepared rows to the data's own units.
    pub fn log_volume(&self) -> f64 {
        self.scales.iter().fold(0.0, |sum, scale| sum + libm::log(*scale))
    }
}
