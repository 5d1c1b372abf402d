//! The model as it is stored in a state or a checkpoint. Everything omitted can be recomputed bit for bit.

use serde::{Deserialize, Serialize, Serializer};

use super::absorb::connect;
use super::count::Count;
use super::moments::{points_with, put_noise_last};
use super::network::Network;
use super::node::{Edge, Node};
use super::sample::{Origin, Row, strata};
use crate::workload::distance::distance_by_lanes;
use crate::workload::mean_shift::{AXES, Bandwidth, FARTHEST};

#[derive(Default, Deserialize)]
#[serde(try_from = "Stored<Vec<StoredNode<Sample>>>")]
pub struct Model {
    pub bandwidth: Option<Bandwidth>,
    pub network: Network,
}

/// Each row's weight and its values.
type Sample = Vec<(f64, Box<[f64]>)>;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored<Nodes> {
    bandwidth: Option<Bandwidth>,
    /// The columns of the grid of nodes. Older states lack them, and describe each node's rows by their moments.
    #[serde(default)]
    columns: Option<Vec<usize>>,
    nodes: Nodes,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredNode<S: Default> {
    centre: Box<[f64]>,
    rows: StoredRows<S>,
    #[serde(default)]
    first_weight: Option<f64>,
    #[serde(default)]
    density: Count,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    edges: Vec<Edge>,
}

/// A node's rows, as a sample or else as their mean and full covariance.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredRows<S: Default> {
    weight: f64,
    #[serde(default)]
    sample: S,
    #[serde(default, skip_serializing)]
    mean: Vec<f64>,
    #[serde(default, skip_serializing)]
    covariance: Vec<f64>,
}

/// Serialises one node at a time, so that the network is not copied.
struct EachNode<'a>(&'a [Node]);

impl Serialize for EachNode<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter().map(|node| {
            let sample = Vec::from_iter(node.rows.iter().map(|row| (row.weight, &row.at)));
            StoredNode {
                centre: node.centre.clone(),
                rows: StoredRows { weight: node.weight.sum, sample, mean: Vec::new(), covariance: Vec::new() },
                first_weight: Some(node.first_weight),
                density: node.density,
                edges: node.edges.clone(),
            }
        }))
    }
}

impl Serialize for Model {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (bandwidth, columns) = (self.bandwidth.clone(), Some(self.network.cells.columns.clone()));
        Stored { bandwidth, columns, nodes: EachNode(&self.network.nodes) }.serialize(serializer)
    }
}

impl TryFrom<Stored<Vec<StoredNode<Sample>>>> for Model {
    type Error = String;

    fn try_from(Stored { bandwidth, columns, nodes }: Stored<Vec<StoredNode<Sample>>>) -> Result<Self, String> {
        let dims = nodes.first().map_or(0, |node| node.centre.len());
        let node = |(index, node): (usize, StoredNode<Sample>)| {
            node.into_node(index, dims).ok_or_else(|| format!("node {index} (counted from 0) is damaged"))
        };
        let nodes = nodes.into_iter().enumerate().map(node).collect::<Result<Vec<_>, _>>()?;
        let (has_moments, count) = (columns.is_none(), nodes.len());
        let columns = columns.unwrap_or_else(|| (0..dims.min(AXES)).collect());
        if columns.len() > AXES || columns.iter().any(|column| *column >= dims) {
            return Err(format!("{columns:?} are not three of its {dims} columns"));
        }
        let mut network = Network { nodes, ..Network::default() };
        network.sort_into_cells(columns);
        if has_moments {
            put_noise_last(&mut network);
        }
        connect(&mut network, if has_moments { 0 } else { count });
        Ok(Self { bandwidth, network })
    }
}

impl StoredNode<Sample> {
    fn into_node(self, index: usize, dims: usize) -> Option<Node> {
        let Self { centre, rows: StoredRows { weight, mut sample, mean, covariance }, first_weight, density, edges } =
            self;
        if sample.is_empty() && dims > 0 && [mean.len(), covariance.len()] == [dims, dims * dims] {
            let count = (weight as usize).clamp(1, strata(dims));
            sample.extend(points_with(&mean, &covariance, count).into_iter().map(|at| (weight / count as f64, at)));
        }
        let is_point =
            |point: &[f64]| dims > 0 && point.len() == dims && point.iter().all(|x| x.abs() <= 2.0 * FARTHEST);
        let is_whole = is_point(&centre)
            && weight > 0.0
            && sample.iter().all(|(weight, at)| *weight >= 0.0 && is_point(at))
            && edges.iter().all(|edge| (edge.to as usize) < index);
        let row = |(weight, at): (f64, Box<[f64]>)| Row {
            offset: distance_by_lanes(&at, &centre),
            at,
            weight,
            origin: Origin::ThisNode,
        };
        let rows = is_whole.then(|| sample.into_iter().map(row).collect())?;
        let node = Node::new(centre, rows);
        (node.weight.sum > 0.0).then(|| Node { first_weight: first_weight.unwrap_or(weight), density, edges, ..node })
    }
}
