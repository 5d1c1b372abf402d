//! One read of the rows that finds those to drop, and each column's mean, variance and values.

use std::collections::BTreeMap;
use std::ops::Range;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::data::survey::column::LARGEST_VALUE;
use crate::data::words::{self, MOST_VALUES};
use crate::data::{AlignedBytes, Dropped, Missing, Origin, Preparation, Source};
use crate::error::{Error, Result};
use crate::monitor::{Activity, Amount};
use crate::ranks::Ranks;
use crate::units::MIB;

/// Stretches are merged in order and their bounds depend on the shape alone, so no fleet changes a bit.
const FEWEST_ROWS_A_STRETCH: u64 = 64;
/// What the statistics of the stretches that wait to be merged may take on a rank.
const ROUND_BYTES: u64 = 8 * MIB;

pub struct Study<'a> {
    pub raw: &'a dyn Source,
    pub origin: &'a Origin,
    /// The columns before that of the weights.
    pub dims: usize,
    pub missing: Missing,
    pub weights: Option<&'a [f64]>,
    /// The statistics are those of so many first rows.
    pub learned_rows: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Statistics {
    /// Of the rows that are kept.
    weight: f64,
    columns: Vec<Moments>,
    /// For each one-hot column, the weight of each value, by the bits of its code.
    values: Vec<BTreeMap<u64, f64>>,
}

/// Of the cells that are not missing.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Moments {
    weight: f64,
    mean: f64,
    squared_deviations: f64,
}

impl Moments {
    /// The pairwise update of Chan, Golub and LeVeque.
    fn merge(&mut self, other: Self) {
        if other.weight > 0.0 {
            let (gap, share) = (other.mean - self.mean, other.weight / (self.weight + other.weight));
            self.squared_deviations += other.squared_deviations + gap * gap * self.weight * share;
            (self.mean, self.weight) = (self.mean + gap * share, self.weight + other.weight);
        }
    }
}

impl Study<'_> {
    /// Each rank reads an even part.
    pub fn run(&self, dropped: &Dropped, ranks: &Ranks) -> Result<Statistics> {
        let (shape, count) = (self.raw.shape(), ranks.count() as u64);
        let _task = self.origin.monitor.start(Activity::Checking, Amount::Bytes(shape.bytes() / count));
        let step = shape.block_rows().max(FEWEST_ROWS_A_STRETCH);
        let each = (step + 3 * self.dims as u64) * size_of::<u64>() as u64;
        let (stretches, round) = (shape.rows.div_ceil(step), (ROUND_BYTES / each).max(1) * count);
        let mut all = self.no_rows();
        for first in (0..stretches).step_by(round as usize) {
            let start_of = |rank: usize| first + round.min(stretches - first) * rank as u64 / count;
            let mine = (start_of(ranks.index())..start_of(ranks.index() + 1)).into_par_iter();
            let mine: Vec<_> =
                mine.map(|index| self.stretch(index * step..shape.rows.min((index + 1) * step))).collect();
            // The errors travel too, so that every rank names the first faulty row.
            for stretch in ranks.gather(mine)?.into_iter().flatten() {
                let (statistics, rows) = stretch?;
                dropped.add(&rows)?;
                all.merge(statistics, self.origin)?;
            }
        }
        Ok(all)
    }

    fn no_rows(&self) -> Statistics {
        let values = vec![BTreeMap::new(); self.origin.categories.len()];
        Statistics { weight: 0.0, columns: vec![Moments::default(); self.dims], values }
    }

    /// Also the rows to drop.
    fn stretch(&self, rows: Range<u64>) -> Result<(Statistics, Vec<u64>)> {
        let (shape, categories) = (self.raw.shape(), &self.origin.categories);
        let (mut statistics, mut dropped, mut buffer) = (self.no_rows(), Vec::new(), AlignedBytes::default());
        // Each column's weight, and its sums about its first value, since those about zero cancel.
        let mut sums = vec![[0.0; 4]; self.dims];
        for start in rows.clone().step_by(shape.block_rows() as usize) {
            let bytes = self.raw.view(start..rows.end.min(start + shape.block_rows()), &mut buffer)?;
            self.origin.monitor.proceed(bytes.len() as u64)?;
            for (row, values) in (start..).zip(shape.precision().widened(bytes).chunks(shape.dims)) {
                if !values.iter().all(|value| value.abs() <= LARGEST_VALUE) && self.must_drop(row, values)? {
                    dropped.push(row);
                    continue;
                }
                let weight = self.weights.map_or(1.0, |weights| weights[row as usize]);
                if row >= self.learned_rows || weight == 0.0 {
                    continue;
                }
                statistics.weight += weight;
                for ([total, shift, sum, squares], value) in sums.iter_mut().zip(values).filter(|(_, x)| !x.is_nan()) {
                    *shift = if *total == 0.0 { *value } else { *shift };
                    let offset = value - *shift;
                    (*total, *sum, *squares) =
                        (*total + weight, *sum + weight * offset, *squares + weight * offset * offset);
                }
                for (found, value) in statistics.values.iter_mut().zip(categories.iter().map(|place| values[*place])) {
                    if !value.is_nan() {
                        *found.entry((value + 0.0).to_bits()).or_default() += weight;
                    }
                }
            }
        }
        for (moments, [weight, shift, sum, squares]) in statistics.columns.iter_mut().zip(sums) {
            let offset = sum / weight;
            moments.merge(Moments {
                weight,
                mean: shift + offset,
                squared_deviations: (squares - sum * offset).max(0.0),
            });
        }
        Ok((statistics, dropped))
    }

    /// Refuses a row that can be neither used nor dropped.
    fn must_drop(&self, row: u64, values: &[f64]) -> Result<bool> {
        if self.missing == Missing::Drop && values.iter().any(|value| value.is_nan()) {
            return Ok(true);
        }
        for (column, value) in values[..self.dims].iter().enumerate() {
            let fault = match value {
                _ if value.is_nan() && self.missing == Missing::Refuse => format!("is NaN; {}", Missing::ADVICE),
                _ if value.is_infinite() => "is infinite".to_owned(),
                _ if value.abs() > LARGEST_VALUE && !self.origin.categories.contains(&column) => {
                    format!("is {value:e}, beyond the {LARGEST_VALUE:e} whose squares can be summed")
                }
                _ => continue,
            };
            return Err(Error::input(format!("row {row} (counted from 0), {} {fault}", self.origin.describe(column))));
        }
        Ok(false)
    }
}

