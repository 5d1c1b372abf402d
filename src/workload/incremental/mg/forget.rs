//! Bounds the network's memory and the cost of a search. A dropped node gives its weight to the nearest remaining one.

use std::collections::BTreeSet;

use super::cells::{Cell, WIDTH};
use super::network::Network;
use super::node::Node;
use super::sample::{FEWEST_STRATA, Row, strata, thin};
use crate::data::Matrix;
use crate::workload::mean_shift::{nearest_points, sampling_step, widest_columns};

#[derive(Clone, Copy)]
pub struct Capacity {
    pub bytes: usize,
    /// The most nodes that one search may visit. In three columns, so many modes cannot lie that close together.
    pub neighbours: usize,
}

impl Capacity {
    pub const USUAL: Self = Self { bytes: 256 << 20, neighbours: 4096 };
}

/// Returns each dropped node with the node that took its weight. Only the nodes from `first_new` on can have overfilled
/// a neighbourhood.
pub fn make_room(network: &mut Network, first_new: usize, capacity: Capacity) -> Vec<(usize, usize)> {
    let mut leaving = BTreeSet::new();
    if network.nodes.len() > capacity.neighbours && !crowded(network, first_new, capacity).is_empty() {
        choose_columns(network);
        for span in crowded(network, first_new, capacity) {
            let members = network.cells.members(span).flatten().map(|node| *node as usize);
            let crowd = weakest_first(network, members.filter(|node| !leaving.contains(node)));
            if crowd.len() > capacity.neighbours {
                leaving.extend(&crowd[..crowd.len() - three_quarters(capacity.neighbours)]);
            }
        }
    }

    let dims = network.dims();
    let bytes = |node: &Node| {
        size_of::<Node>() + node.rows.len() * size_of::<Row>() + (1 + node.rows.len()) * dims * size_of::<f64>()
    };
    let staying = (0..network.nodes.len()).filter(|node| !leaving.contains(node));
    let total = |nodes: &[Node]| staying.clone().map(|node| bytes(&nodes[node])).sum::<usize>();
    // Thinning the samples loses less information than dropping nodes.
    let mut rows = strata(dims);
    while total(&network.nodes) > capacity.bytes && rows / 2 >= FEWEST_STRATA {
        rows /= 2;
        for node in network.nodes.iter_mut().filter(|node| node.rows.len() > rows) {
            thin(&mut node.rows, rows);
            node.measure();
        }
    }
    let mut held = total(&network.nodes);
    if held > capacity.bytes {
        let ranked = weakest_first(network, staying);
        for node in &ranked[..ranked.len() - 1] {
            if held > three_quarters(capacity.bytes) {
                held -= bytes(&network.nodes[*node]);
                leaving.insert(*node);
            }
        }
    }
    if leaving.is_empty() { Vec::new() } else { pass_on_weights(network, &leaving) }
}

/// A full network is cut to this size, so that it need not drop nodes after every block.
fn three_quarters(all: usize) -> usize {
    all - all / 4
}

fn crowded(network: &Network, first_new: usize, capacity: Capacity) -> BTreeSet<[Cell; 2]> {
    let mut spans =
        BTreeSet::from_iter(network.nodes[first_new..].iter().map(|node| network.cells.span(&node.centre, WIDTH)));
    spans.retain(|span| network.cells.members(*span).map(<[u32]>::len).sum::<usize>() > capacity.neighbours);
    spans
}

/// Nodes may look crowded only along the grid's current columns, so choose those again.
fn choose_columns(network: &mut Network) {
    let sample = network.nodes.iter().step_by(sampling_step(network.nodes.len(), network.dims()));
    let sample = Matrix { dims: network.dims(), values: sample.flat_map(|node| &node.centre).copied().collect() };
    network.sort_into_cells(widest_columns(&sample));
}

/// Orders nodes by their sampled rows or their weight, whichever is less, so that neither inherited weight nor faded
/// rows count. Ties go to the oldest.
fn weakest_first(network: &Network, nodes: impl Iterator<Item = usize>) -> Vec<usize> {
    let strength = |node: &Node| (node.rows.len() as f64).min(node.weight.sum);
    let mut ranked = Vec::from_iter(nodes.map(|node| (strength(&network.nodes[node]), node)));
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    ranked.into_iter().map(|(_, node)| node).collect()
}

fn pass_on_weights(network: &mut Network, leaving: &BTreeSet<usize>) -> Vec<(usize, usize)> {
    let staying = Vec::from_iter((0..network.nodes.len()).filter(|node| !leaving.contains(node)));
    let centre = |node: &usize| &*network.nodes[*node].centre;
    let heirs =
        nearest_points(&Vec::from_iter(staying.iter().map(centre)), &Vec::from_iter(leaving.iter().map(centre)));
    let wills = Vec::from_iter(leaving.iter().copied().zip(heirs.into_iter().map(|heir| staying[heir])));
    for (node, heir) in &wills {
        let (estate, heir) = (network.nodes[*node].take().weight.sum, &mut network.nodes[*heir]);
        heir.scale_weights(1.0 + estate / heir.weight.sum);
    }
    wills
}
