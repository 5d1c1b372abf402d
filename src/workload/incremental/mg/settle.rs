//! Takes a block's micro-clusters into the network, and keeps each node at a mode of all rows so far.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::climb::{Peak, peaks};
use super::network::Network;
use super::node::Node;
use crate::workload::distance::distance_by_lanes;

/// Returns the nodes that have gained rows.
pub fn take_in(network: &mut Network, arrivals: Vec<Node>, most_moves: u32) -> BTreeSet<usize> {
    let meetings: Vec<Meeting> = arrivals.par_iter().map(|arrival| Meeting::of(network, arrival)).collect();
    let (mut changed, mut due, mut loose) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
    for (arrival, meeting) in arrivals.into_iter().zip(meetings) {
        if meeting == Meeting::SameMode {
            loose.push(arrival);
        } else {
            let node = network.add(arrival);
            changed.insert(node);
            due.extend((meeting == Meeting::RowsInSight).then_some(node));
        }
    }
    // Nodes created from here on are already at their modes, so each round leaves fewer nodes to update.
    let first_settled = network.nodes.len();
    let mut founded = first_settled;
    loop {
        let gainers = deal(network, loose, founded);
        due.extend(gainers.iter().filter(|node| **node < first_settled && network.nodes[**node].has_grown()));
        changed.extend(gainers);
        if due.is_empty() {
            return changed;
        }
        founded = network.nodes.len();
        loose = recreate_at_peaks(network, &Vec::from_iter(std::mem::take(&mut due)), most_moves);
    }
}

/// How a new micro-cluster relates to the existing nodes.
#[derive(PartialEq)]
enum Meeting {
    Nothing,
    /// A node may have rows in the micro-cluster's window, or the other way round.
    RowsInSight,
    /// A node is within a bandwidth.
    SameMode,
}

impl Meeting {
    fn of(network: &Network, arrival: &Node) -> Self {
        let near = network.neighbours(arrival);
        if near.iter().any(|near| near.distance <= 1.0) {
            Self::SameMode
        } else if near.iter().any(|near| near.distance <= 1.0 + near.node.extent.max(arrival.extent)) {
            Self::RowsInSight
        } else {
            Self::Nothing
        }
    }
}

/// Creates empty nodes at the peaks of the `due` nodes, densest first and at least a bandwidth apart. Returns the nodes
/// that they replace: the `due` ones, and less dense ones within a bandwidth of a peak.
fn recreate_at_peaks(network: &mut Network, due: &[usize], most_moves: u32) -> Vec<Node> {
    let mut found: Vec<Peak> =
        due.par_iter().flat_map_iter(|node| peaks(network, &network.nodes[*node], most_moves)).collect();
    found.sort_by(|a, b| b.height.total_cmp(&a.height));
    let mut loose = Vec::from_iter(due.iter().map(|node| network.nodes[*node].take()));
    let founded = network.nodes.len();
    for Peak { centre, .. } in found {
        let rivals = Vec::from_iter(network.within(&centre, 1.0).iter().map(|rival| rival.index));
        if rivals.iter().all(|rival| *rival < founded) {
            loose.extend(rivals.into_iter().map(|rival| network.nodes[rival].take()).filter(|node| !node.is_gone()));
            network.add(Node::new(centre, Vec::new()));
        }
    }
    loose
}

/// Gives each row of the `loose` nodes to its nearest node, and returns the nodes that gained any. The nodes from
/// `founded` on are new and still empty.
fn deal(network: &mut Network, loose: Vec<Node>, founded: usize) -> BTreeSet<usize> {
    let homes: Vec<_> = loose.par_iter().map(|node| homes(network, node, founded)).collect();
    let mut gainers = BTreeSet::new();
    for (node, homes) in loose.into_iter().zip(homes) {
        let Some(homes) = homes else {
            gainers.insert(network.add(node));
            continue;
        };
        for (mut row, (offset, home)) in node.rows.into_iter().zip(homes) {
            row.offset = offset;
            network.nodes[home].rows.push(row);
            gainers.insert(home);
        }
    }
    gainers.iter().for_each(|node| network.nodes[*node].measure());
    gainers
}

/// Each row's squared distance to its nearest node, and that node; or nothing if no node is within reach.
fn homes(network: &Network, loose: &Node, founded: usize) -> Option<Vec<(f64, usize)>> {
    let mut near = network.within(&loose.centre, loose.reach());
    near.retain(|near| near.index >= founded || !near.node.is_gone());
    near.sort_by(|a, b| a.distance.total_cmp(&b.distance));
    let home = |at: &[f64], radius: f64| {
        let mut best = (f64::INFINITY, 0);
        for near in &near {
            if near.distance - radius > best.0.sqrt() {
                break;
            }
            let found = (distance_by_lanes(at, &near.node.centre), near.index);
            best = if found < best { found } else { best };
        }
        best
    };
    (!near.is_empty()).then(|| loose.rows.iter().map(|row| home(&row.at, row.offset.sqrt())).collect())
}