impl Statistics {
    fn merge(&mut self, other: Self, origin: &Origin) -> Result<()> {
        self.weight += other.weight;
        self.columns.iter_mut().zip(other.columns).for_each(|(all, part)| all.merge(part));
        for ((all, part), place) in self.values.iter_mut().zip(other.values).zip(&origin.categories) {
            part.into_iter().for_each(|(code, weight)| *all.entry(code).or_default() += weight);
            if all.len() > MOST_VALUES {
                return Err(words::too_many().at(format!("--one-hot: {}", origin.describe(*place))));
            }
        }
        Ok(())
    }

    /// Completes `plain`. A cell that takes its column's mean adds nothing to the squared deviations.
    pub fn preparation(self, mut plain: Preparation, origin: &Origin) -> Result<Preparation> {
        if self.weight == 0.0 {
            return Err(Error::input("no row is left: each has a missing cell, or weighs nothing"));
        }
        let mut squared_deviations = Vec::new();
        for (place, (input, moments)) in plain.inputs.iter_mut().zip(&self.columns).enumerate() {
            if moments.weight == 0.0 {
                let column = origin.describe(place);
                return Err(Error::input(format!("every cell of {column} is missing; leave it out with --columns")));
            }
            let Some(index) = origin.categories.iter().position(|category| *category == place) else {
                plain.means.push(moments.mean);
                squared_deviations.push(moments.squared_deviations);
                continue;
            };
            let mut values = Vec::new();
            for (code, weight) in &self.values[index] {
                let code = f64::from_bits(*code);
                values.push((code.min(words::FIRST_CODE), origin.words.text_of(code)?, weight / moments.weight));
            }
            values.sort_by(|a, b| a.0.total_cmp(&b.0).then_with(|| a.1.cmp(&b.1)));
            plain.means.extend(values.iter().map(|(.., share)| share));
            squared_deviations.extend(values.iter().map(|(.., share)| moments.weight * share * (1.0 - share)));
            input.values = values.into_iter().map(|(_, text, _)| text).collect();
        }
        if origin.options.standardize {
            let scale = |squares: f64| Some((squares / self.weight).sqrt()).filter(|scale| *scale > 0.0).unwrap_or(1.0);
            plain.scales = squared_deviations.into_iter().map(scale).collect();
        }
        Ok(plain)
    }
}
