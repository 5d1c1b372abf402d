//! MG, the moderate-granularity algorithm: mean shift cuts each block into micro-clusters, which a network absorbs.
//!
//! The network's nodes are the modes of all rows so far. Each keeps a sample of its rows, from which it finds its mode
//! again as it grows. Nodes with no valley between them are one cluster.

mod absorb;
mod cells;
mod climb;
mod clusters;
mod count;
mod forget;
mod model;
mod moments;
mod network;
mod node;
mod sample;
mod settle;
mod study;
#[cfg(test)]
mod tests;
mod valley;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Flow, Learner, Surveyed, Window, Windows};
use crate::data::{Matrix, Operand};
use crate::error::{Error, Result};
use crate::launch::Scalar;
use crate::workload::mean_shift::{self, Nearest, Scales, Stored};
use crate::workload::{ExpectedPass, HostWork, Input, LABELS, Labels, Setting, Summary, Sweep};
use forget::Capacity;
use model::Model;
use node::Node;

const NODES: &str = "nodes.npy";
const NODE_LABELS: &str = "node_labels.npy";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Mg(pub mean_shift::Options);

impl Mg {
    pub fn predicting(&self, folder: &Operand) -> Stored {
        Stored::new(&self.0.bandwidth, folder, NODES, Some(NODE_LABELS))
    }

    /// The nodes in the rows' own units. The run labels by these, as `predict` will.
    fn centres(&self, model: &Model) -> Result<(Scales, Matrix)> {
        let scales = self.0.scales(model.network.dims())?;
        let centres = scales.undo(model.network.nodes.iter().map(|node| &*node.centre));
        Ok((scales, centres))
    }
}

impl Learner for Mg {
    const NAME: &str = "mg";
    const FILES: &[&str] = &[NODES, NODE_LABELS, LABELS];
    const ITEMS: &str = "seeds";
    type Model = Model;
    type Findings = Vec<Node>;

    fn check(&self, dims: usize) -> Result<()> {
        self.0.scales(dims).map(drop)
    }

    fn check_model(&self, model: &Model, dims: usize) -> Result<()> {
        match &model.bandwidth {
            Some(stored) if stored.scales(dims)? != self.0.scales(dims)? => {
                Err(Error::input(format!("this state was made with --bandwidth {stored}, not {}", self.0.bandwidth)))
            }
            Some(_) if !model.network.nodes.is_empty() && model.network.dims() == dims => Ok(()),
            _ => Err(Error::input(format!("its nodes are not those of rows with {dims} columns"))),
        }
    }

    fn forecast(&self, windows: &Windows, input: &Input) -> Result<(Vec<ExpectedPass>, HostWork)> {
        study::forecast(&self.0, windows, input)
    }

    fn study(&self, window: &Window, devices: &mut dyn Sweep) -> Result<Vec<Vec<Node>>> {
        study::micro_clusters(&self.0, window, devices)
    }

    /// What has faded to nothing goes with the next block, so the clusters keep their indices until then.
    fn fade(&self, model: &mut Model, factor: f64) {
        model.network.nodes.iter_mut().for_each(|node| node.scale_weights(factor));
    }

    fn absorb(&self, model: &mut Model, found: Vec<Node>) -> Vec<Flow> {
        model.bandwidth = Some(self.0.bandwidth.clone());
        absorb::absorb(&mut model.network, found, self.0.max_iter, Capacity::USUAL)
    }

    fn cluster_count(&self, model: &Model) -> usize {
        model.network.cluster_count
    }

    fn label(
        &self,
        model: &Model,
        (rows, _): Surveyed,
        labels: Labels,
        setting: &Setting,
        devices: &mut dyn Sweep,
    ) -> Result<()> {
        let (scales, centres) = self.centres(model)?;
        let centres = setting.preparation.read_back(&centres);
        let clusters = Vec::from_iter(model.network.nodes.iter().map(|node| node.cluster as i32));
        devices.sweep(Nearest::new(rows, &scales, &centres, Some(&clusters))?, Arc::new(labels)).map(drop)
    }

    fn save(&self, model: &Model, numbers: &[i32], setting: &Setting) -> Result<Summary> {
        let labels = Vec::from_iter(model.network.nodes.iter().map(|node| numbers[node.cluster as usize]));
        setting.save_points(NODES, &self.centres(model)?.1)?;
        setting.save(NODE_LABELS, Scalar::I32, &[labels.len() as u64], bytemuck::cast_slice(&labels))?;
        Ok(Summary { clusters: model.network.cluster_count, ..Summary::default() })
    }
}
