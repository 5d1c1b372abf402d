//! A job's outputs: those with a row for each of the input's, and those that are reduced.

use std::ops::Range;

use super::declared::Declared;
use super::inputs::{Buffers, Job};
use super::reduction::{Fold, Reduction};
use crate::data::Shape;
use crate::error::Result;
use crate::workload::{Batch, Role, Start};

pub struct Outputs {
    pub concatenated: Vec<(String, Shape)>,
    pub reduced: Vec<(String, Reduction)>,
}

pub fn file_name(output: &str) -> String {
    format!("{output}.npy")
}

impl Outputs {
    pub fn of(Job { file, scope, data, .. }: &Job) -> Result<Self> {
        let mut outputs = Self { concatenated: Vec::new(), reduced: Vec::new() };
        for (name, text) in &file.concatenate {
            let (element, dims) = Declared::new(file, text).array(scope)?;
            let shape = Shape::new(data.shape().rows, dims, element).map_err(|error| file.fault(text, error))?;
            outputs.concatenated.push((name.clone(), shape));
        }
        for (fold, declarations) in [(Fold::Sum, &file.sum), (Fold::Min, &file.min), (Fold::Max, &file.max)] {
            for (name, text) in declarations {
                let (element, count) = Declared::new(file, text).array(scope)?;
                outputs.reduced.push((name.clone(), Reduction::new(fold, element, count, file.place(text))?));
            }
        }
        Ok(outputs)
    }

    pub fn row_bytes(&self) -> u64 {
        self.concatenated.iter().map(|(_, shape)| shape.row_bytes()).sum()
    }

    /// Each with its rows.
    pub fn files(&self) -> impl Iterator<Item = (String, u64)> {
        let concatenated = self.concatenated.iter().map(|(name, shape)| (file_name(name), shape.rows));
        concatenated.chain(self.reduced.iter().map(|(name, reduction)| (file_name(name), reduction.count)))
    }

    pub fn add_to(&self, batch: &mut Batch, window: &Range<u64>, buffers: &mut Buffers) {
        let concatenated = self.concatenated.iter().map(|(name, shape)| {
            let bytes = shape.bytes_of(window) as u64;
            (name, bytes, Start::Zeros(bytes))
        });
        let reduced = self
            .reduced
            .iter()
            .map(|(name, Reduction { neutral, .. })| (name, neutral.len() as u64, Start::Bytes(neutral.clone())));
        for (name, bytes, start) in concatenated.chain(reduced) {
            buffers.insert(name.clone(), batch.add(&format!("`{name}`"), Role::Output, bytes, start));
        }
    }
}
