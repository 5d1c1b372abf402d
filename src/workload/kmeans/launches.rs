//! The shapes and arguments of the launches.

use super::fragments::{CardScreen, GROUP};
use super::kernels::AssignKernel;
use super::limbs::Limbs;
use super::tolerance::Tolerance;
use super::weighing::Weighing;
use crate::data::Shape;
use crate::launch::{Arg, Kernel, Launch};
use crate::model::GpuModel;
use crate::units::KIB;

/// Sums larger than this stay in global memory. Threads rarely collide on them, and in shared memory they would leave
/// L1 too small for the centres.
const MOST_SHARED_SUM_BYTES: u64 = 64 * KIB;

/// Mirrors `Problem` in kernels/kmeans/problem.cuh.
#[derive(Clone, Copy, bytemuck::NoUninit)]
#[repr(C)]
pub struct Problem {
    rows: u64,
    dims: u32,
    clusters: u32,
    limbs: u32,
    limb_radix: f32,
    shared_cells: u32,
    screen_scale: f32,
    tolerance: Tolerance,
    groups: u32,
    keep: u32,
}

impl Problem {
    /// One that only labels. The sizes are the rows, their columns and the clusters.
    pub fn new((rows, dims, clusters): (u64, usize, usize), screen_scale: f32, tolerance: Tolerance) -> Self {
        let (dims, clusters) = (dims as u32, clusters as u32);
        let (limbs, limb_radix, shared_cells, groups, keep) = Default::default();
        Self { rows, dims, clusters, limbs, limb_radix, shared_cells, screen_scale, tolerance, groups, keep }
    }

    /// A lane's scores of each group of centres form so many lines, whose numbers take a score's last bits.
    pub fn with_lines(self, groups: usize, lines_a_group: usize) -> Self {
        Self { groups: groups as u32, keep: !((groups * lines_a_group).next_power_of_two() as u32 - 1), ..self }
    }

    pub fn adding(self, limbs: Option<&Limbs>, shared_cells: u64) -> Self {
        let (limbs, limb_radix) = limbs.map_or((0, 0.0), |limbs| (limbs.count as u32, (1u64 << limbs.bits) as f32));
        Self { limbs, limb_radix, shared_cells: shared_cells as u32, ..self }
    }
}

/// The cells of as many whole limbs as suit so many spare bytes of shared memory.
pub fn shared_cells(limbs: Option<&Limbs>, spare: u64) -> u64 {
    let fits = |cells: &u64| cells * 8 <= spare.min(MOST_SHARED_SUM_BYTES);
    limbs.and_then(|limbs| (0..=limbs.count).rev().map(|count| limbs.cells_of(count) as u64).find(fits)).unwrap_or(0)
}

/// The paths that a launch may take beyond scoring. A real launch has all of them; pricing turns some off.
#[derive(Clone, Copy, PartialEq)]
pub struct Paths {
    pub doubts: bool,
    pub moves: bool,
    /// Whether the rows' previous labels are known. Without them, every row counts as having changed cluster.
    pub memo: bool,
}

impl Paths {
    pub const ALL: Self = Self { doubts: true, moves: true, memo: true };
}

pub struct Assignment<'a> {
    pub kernel: AssignKernel,
    pub screen: &'a CardScreen,
    pub paths: Paths,
    pub shape: Shape,
    pub clusters: usize,
    pub limbs: Option<&'a Limbs>,
}

/// As many blocks as the card holds at once, each looping over tiles of rows. `buffers` follow the kernel's `Buffers`.
pub fn assign(gpu: &GpuModel, assignment: Assignment, buffers: [Arg; 8]) -> Launch {
    let Assignment { kernel, screen, paths, shape, clusters, limbs } = assignment;
    let blocks = kernel.resident_blocks(gpu);
    let room = gpu.figures().shared_per_multiprocessor.0 / blocks / 256 * 256;
    let shared_cells = shared_cells(limbs, room.saturating_sub(kernel.needed_shared(gpu)));
    let tolerance = if paths.doubts { screen.tolerance } else { Tolerance::BLIND };
    let problem = Problem::new((shape.rows, shape.dims, clusters), screen.scale, tolerance)
        .with_lines(clusters.div_ceil(GROUP), 2)
        .adding(limbs.filter(|_| paths.moves), shared_cells);
    Launch {
        kernel: kernel.code(),
        grid: (shape.rows.div_ceil(kernel.tile_rows).min(blocks * u64::from(gpu.sms())) as u32).into(),
        block: kernel.threads.into(),
        shared_bytes: (kernel.dynamic_shared + shared_cells * 8) as u32,
        args: [Arg::value(problem)].into_iter().chain(buffers).collect(),
    }
}

