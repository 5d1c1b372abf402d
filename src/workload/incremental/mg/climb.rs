//! Runs mean shift on the samples of a node and its neighbours, to find the current modes of its rows.

use super::network::{Neighbour, Network, density};
use super::node::{Node, kernel};
use crate::interp::vectorised;
use crate::workload::distance::distance_by_lanes;
use crate::workload::mean_shift::RESTING;

/// A seed that comes within this squared distance of a known mode, in bandwidths, is assumed to converge to it.
const SAME_MODE: f64 = 1.0 / 16.0;

pub struct Peak {
    pub centre: Box<[f64]>,
    pub height: f64,
}

/// The first seed is the node's centre. The others are its rows, farthest first, that are not within a bandwidth of an
/// earlier such row. So a node with two clumps in its window finds both.
pub fn peaks(network: &Network, node: &Node, most_moves: u32) -> Vec<Peak> {
    let climber = Climber { node, neighbours: network.neighbours(node), most_moves };
    let mut rows = Vec::from_iter(node.rows.iter().filter(|row| row.offset > SAME_MODE));
    rows.sort_by(|a, b| b.offset.total_cmp(&a.offset));
    let (mut peaks, mut seeds) = (Vec::new(), Vec::<&[f64]>::new());
    vectorised(
        pulp::Arch::new(),
        #[inline(always)]
        || {
            peaks.extend(climber.climb(&node.centre, &[]));
            for row in rows {
                if seeds.iter().all(|seed| distance_by_lanes(seed, &row.at) > 1.0) {
                    seeds.push(&row.at);
                    peaks.extend(climber.climb(&row.at, &peaks));
                }
            }
        },
    );
    peaks.retain(|peak| !climber.is_saddle(peak));
    peaks
}

struct Climber<'a> {
    node: &'a Node,
    /// These include the node itself.
    neighbours: Vec<Neighbour<'a>>,
    most_moves: u32,
}

impl Climber<'_> {
    /// Returns `None` if the seed reaches a known peak, or comes within a bandwidth of a denser node.
    #[inline(always)]
    fn climb(&self, seed: &[f64], known: &[Peak]) -> Option<Peak> {
        let (mut centre, mut pull) = (Box::<[f64]>::from(seed), vec![0.0; seed.len()]);
        for moves in 0.. {
            if known.iter().any(|peak| distance_by_lanes(&peak.centre, &centre) <= SAME_MODE) {
                break;
            }
            let (weight, height) = self.window(&centre, &mut pull)?;
            pull.iter_mut().for_each(|pull| *pull /= weight);
            if moves == self.most_moves || pull.iter().map(|step| step * step).sum::<f64>() <= RESTING {
                return Some(Peak { centre, height });
            }
            centre.iter_mut().zip(&pull).for_each(|(centre, step)| *centre += step);
        }
        None
    }

    /// Mean shift can stall in the valley between two clumps, and a node there would take rows from both. At such a
    /// point the density rises in both directions along the line to the nearest denser node.
    fn is_saddle(&self, peak: &Peak) -> bool {
        let higher = self.neighbours.iter().map(|near| near.node).filter(|node| node.height.sum > peak.height);
        let apart = higher.map(|node| (distance_by_lanes(&node.centre, &peak.centre).sqrt(), node));
        let nearest = apart.filter(|(distance, _)| *distance > 1.0).min_by(|a, b| a.0.total_cmp(&b.0));
        nearest.is_some_and(|(distance, node)| {
            [-0.5, 0.5].iter().all(|step| {
                let place = peak.centre.iter().zip(&node.centre).map(|(from, to)| from + step / distance * (to - from));
                density(&self.neighbours, &Vec::from_iter(place)).sum > peak.height
            })
        })
    }

    /// The window's weight and the density at its centre. Leaves the weighted sum of its offsets in `pull`.
    #[inline(always)]
    fn window(&self, centre: &[f64], pull: &mut [f64]) -> Option<(f64, f64)> {
        let (mut weight, mut height) = (0.0, 0.0);
        pull.fill(0.0);
        for Neighbour { node, .. } in &self.neighbours {
            let distance = distance_by_lanes(&node.centre, centre).sqrt();
            if distance <= 1.0 && node.height.sum > self.node.height.sum {
                return None;
            }
            // A row whose squared distance from its own node is less than this cannot be in the window.
            let least_offset = (distance - 1.0).max(0.0).powi(2);
            if distance > 1.0 + node.extent {
                continue;
            }
            for row in node.rows.iter().filter(|row| row.offset >= least_offset) {
                let offset = distance_by_lanes(&row.at, centre);
                if offset <= 1.0 {
                    (weight, height) = (weight + row.weight, height + row.weight * kernel(offset));
                    pull.iter_mut().zip(&row.at).zip(centre).for_each(|((pull, x), c)| *pull += row.weight * (x - c));
                }
            }
        }
        (weight > 0.0).then_some((weight, height))
    }
}
