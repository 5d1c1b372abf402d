//! Moves idle centres to where they do more good. A centre merges with a neighbour if that costs less than splitting
//! some other cluster saves, and then takes half of that cluster.

use super::averages::Averages;
use super::merges::{self, Merge, share, ward};
use super::splits::{Split, Splits};
use crate::data::Matrix;
use crate::error::Result;
use crate::random::Draws;
use crate::workload::Sweep;
use crate::workload::kmeans::options::Metric;
use crate::workload::kmeans::rows::Rows;
use crate::workload::kmeans::unit_rows;

/// The first two pairings give every centre a neighbour, and miss half of the close pairs. More are made while a split
/// would save a typical cluster's inertia.
const MOST_PAIRINGS: u64 = 4;

/// What a revival does with a centre.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    None,
    /// Any number of neighbours may merge into it.
    Receives,
    /// It leaves, or is split.
    Changes,
}

pub fn revive(
    averages: &mut Averages,
    rows: &Rows,
    metric: Metric,
    draws: Draws,
    devices: &mut dyn Sweep,
) -> Result<()> {
    if averages.centres.len() < 3 {
        return Ok(());
    }
    let pair = |pairing, devices: &mut dyn Sweep| merges::find(averages, rows.source.shape(), pairing, draws, devices);
    let (first, mut spacings) = ([pair(0, devices)?, pair(1, devices)?], vec![0.0; averages.centres.len()]);
    first.iter().flatten().for_each(|merge| spacings[merge.centre] = merge.distance);
    let Splits { mut best_last, typical_inertia } =
        Splits::find(averages, &spacings, rows, draws.fork(MOST_PAIRINGS), devices)?;

    let (mut parts, mut moves, mut first) = (vec![Part::None; averages.centres.len()], Vec::new(), first.into_iter());
    // An idle centre is cheap to merge into only once. In many dimensions it can be the nearest of hundreds.
    let mut masses = averages.masses.clone();
    for pairing in 0..MOST_PAIRINGS {
        let merges = match first.next() {
            Some(merges) => merges,
            None if best_last.last().is_some_and(|split| split.gain >= typical_inertia) => pair(pairing, devices)?,
            None => break,
        };
        for merge in merges {
            let Merge { centre, into, distance, cost } = merge;
            while best_last.pop_if(|split| parts[split.cluster] != Part::None).is_some() {}
            let is_free =
                |split: &Split| parts[split.cluster] == Part::None && ![centre, into].contains(&split.cluster);
            let Some(best) = best_last.iter().rposition(is_free).filter(|best| best_last[*best].gain > cost) else {
                break;
            };
            let still_pays = best_last[best].gain > ward(masses[centre], masses[into], distance);
            if still_pays && parts[centre] == Part::None && parts[into] != Part::Changes {
                let split = best_last.remove(best);
                masses[into] += masses[centre];
                (parts[centre], parts[into], parts[split.cluster]) = (Part::Changes, Part::Receives, Part::Changes);
                moves.push((merge, split));
            }
        }
        best_last.retain(|split| parts[split.cluster] == Part::None);
    }
    if !moves.is_empty() {
        let mut centres = Matrix::copied(averages.centres.dims, &averages.centres.values);
        moves.iter().for_each(|(merge, split)| apply(merge, split, &mut centres, &mut averages.masses));
        if metric == Metric::Cosine {
            unit_rows::normalise_centres(&mut centres);
        }
        averages.centres = centres.into();
    }
    Ok(())
}

fn apply(&Merge { centre, into, .. }: &Merge, split: &Split, centres: &mut Matrix, masses: &mut [f64]) {
    let pull = share(masses[centre], masses[into]);
    for (column, offset) in split.offset.iter().enumerate() {
        let [own, neighbour, donor] = [centre, into, split.cluster].map(|cluster| centres.row(cluster)[column]);
        centres.row_mut(into)[column] = neighbour + (own - neighbour) * pull;
        centres.row_mut(centre)[column] = donor + offset;
        centres.row_mut(split.cluster)[column] = donor - offset;
    }
    masses[into] += masses[centre];
    masses[split.cluster] /= 2.0;
    masses[centre] = masses[split.cluster];
}
