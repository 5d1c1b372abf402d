//! Absorbs one block: adds its micro-clusters, drops nodes if the network is full, and recomputes the clusters.

use rayon::prelude::*;

use super::clusters::group;
use super::forget::{Capacity, make_room};
use super::network::Network;
use super::node::Node;
use super::sample::{Origin, strata, thin};
use super::settle::take_in;
use super::valley::survey;
use crate::workload::incremental::Flow;
use crate::workload::mean_shift::AXES;

/// A node that weighs less than this has faded away, since its weight rounds to no rows.
const LEAST_WEIGHT: f64 = 0.5;

pub fn absorb(network: &mut Network, arrivals: Vec<Node>, most_moves: u32, capacity: Capacity) -> Vec<Flow> {
    let Some(dims) = arrivals.first().map(|node| node.centre.len()) else { return Vec::new() };
    if network.nodes.is_empty() {
        network.sort_into_cells((0..dims.min(AXES)).collect());
    }
    let old = network.nodes.len();
    let mut changed = take_in(network, arrivals, most_moves).into_iter().peekable();

    // A flow points to a node for now, and to that node's cluster once the clusters are known.
    let mut flows = Vec::with_capacity(old);
    for (index, node) in network.nodes.iter_mut().enumerate() {
        let is_changed = changed.next_if_eq(&index).is_some();
        if node.weight.sum < LEAST_WEIGHT {
            node.rows = Vec::new();
        } else if is_changed {
            note_origins(node, index, &mut flows);
            if node.has_outgrown(strata(dims)) {
                thin(&mut node.rows, strata(dims));
                node.measure();
            }
            if index >= old {
                node.rows.shrink_to_fit();
                node.first_weight = node.weight.sum;
            }
        } else {
            flows.push(Flow { from: node.cluster as usize, to: index, rows: node.weight.sum });
        }
    }

    let first_new = compact(network, old, &mut flows, &[]);
    let wills = make_room(network, first_new, capacity);
    let first_new = if wills.is_empty() { first_new } else { compact(network, first_new, &mut flows, &wills) };
    connect(network, first_new);
    flows.iter_mut().for_each(|flow| flow.to = network.nodes[flow.to].cluster as usize);
    flows
}

/// Finds the edges of the nodes from `first_new` on, and then all clusters.
pub fn connect(network: &mut Network, first_new: usize) {
    let found: Vec<_> = (first_new..network.nodes.len()).into_par_iter().map(|node| survey(network, node)).collect();
    network.nodes[first_new..].iter_mut().zip(found).for_each(|(node, found)| (node.edges, node.density) = found);
    group(network);
}

/// Records as flows where a node's rows came from, and then marks the rows as the node's own.
fn note_origins(node: &mut Node, index: usize, flows: &mut Vec<Flow>) {
    let first = flows.len();
    for row in &mut node.rows {
        let from = match std::mem::replace(&mut row.origin, Origin::ThisNode) {
            Origin::ThisNode => node.cluster as usize,
            Origin::Cluster(cluster) => cluster as usize,
            Origin::TheBlock => continue,
        };
        match flows[first..].last_mut().filter(|flow| flow.from == from) {
            Some(flow) => flow.rows += row.weight,
            None => flows.push(Flow { from, to: index, rows: row.weight }),
        }
    }
}

/// Removes the empty nodes, and redirects their flows to the nodes that took their weight. Returns the new `first_new`.
fn compact(network: &mut Network, first_new: usize, flows: &mut [Flow], wills: &[(usize, usize)]) -> usize {
    let mut places = network.compact();
    let first_new = places[..first_new].iter().flatten().count();
    wills.iter().for_each(|(node, heir)| places[*node] = places[*heir]);
    flows.iter_mut().for_each(|flow| flow.to = places[flow.to].unwrap_or_default() as usize);
    first_new
}
