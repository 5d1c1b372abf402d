//! Joins nodes into clusters, densest first, unless a valley in the density separates them.

use super::count::Count;
use super::network::Network;
use super::node::Node;

/// Gives each node its cluster. They are numbered by their oldest nodes.
pub fn group(network: &mut Network) {
    let nodes = &mut network.nodes;
    let mut links = Vec::new();
    for (index, node) in nodes.iter().enumerate() {
        links.extend(node.edges.iter().map(|edge| {
            let [level, _] = node.density.in_order(nodes[edge.to as usize].density);
            Link { ends: [index, edge.to as usize], level, dip: edge.dip }
        }));
    }
    links.sort_by(|a, b| b.level.sum.total_cmp(&a.level.sum).then(a.dip.total_cmp(&b.dip)));

    let mut groups = Groups(nodes.iter().enumerate().map(Group::of).collect());
    // A link that was refused may hold once both of its sides have grown.
    loop {
        let before = links.len();
        links.retain(|link| !groups.join(link));
        if links.len() == before {
            break;
        }
    }

    network.cluster_count = 0;
    for index in 0..nodes.len() {
        let oldest = groups.root(index);
        nodes[index].cluster = if oldest == index { network.cluster_count as u32 } else { nodes[oldest].cluster };
        network.cluster_count += usize::from(oldest == index);
    }
}

struct Link {
    ends: [usize; 2],
    /// The density at the less dense of its two nodes.
    level: Count,
    dip: f64,
}

/// A union-find forest, whose roots are the oldest nodes.
struct Groups(Vec<Group>);

#[derive(Clone, Copy)]
struct Group {
    parent: usize,
    /// The sum of its nodes' weights. Its `support` is the effective number of nodes.
    nodes: Count,
    summit: Count,
}

impl Group {
    fn of((index, node): (usize, &Node)) -> Self {
        Self { parent: index, nodes: Count::of(node.weight.sum), summit: node.density }
    }
}

impl Groups {
    fn root(&mut self, mut node: usize) -> usize {
        while self.0[node].parent != node {
            self.0[node].parent = self.0[self.0[node].parent].parent;
            node = self.0[node].parent;
        }
        node
    }

    /// Returns whether the link's ends are now in one group.
    ///
    /// A valley can lie between the link's two nodes, or at the less dense one if that is below the summits of both
    /// groups. It is significant if chance would not produce as clear a one between any two of the groups' n nodes,
    /// that is, if its statistic exceeds the universal threshold 2 ln n^2.
    fn join(&mut self, link: &Link) -> bool {
        let [a, b] = link.ends.map(|end| self.root(end));
        if a == b {
            return true;
        }
        let (one, other) = (self.0[a], self.0[b]);
        let [lower, higher] = one.summit.in_order(other.summit);
        if link.dip.max(link.level.shortfall(lower)) > 4.0 * libm::log(one.nodes.support() + other.nodes.support()) {
            return false;
        }
        let joined = Group { parent: a.min(b), nodes: one.nodes + other.nodes, summit: higher };
        (self.0[a], self.0[b]) = (joined, joined);
        true
    }
}
