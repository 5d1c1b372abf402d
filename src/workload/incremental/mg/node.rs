//! A mode, with a sample of the rows that are nearest to it. Coordinates are in bandwidths.

use serde::{Deserialize, Serialize};

use super::cells::WIDTH;
use super::count::Count;
use super::sample::{Origin, Row};

/// A node looks for its mode again, and thins its sample, when it has grown by this factor.
const GROWTH: f64 = 1.125;
/// Two nodes touch if their extents add up to at least this share of their distance.
pub const TOUCHING: f64 = 0.75;

pub struct Node {
    /// It never moves. If the mode moves, a new node replaces this one.
    pub centre: Box<[f64]>,
    /// A node with no rows counts as removed.
    pub rows: Vec<Row>,
    /// Its weight when it was created.
    pub first_weight: f64,
    /// The density at its centre when it was created, counting its neighbours' rows too.
    pub density: Count,
    /// Its edges to older nodes.
    pub edges: Vec<Edge>,
    pub cluster: u32,
    /// These three follow from its own rows: their total weight, their density at the centre, and the farthest
    /// distance.
    pub weight: Count,
    pub height: Count,
    pub extent: f64,
}

/// A link between two nodes whose rows touch.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Edge {
    pub to: u32,
    /// The evidence for a valley between them, as a G statistic.
    pub dip: f64,
}

/// What a row at this squared distance adds to a density: the triweight kernel. A plain count of the window would rank
/// a point between two clumps above either clump, and this does not.
#[inline(always)]
pub fn kernel(offset: f64) -> f64 {
    let inside = (1.0 - offset).max(0.0);
    inside * inside * inside
}

impl Node {
    pub fn new(centre: Box<[f64]>, rows: Vec<Row>) -> Self {
        let (density, weight, height) = Default::default();
        let mut node = Self {
            centre,
            rows,
            first_weight: 0.0,
            density,
            edges: Vec::new(),
            cluster: 0,
            weight,
            height,
            extent: 0.0,
        };
        node.measure();
        node.first_weight = node.weight.sum;
        node
    }

    /// Recomputes `weight`, `height` and `extent`. Call it after changing the rows.
    pub fn measure(&mut self) {
        let (mut weight, mut height, mut farthest) = (Count::default(), Count::default(), 0f64);
        for row in &self.rows {
            weight += Count::of(row.weight);
            height += Count::of(row.weight * kernel(row.offset));
            farthest = farthest.max(row.offset);
        }
        (self.weight, self.height, self.extent) = (weight, height, farthest.sqrt());
    }

    pub fn is_gone(&self) -> bool {
        self.rows.is_empty()
    }

    /// The radius of its search for neighbours: the distance at which a node of the same extent would still touch it,
    /// kept between one and four cells.
    pub fn reach(&self) -> f64 {
        (2.0 * self.extent / TOUCHING).clamp(WIDTH, 4.0 * WIDTH)
    }

    pub fn has_grown(&self) -> bool {
        self.weight.sum > GROWTH * self.first_weight
    }

    pub fn has_outgrown(&self, strata: usize) -> bool {
        self.rows.len() as f64 > GROWTH * strata as f64
    }

    pub fn scale_weights(&mut self, factor: f64) {
        self.rows.iter_mut().for_each(|row| row.weight *= factor);
        self.first_weight *= factor;
        self.density = self.density.times(factor);
        self.measure();
    }

    /// Moves the contents out and leaves this node empty. Each row records the cluster that it came from.
    pub fn take(&mut self) -> Self {
        let mut rows = std::mem::take(&mut self.rows);
        rows.iter_mut()
            .filter(|row| row.origin == Origin::ThisNode)
            .for_each(|row| row.origin = Origin::Cluster(self.cluster));
        self.measure();
        Self::new(self.centre.clone(), rows)
    }
}