/// The buffers are the rows, the scales, the memo and the cells.
pub fn withdraw(gpu: &GpuModel, shape: Shape, limbs: &Limbs, buffers: [Arg; 4]) -> Launch {
    const THREADS: u32 = 1024;
    let shared_cells = shared_cells(Some(limbs), gpu.figures().shared_per_block.0);
    let problem = Problem::new((shape.rows, shape.dims, limbs.clusters), 1.0, Tolerance::BLIND);
    Launch {
        kernel: Kernel::built_in("kmeans/withdraw", &format!("withdraw_{}", shape.element)),
        grid: ((shape.rows * shape.dims as u64).div_ceil(THREADS.into()).min(gpu.sms().into()) as u32).into(),
        block: THREADS.into(),
        shared_bytes: shared_cells as u32 * 8,
        args: [Arg::value(problem.adding(Some(limbs), shared_cells))].into_iter().chain(buffers).collect(),
    }
}

/// A thread for each row.
fn by_row(kernel: Kernel, rows: u64, values: &[Arg], buffers: Vec<Arg>) -> Launch {
    const THREADS: u32 = 256;
    let (grid, args) = ((rows.div_ceil(THREADS.into()) as u32).into(), [values, &buffers].concat());
    Launch { kernel, grid, block: THREADS.into(), shared_bytes: 0, args }
}

/// The buffers are the rows, the centres, the labels and the distances.
pub fn distance(shape: Shape, buffers: Vec<Arg>) -> Launch {
    const MOST_NARROW_DIMS: usize = 32;
    let name = if shape.dims > MOST_NARROW_DIMS { "distance_wide" } else { "distance" };
    by_row(
        Kernel::built_in(&format!("kmeans/{name}"), &format!("{name}_{}", shape.element)),
        shape.rows,
        &[Arg::value(shape.rows), Arg::value(shape.dims as u32)],
        buffers,
    )
}

/// The buffers are the rows, the centres, the bounds, the distances and the labels.
pub fn rivals(shape: Shape, clusters: usize, buffers: Vec<Arg>) -> Launch {
    let values = [Arg::value(shape.rows), Arg::value(shape.dims as u32), Arg::value(clusters as u32)];
    by_row(Kernel::built_in("kmeans/rivals", &format!("rivals_{}", shape.element)), shape.rows, &values, buffers)
}

/// Mirrors `Weighing` in kernels/kmeans/weigh.cu.
#[derive(Clone, Copy, bytemuck::NoUninit)]
#[repr(C)]
struct CardWeighing {
    rows: u64,
    radix: f64,
    /// The columns, the clusters and the limbs.
    sizes: [u32; 4],
}

/// The buffers are the rows, the weights, the scales, the labels, the memo and the cells.
pub fn weigh(shape: Shape, weighing: &Weighing, buffers: Vec<Arg>) -> Launch {
    let sizes = [shape.dims, weighing.clusters, weighing.limbs, 0].map(|size| size as u32);
    let values = [Arg::value(CardWeighing { rows: shape.rows, radix: weighing.radix(), sizes })];
    by_row(Kernel::built_in("kmeans/weigh", &format!("weigh_{}", shape.element)), shape.rows, &values, buffers)
}

/// The buffers are the weights and the distances.
pub fn weigh_distances(rows: u64, buffers: Vec<Arg>) -> Launch {
    by_row(Kernel::built_in("kmeans/weigh", "weigh_distances"), rows, &[Arg::value(rows)], buffers)
}

/// The buffers are the labels, the distances and the cells.
pub fn totals(gpu: &GpuModel, rows: u64, clusters: usize, buffers: Vec<Arg>) -> Launch {
    const THREADS: u32 = 512;
    const BLOCKS_AN_SM: u32 = 2;
    Launch {
        kernel: Kernel::built_in("kmeans/totals", "totals"),
        grid: (rows.div_ceil(THREADS.into()).min((BLOCKS_AN_SM * gpu.sms()).into()) as u32).into(),
        block: THREADS.into(),
        shared_bytes: 0,
        args: [Arg::value(rows), Arg::value(clusters as u32)].into_iter().chain(buffers).collect(),
    }
}
