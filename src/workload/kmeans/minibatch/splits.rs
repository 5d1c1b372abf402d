//! The clusters that would gain most by being split, and along which line, from a few rows of each.

use rayon::prelude::*;

use super::averages::Averages;
use super::probe;
use crate::data::{Batch, Source, Table};
use crate::error::Result;
use crate::random::Draws;
use crate::workload::Sweep;
use crate::workload::distance::distance_by_lanes;
use crate::workload::kmeans::rows::Rows;

/// The rows that are labelled to find the clusters' inertia: so many for each centre, and at least so many in all.
const PROBED_A_CENTRE: u64 = 8;
const FEWEST_PROBED: u64 = 8192;
/// One cluster in so many is looked at, and at least so many.
const CLUSTERS_A_CANDIDATE: usize = 4;
const FEWEST_CANDIDATES: usize = 64;
/// They are those with the most mass times squared spacing. Centres lie far apart, beside their rows' spread, where those
/// rows have few directions, and there a split saves most. That product counts as at most so many times the inertia, which
/// is little for a tight cluster that stands alone.
const MOST_PROMISE: f64 = 4.0;
/// The most rows that are fetched of each: where there are the fewest candidates, and where there are more.
const SHOWN_ROWS: (usize, usize) = (8, 4);
/// A cluster's own pairs of rows are weighed against so many that are as aligned as those of all candidates.
const TYPICAL_PAIRS: f64 = 4.0;
/// Halving a bell along an axis saves 2/pi of the variance along it. Only half of that is counted, since a merge also
/// costs less than Ward's formula once the neighbours have moved, and clusters take many steps to settle.
const GAIN_A_VARIANCE: f64 = 1.0 / 3.0;
/// The halves start this far towards the means of the rows on their sides, which few rows overstate.
const OFFSET_SHARE: f64 = 0.45;

pub struct Split {
    pub cluster: usize,
    pub gain: f64,
    /// From the centre to one half's.
    pub offset: Vec<f64>,
}

pub struct Splits {
    pub best_last: Vec<Split>,
    /// The mean of the clusters'.
    pub typical_inertia: f64,
}

fn probe_period(rows: u64, clusters: usize) -> u64 {
    (rows / FEWEST_PROBED.max(PROBED_A_CENTRE * clusters as u64)).max(1)
}

/// About how many of so many rows a revival labels.
pub fn probed_rows(rows: u64, clusters: usize) -> u64 {
    rows / probe_period(rows, clusters)
}

