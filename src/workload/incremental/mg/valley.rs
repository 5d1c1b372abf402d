//! Tests whether the rows of two nodes touch, and how much their density dips between the nodes.

use super::count::Count;
use super::network::{Neighbour, Network, density};
use super::node::{Edge, Node, TOUCHING};
use crate::workload::distance::distance_by_lanes;

/// The line between two centres is divided into eighths, and extended by a quarter at each end.
const STEPS: usize = 8;
const QUARTER: usize = STEPS / 4;
const BINS: usize = STEPS + 2 * QUARTER;

/// A node's edges to older nodes, and the density at its centre.
pub fn survey(network: &Network, index: usize) -> (Vec<Edge>, Count) {
    let node = &network.nodes[index];
    if node.rows.len() == 1 {
        return (Vec::new(), node.height);
    }
    let (near, least_support) = (network.neighbours(node), least_support(network));
    let edge = |other: &Neighbour| {
        let way = Way { ends: [node, other.node], length: other.distance };
        let is_told = node.weight.support() + other.node.weight.support() >= least_support;
        (is_told && way.is_occupied()).then(|| Edge { to: other.index as u32, dip: dip(&way.profile(&near)) })
    };
    let edges = near.iter().filter(|other| other.index < index).filter_map(edge).collect();
    (edges, density(&near, &node.centre))
}

/// The rows that two nodes need before the absence of a valley is evidence. Those rows spread over three stretches,
/// each half as long as the line. A stretch needs nine rows to be three standard errors above zero. Among n nodes it
/// needs log2 n, or chance would leave some stretch empty.
fn least_support(network: &Network) -> f64 {
    3.0 * libm::log2(network.nodes.len() as f64).max(9.0)
}

/// The straight line from one node to another.
struct Way<'a> {
    ends: [&'a Node; 2],
    length: f64,
}

impl Way<'_> {
    /// A point's position along the line, from 0 at its start to 1 at its end, given its squared distances to both.
    fn share(&self, to_start: f64, to_end: f64) -> f64 {
        0.5 + (to_start - to_end) / (2.0 * self.length * self.length)
    }

    /// Whether the two nodes touch, and their rows cover half of the line between them.
    fn is_occupied(&self) -> bool {
        let [one, other] = self.ends;
        let covered = |from: &Node, to: &Node| {
            from.rows
                .iter()
                .map(|row| self.share(row.offset, distance_by_lanes(&row.at, &to.centre)))
                .fold(0.0, f64::max)
        };
        one.extent + other.extent >= TOUCHING * self.length && covered(one, other) + covered(other, one) >= 0.5
    }

    /// A histogram, along the line, of all nodes' rows that are within a bandwidth of it.
    fn profile(&self, near: &[Neighbour]) -> [Count; BINS] {
        let place = |point: &[f64]| {
            let [to_start, to_end] = self.ends.map(|end| distance_by_lanes(point, &end.centre));
            let share = self.share(to_start, to_end);
            (share, to_start - (share * self.length).powi(2))
        };
        let mut bins = [Count::default(); BINS];
        for Neighbour { node, .. } in near {
            let (share, aside) = place(&node.centre);
            if aside.max(0.0).sqrt() > 1.0 + node.extent || ((share - 0.5).abs() - 0.75) * self.length > node.extent {
                continue;
            }
            for row in &node.rows {
                let (share, aside) = place(&row.at);
                let bin = share * STEPS as f64 + QUARTER as f64;
                if aside <= 1.0 && (0.0..BINS as f64).contains(&bin) {
                    bins[bin as usize] += Count::of(row.weight);
                }
            }
        }
        bins
    }
}

/// The strongest evidence that a quarter or half of the line has fewer rows than equally long stretches on both sides.
fn dip(bins: &[Count; BINS]) -> f64 {
    let at_width = |width: usize| {
        let stretches = Vec::from_iter(bins.windows(width).map(|bins| bins.iter().copied().sum::<Count>()));
        let at_place = |place: usize| {
            let below = |side: &[Count]| side.iter().map(|peak| stretches[place].shortfall(*peak)).fold(0.0, f64::max);
            below(&stretches[..=place - width]).min(below(&stretches[place + width..]))
        };
        (width..stretches.len() - width).map(at_place).fold(0.0, f64::max)
    };
    at_width(QUARTER).max(at_width(2 * QUARTER))
}
