//! The weighted sample that represents a node's rows, and how it is thinned.

use crate::random::Draws;

/// A sample is thinned to about this many values, within these bounds on its rows.
const VALUES: usize = 1 << 14;
pub const FEWEST_STRATA: usize = 32;
const MOST_STRATA: usize = 1024;

/// A sampled row, which owns its values or borrows them from a block.
#[derive(Debug, Clone, PartialEq)]
pub struct Row<Values = Box<[f64]>> {
    /// Its coordinates, in bandwidths.
    pub at: Values,
    /// The number of rows that it represents.
    pub weight: f64,
    /// The squared distance to its node's centre.
    pub offset: f64,
    pub origin: Origin,
}

/// Where a row was before the block that is being absorbed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Origin {
    ThisNode,
    Cluster(u32),
    TheBlock,
}

pub fn strata(dims: usize) -> usize {
    (VALUES / dims).clamp(FEWEST_STRATA, MOST_STRATA)
}

/// Leaves at most `strata` rows, with the same total weight and no bias.
///
/// The rows are divided into shells around the centre. Each shell keeps one row, drawn by weight, which gets the whole
/// shell's weight. The outer shells are the lightest, since valleys and small neighbours lie in the tails: the
/// outermost `i` of `n` shells hold the share `(i / n)^2`.
pub fn thin<Values>(rows: &mut Vec<Row<Values>>, strata: usize) {
    if rows.len() <= strata {
        return;
    }
    rows.sort_by(|a, b| b.offset.total_cmp(&a.offset));
    let total: f64 = rows.iter().map(|row| row.weight).sum();
    let draws = Draws::new(total.to_bits()).fork(rows[0].offset.to_bits());
    let (mut kept, mut outside, mut last_shell) = (Vec::<Row<Values>>::with_capacity(strata), 0.0, 0);
    for (row, index) in rows.drain(..).zip(0..) {
        let shell = ((((outside + row.weight / 2.0) / total).sqrt() * strata as f64) as usize).min(strata - 1);
        outside += row.weight;
        match kept.last_mut().filter(|_| shell == last_shell) {
            Some(rival) => {
                let weight = rival.weight + row.weight;
                if draws.unit(index) * weight < row.weight {
                    *rival = row;
                }
                rival.weight = weight;
            }
            None => kept.push(row),
        }
        last_shell = shell;
    }
    *rows = kept;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinning_again_and_again_keeps_the_weight_the_balance_and_the_tails() {
        let mut rows = Vec::new();
        for index in 0..100_000 {
            // The first half is on one side, so that a bias for old or new rows would show.
            let at = Draws::new(1).unit(index) * if index < 50_000 { -1.0 } else { 1.0 };
            rows.push(Row { at, weight: 1.0, offset: at * at, origin: Origin::TheBlock });
            if index % 500 == 499 {
                thin(&mut rows, 1024);
            }
        }
        let weight = |keep: fn(f64) -> bool| rows.iter().filter(|row| keep(row.at)).map(|row| row.weight).sum::<f64>();
        assert!(rows.len() <= 1024);
        assert_eq!(weight(|_| true), 100_000.0);
        assert!((weight(|at| at < 0.0) - 50_000.0).abs() < 6000.0);
        assert!((weight(|at| at.abs() > 0.99) - 1000.0).abs() < 150.0);
    }
}