impl Splits {
    /// Gains and inertias are in the units of the masses. `spacings` are the centres' squared distances to a neighbour.
    pub fn find(
        Averages { centres, masses }: &Averages,
        spacings: &[f64],
        rows: &Rows,
        draws: Draws,
        devices: &mut dyn Sweep,
    ) -> Result<Self> {
        let period = probe_period(rows.source.shape().rows, centres.len());
        let batch = Batch { draws, period, turn: 0, bundle_rows: 1, strata_a_draw: 1 };
        let drawn = batch.of(&rows.source);
        let probed = probe::nearest(&drawn, centres, devices)?;
        let weight_of =
            |index: u64| rows.weights.as_ref().map_or(1.0, |weights| weights.all()[batch.row(index) as usize]);
        let mut sums = vec![(0.0, 0.0); centres.len()];
        for (index, &(label, distance)) in (0..).zip(&probed) {
            sums[label] = (sums[label].0 + weight_of(index), sums[label].1 + weight_of(index) * distance);
        }
        let inertia =
            |((weight, sum), mass): (&(f64, f64), &f64)| if *weight > 0.0 { sum / weight * mass } else { 0.0 };
        let inertias = Vec::from_iter(sums.iter().zip(masses).map(inertia));
        let mut candidates = Vec::from_iter((0..centres.len()).filter(|cluster| inertias[*cluster] > 0.0));
        let promise = |cluster: &usize| (masses[*cluster] * spacings[*cluster]).min(MOST_PROMISE * inertias[*cluster]);
        candidates.par_sort_by(|one, other| promise(other).total_cmp(&promise(one)));
        candidates.truncate(FEWEST_CANDIDATES.max(centres.len() / CLUSTERS_A_CANDIDATE));

        let (mut places, mut members) = (vec![None; centres.len()], vec![Vec::new(); candidates.len()]);
        candidates.iter().enumerate().for_each(|(place, cluster)| places[*cluster] = Some(place));
        for (index, &(label, distance)) in (0..).zip(&probed) {
            if let Some(place) = places[label].filter(|_| distance > 0.0 && weight_of(index) > 0.0) {
                members[place].push((index, distance));
            }
        }
        let most = if candidates.len() > FEWEST_CANDIDATES { SHOWN_ROWS.1 } else { SHOWN_ROWS.0 };
        let shown: Vec<_> = members.into_par_iter().map(|members| shown_rows(members, most, draws)).collect();
        let table = Table::gather(&*drawn, &shown.concat())?;
        let (shape, mut rest) = (table.shape(), table.bytes());
        let parts =
            shown.iter().map(|own| rest.split_off(..own.len() * shape.row_bytes() as usize).unwrap_or_default());
        let elongation =
            |(rows, cluster): (_, &usize)| Elongation::of(&shape.precision().widened(rows), centres.row(*cluster));
        let shapes: Vec<_> = Vec::from_iter(parts).into_par_iter().zip(&candidates).map(elongation).collect();

        let (alignment, pairs) = shapes.iter().fold((0.0, 0.0), |sum, own| (sum.0 + own.alignment, sum.1 + own.pairs));
        let typical = TYPICAL_PAIRS * alignment / f64::max(pairs, 1.0);
        let split = |(cluster, own): (usize, Elongation)| {
            let along_axis = ((own.alignment + typical) / (own.pairs + TYPICAL_PAIRS)).sqrt();
            Split { cluster, gain: GAIN_A_VARIANCE * along_axis * inertias[cluster], offset: own.offset }
        };
        let mut best_last = Vec::from_iter(candidates.into_iter().zip(shapes).map(split));
        best_last.par_sort_by(|one, other| one.gain.total_cmp(&other.gain));
        Ok(Self { best_last, typical_inertia: inertias.iter().sum::<f64>() / centres.len() as f64 })
    }
}

/// Of a cluster's rows in the probe, with their squared distances: the farthest, and then others at random.
fn shown_rows(mut members: Vec<(u64, f64)>, most: usize, draws: Draws) -> Vec<u64> {
    let farthest = members.iter().map(|(_, distance)| *distance).fold(0.0, f64::max);
    members.sort_by_cached_key(|(index, distance)| (*distance < farthest, draws.fork(0).bits(*index)));
    members.iter().take(most).map(|(index, _)| *index).collect()
}

/// How far a cluster's rows lie along one line.
struct Elongation {
    /// The sum of the squared cosines between pairs of rows. The root of their mean is about the share of the variance
    /// that lies along the main axis.
    alignment: f64,
    pairs: f64,
    offset: Vec<f64>,
}

impl Elongation {
    /// The line runs through the first row.
    fn of(rows: &[f64], centre: &[f64]) -> Self {
        let (rows, mut offset) = (Vec::from_iter(rows.chunks(centre.len())), vec![0.0; centre.len()]);
        let (count, mut alignment) = (rows.len(), 0.0);
        let squares = Vec::from_iter(rows.iter().map(|row| distance_by_lanes(row, centre)));
        let cosine = |one: usize, other: usize| {
            let product = (squares[one] + squares[other] - distance_by_lanes(rows[one], rows[other])) / 2.0;
            // One row may be so near the centre that rounding outweighs its part.
            (product / squares[one].sqrt() / squares[other].sqrt()).clamp(-1.0, 1.0)
        };
        for (row, values) in rows.iter().enumerate() {
            let cosines = Vec::from_iter((0..row).map(|other| cosine(row, other)));
            alignment += cosines.iter().map(|cosine| cosine * cosine).sum::<f64>();
            let side = (OFFSET_SHARE / count as f64).copysign(cosines.first().copied().unwrap_or(1.0));
            offset
                .iter_mut()
                .zip(*values)
                .zip(centre)
                .for_each(|((sum, value), centre)| *sum += side * (value - centre));
        }
        Self { alignment, pairs: (count * count.saturating_sub(1) / 2) as f64, offset }
    }
}
