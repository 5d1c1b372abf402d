//! A job's outputs: those with a row for each of the input's, and those that are reduced.

use std::ops::Range;

use bytes::Bytes;

use super::declaration::Declaration;
use super::exact_atomics::ExactSum;
use super::inputs::{Job, quoted};
use super::reduction::{Fold, Reduction};
use crate::data::Shape;
use crate::error::Result;
use crate::ranks::Ranks;
use crate::workload::{Collect, Setting};

/// As a collector it folds the reduced ones, which come first among a chunk's.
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
            let (element, dims) = Declaration::new(file, text).array(scope)?;
            let shape = Shape::new(data.shape().rows, dims, element).map_err(|error| file.fault(text, error))?;
            outputs.concatenated.push((name.clone(), shape));
        }
        for (fold, declarations) in [(Fold::Sum, &file.sum), (Fold::Min, &file.min), (Fold::Max, &file.max)] {
            for (name, text) in declarations {
                let (element, count) = Declaration::new(file, text).array(scope)?;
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

    /// The sums of floats, each with the name of its buffer.
    pub fn exact_sums(&self) -> impl Iterator<Item = (String, ExactSum)> {
        let mut limbs = 0;
        self.reduced.iter().filter_map(move |(name, reduction)| {
            let sum = ExactSum { format: reduction.exact_format()?, count: reduction.count, first_limb: limbs };
            limbs += reduction.limbs();
            Some((quoted(name), sum))
        })
    }

    pub fn limbs(&self) -> usize {
        self.reductions().map(Reduction::limbs).sum()
    }

    /// The totals of a pass whose outputs have met, and whose sums are these limbs.
    pub fn totals(&self, mut limbs: &[i64]) -> Result<Vec<Bytes>> {
        for reduction in self.reductions().filter(|reduction| reduction.limbs() > 0) {
            limbs.split_off(..reduction.limbs()).into_iter().for_each(|own| reduction.fold_limbs(own));
        }
        self.reductions().map(Reduction::result).collect()
    }

    pub fn save(&self, totals: &[Bytes], setting: &Setting) -> Result<()> {
        self.reduced.iter().zip(totals).try_for_each(|((name, reduction), bytes)| {
            setting.save(&file_name(name), reduction.element, &[reduction.count], bytes)
        })
    }

    pub fn reductions(&self) -> impl Iterator<Item = &Reduction> {
        self.reduced.iter().map(|(_, reduction)| reduction)
    }
}

impl Collect for Outputs {
    fn collect(&self, _: Range<u64>, outputs: &[Bytes]) -> Result<()> {
        self.reductions().zip(outputs).for_each(|(reduction, bytes)| reduction.fold_bytes(bytes));
        Ok(())
    }

    fn forget(&self) {
        self.reductions().for_each(Reduction::forget);
    }

    fn meet(&self, ranks: &Ranks) -> Result<()> {
        self.reductions().try_for_each(|reduction| reduction.meet(ranks))
    }
}
