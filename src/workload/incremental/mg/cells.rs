//! A grid of the nodes along three columns, so that a search for neighbours need not visit every node.

use rustc_hash::FxHashMap;

use crate::workload::mean_shift::AXES;

/// A cell's width, in bandwidths.
pub const WIDTH: f64 = 4.0;

pub type Cell = [i64; AXES];

#[derive(Default)]
pub struct Cells {
    pub columns: Vec<usize>,
    /// Each cell's nodes, the oldest first.
    members: FxHashMap<Cell, Vec<u32>>,
}

impl Cells {
    pub fn new<'a>(columns: Vec<usize>, centres: impl Iterator<Item = &'a [f64]>) -> Self {
        let mut cells = Self { columns, members: FxHashMap::default() };
        centres.enumerate().for_each(|(node, centre)| cells.insert(node, centre));
        cells
    }

    /// The cell of `place`, after `shift` is added to each of its coordinates.
    fn cell_of(&self, place: &[f64], shift: f64) -> Cell {
        let cell = |column: &usize| ((place[*column] + shift) / WIDTH).round() as i64;
        [0, 1, 2].map(|axis| self.columns.get(axis).map_or(0, cell))
    }

    /// The first and the last of the cells that a ball touches.
    pub fn span(&self, centre: &[f64], radius: f64) -> [Cell; 2] {
        [-radius, radius].map(|shift| self.cell_of(centre, shift))
    }

    pub fn insert(&mut self, node: usize, centre: &[f64]) {
        self.members.entry(self.cell_of(centre, 0.0)).or_default().push(node as u32);
    }

    /// The nodes of each cell of a span, in a fixed order.
    pub fn members(&self, [first, last]: [Cell; 2]) -> impl Iterator<Item = &[u32]> {
        let along = move |axis: usize| first[axis]..last[axis] + 1;
        let cells = along(0).flat_map(move |x| along(1).flat_map(move |y| along(2).map(move |z| [x, y, z])));
        cells.filter_map(|cell| self.members.get(&cell)).map(Vec::as_slice)
    }

    /// `places` has each node's new index, or `None` if it was removed. The nodes keep their order.
    pub fn renumber(&mut self, places: &[Option<u32>]) {
        self.members.retain(|_, nodes| {
            nodes.retain_mut(|node| places[*node as usize].map(|place| *node = place).is_some());
            !nodes.is_empty()
        });
    }
}
