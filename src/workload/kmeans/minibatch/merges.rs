//! What it would cost to merge centres with their neighbours.

use std::sync::Arc;

use rayon::prelude::*;

use super::averages::Averages;
use super::probe;
use crate::data::{Shape, Source, Table};
use crate::error::Result;
use crate::random::Draws;
use crate::workload::Sweep;

pub struct Merge {
    pub centre: usize,
    pub into: usize,
    /// Squared, between the two.
    pub distance: f64,
    /// By [`ward`], before any other merge.
    pub cost: f64,
}

/// Half of the centres, each with the nearest of the other half, as the devices label them. The cheapest come first.
/// An odd `pairing` has the halves of the one before it, the other way round.
pub fn find(
    Averages { centres, masses }: &Averages,
    shape: Shape,
    pairing: u64,
    draws: Draws,
    devices: &mut dyn Sweep,
) -> Result<Vec<Merge>> {
    // One of each two consecutive centres moves, so that the halves are even.
    let (draws, side) = (draws.fork(pairing / 2), pairing % 2);
    let moves = |centre: &usize| (draws.bits(*centre as u64 / 2) ^ *centre as u64) % 2 == side;
    let (moving, staying): (Vec<_>, Vec<_>) = (0..centres.len()).partition(moves);
    let value = |row: u64, column: usize| centres.row(moving[row as usize])[column];
    let rows: Arc<dyn Source> = Arc::new(Table::from_fn(Shape { rows: moving.len() as u64, ..shape }, value));
    let found = probe::nearest(&rows, &centres.select(staying.iter().copied()).into(), devices)?;
    let merge = |(&centre, (neighbour, distance)): (&usize, (usize, f64))| {
        let into = staying[neighbour];
        Merge { centre, into, distance, cost: ward(masses[centre], masses[into], distance) }
    };
    let mut merges = Vec::from_iter(moving.iter().zip(found).map(merge));
    merges.par_sort_by(|one, other| one.cost.total_cmp(&other.cost));
    Ok(merges)
}

/// What it adds to the inertia to merge two clusters of these masses, at this squared distance.
pub fn ward(own: f64, other: f64, distance: f64) -> f64 {
    own * share(other, own) * distance
}

pub fn share(mass: f64, other: f64) -> f64 {
    if mass > 0.0 { mass / (mass + other) } else { 0.0 }
}
