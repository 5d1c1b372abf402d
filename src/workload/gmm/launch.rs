//! The shape and the inputs of the EM kernel's launch. The structs and constants mirror kernels/gmm.

use std::sync::Arc;

use super::densities::PANEL;
use super::fixed_point::FixedPoint;
use super::mixture::Covariance;
use super::task::{Sharing, TILE_ROWS, Task};
use crate::data::Shape;
use crate::launch::{Arg, Dim3, Kernel, Launch};
use crate::model::GpuModel;

pub const THREADS: u32 = 128;
const EXCHANGE_BYTES: u64 = 5120;
const COLUMN_BYTES: u64 = 8 * TILE_ROWS as u64;
const COMPONENT_BYTES: u64 = COLUMN_BYTES + 16;
/// Where the components do not all fit in shared memory, those held there are a multiple of this many.
const WARP: u64 = 32;

#[derive(Clone, Copy, bytemuck::NoUninit)]
#[repr(C)]
struct Problem {
    first_row: u64,
    rows: u64,
    block_rows: u64,
    dims: u32,
    held: u32,
}

#[derive(Clone, Copy, Default, bytemuck::NoUninit)]
#[repr(C)]
struct CardTask {
    rows: u64,
    table: u64,
    cells: u64,
    likelihood_format: FixedPoint,
    moment_format: FixedPoint,
    components: u32,
    record: u32,
    is_hard: u32,
    has_full_factors: u32,
    moments: u32,
    features: u32,
}

/// Which of the input's rows a launch covers.
pub struct Place {
    pub first_row: u64,
    pub block_rows: u64,
    pub shape: Shape,
}

/// Each block's tasks, each with the index of its first cell in the sums.
type Blocks<'a> = [&'a [(Task, usize)]];

fn slots(blocks: &Blocks) -> usize {
    blocks.iter().map(|tasks| tasks.len()).max().unwrap_or(0)
}

/// The kernel's two inputs: a matrix of tasks with a row for each block, and their concatenated tables of densities.
pub fn inputs(blocks: &Blocks) -> [Arc<[u8]>; 2] {
    let (mut matrix, mut tables) = (vec![CardTask::default(); blocks.len() * slots(blocks)], Vec::new());
    for (line, tasks) in matrix.chunks_mut(slots(blocks)).zip(blocks) {
        for (slot, (task, first_cell)) in line.iter_mut().zip(*tasks) {
            *slot = CardTask {
                rows: task.rows,
                table: tables.len() as u64,
                cells: *first_cell as u64,
                likelihood_format: task.likelihood_format,
                moment_format: task.moment_format,
                components: task.densities.len() as u32,
                record: task.densities.record_len as u32,
                is_hard: (task.sharing == Sharing::Hard).into(),
                has_full_factors: (task.densities.factors == Covariance::Full).into(),
                moments: task.moments.map_or(0, |moments| if moments == Covariance::Full { 2 } else { 1 }),
                features: task.features() as u32,
            };
            tables.extend_from_slice(&task.densities.table);
        }
    }
    [bytemuck::cast_slice(&matrix).into(), bytemuck::cast_slice(&tables).into()]
}

/// The buffers are the rows, the two inputs, the cells and the labels.
pub fn expect(gpu: &GpuModel, place: Place, blocks: &Blocks, buffers: [Arg; 5], weights: Option<Arg>) -> Launch {
    let Place { first_row, block_rows, shape } = place;
    let tasks = blocks.iter().flat_map(|tasks| tasks.iter());
    let components = tasks.map(|(task, _)| task.densities.len() as u64).max().unwrap_or(1);
    let room = gpu.figures().shared_per_block.0 - EXCHANGE_BYTES;
    let tile_bytes = shape.dims.next_multiple_of(PANEL) as u64 * COLUMN_BYTES;
    let staged_bytes = if tile_bytes + components.min(WARP) * COMPONENT_BYTES <= room { tile_bytes } else { 0 };
    let fitting = (room - staged_bytes) / COMPONENT_BYTES;
    let held = if components <= fitting { components } else { fitting / WARP * WARP };

    let problem = Problem { first_row, rows: shape.rows, block_rows, dims: shape.dims as u32, held: held as u32 };
    let variant = match staged_bytes {
        0 => "expect_in_place",
        _ if shape.dims <= PANEL => "expect_narrow",
        _ => "expect",
    };
    let kind = if weights.is_some() { "weighted_" } else { "" };
    Launch {
        kernel: Kernel::built_in("gmm/expect", &format!("{kind}{variant}_{}", shape.precision())),
        grid: Dim3 { x: shape.rows.div_ceil(TILE_ROWS as u64) as u32, y: slots(blocks) as u32, z: 1 },
        block: THREADS.into(),
        shared_bytes: (staged_bytes + held * COMPONENT_BYTES) as u32,
        args: [Arg::value(problem)].into_iter().chain(buffers).chain(weights).collect(),
    }
}
