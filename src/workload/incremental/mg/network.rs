//! MG's nodes, the oldest first, and the search for a place's neighbours.

use super::cells::Cells;
use super::count::Count;
use super::node::{Node, kernel};
use crate::interp::vectorised;
use crate::workload::distance::distance_by_lanes;

#[derive(Default)]
pub struct Network {
    pub nodes: Vec<Node>,
    pub cells: Cells,
    pub cluster_count: usize,
}

/// A node, and its distance from the place that was asked about.
#[derive(Clone, Copy)]
pub struct Neighbour<'a> {
    pub index: usize,
    pub node: &'a Node,
    pub distance: f64,
}

/// The density of these nodes' rows at a place.
pub fn density(nodes: &[Neighbour], place: &[f64]) -> Count {
    let in_sight =
        nodes.iter().filter(|near| distance_by_lanes(&near.node.centre, place).sqrt() < 1.0 + near.node.extent);
    let rows = in_sight.flat_map(|near| &near.node.rows);
    rows.map(|row| Count::of(row.weight * kernel(distance_by_lanes(&row.at, place)))).sum()
}

impl Network {
    pub fn dims(&self) -> usize {
        self.nodes.first().map_or(1, |node| node.centre.len())
    }

    pub fn add(&mut self, node: Node) -> usize {
        self.cells.insert(self.nodes.len(), &node.centre);
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    pub fn sort_into_cells(&mut self, columns: Vec<usize>) {
        self.cells = Cells::new(columns, self.nodes.iter().map(|node| &*node.centre));
    }

    /// The nodes within `radius`, in a fixed order. Some may have no rows.
    pub fn within(&self, place: &[f64], radius: f64) -> Vec<Neighbour<'_>> {
        let mut found = Vec::new();
        vectorised(
            pulp::Arch::new(),
            #[inline(always)]
            || {
                for members in self.cells.members(self.cells.span(place, radius)) {
                    for index in members.iter().map(|index| *index as usize) {
                        let node = &self.nodes[index];
                        let squared = distance_by_lanes(&node.centre, place);
                        if squared <= radius * radius {
                            found.push(Neighbour { index, node, distance: squared.sqrt() });
                        }
                    }
                }
            },
        );
        found
    }

    /// The nodes that have rows, within this one's reach.
    pub fn neighbours(&self, node: &Node) -> Vec<Neighbour<'_>> {
        let mut found = self.within(&node.centre, node.reach());
        found.retain(|neighbour| !neighbour.node.is_gone());
        found
    }

    /// Removes the empty nodes. Returns each node's new index, or `None` if it was removed.
    pub fn compact(&mut self) -> Vec<Option<u32>> {
        let mut next = 0..;
        let places = Vec::from_iter(self.nodes.iter().map(|node| if node.is_gone() { None } else { next.next() }));
        if (next.start as usize) < places.len() {
            self.nodes.retain_mut(|node| {
                node.edges.retain_mut(|edge| places[edge.to as usize].map(|place| edge.to = place).is_some());
                !node.is_gone()
            });
            self.cells.renumber(&places);
        }
        places
    }
}
