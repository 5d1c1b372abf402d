//! The buffers and launches of kernels/kmeans/hopper/sift.cu, with which resident rows skip most panels of centres.

use super::hopper::{CANDIDATE_BYTES, Grouping, Hopper, PANEL_CENTRES, TILE_ROWS};
use crate::launch::{Arg, Kernel, Launch};
use crate::units::Bytes;
use crate::workload::{Buffers, Chunk, Distribution, Initial, LABEL_BYTES, PassBuffer};

/// With fewer there is too little to skip. The rows are sorted by the set that they need, so more would need too many
/// counters.
const GROUPS: (usize, usize) = (4, 16);
const HISTORY_BYTES: u64 = 160;
const WORD_BYTES: u64 = size_of::<u32>() as u64;
const THREADS: u32 = 512;
const SCANNING_THREADS: u32 = 1024;
/// Bounds may take the place of resident rows only if they are so many times smaller.
const SMALL_BESIDE_A_ROW: u64 = 16;

#[derive(Clone, Copy)]
pub struct CardBounds {
    grouping: Grouping,
    dims: usize,
    clusters: usize,
}

impl CardBounds {
    /// `None` if a card with this memory is to keep none for so many rows.
    pub fn suiting(hopper: &Hopper, rows: u64, memory: Bytes) -> Option<Self> {
        let own = Self { grouping: hopper.grouping(GROUPS.1), dims: hopper.dims, clusters: hopper.clusters };
        let row_bytes = (hopper.dims * hopper.element.bytes()) as u64;
        // Two chunks may be under way, each with its candidates and lists.
        let beside = LABEL_BYTES + own.row_bytes() + 2 * (CANDIDATE_BYTES + 3 * WORD_BYTES);
        let all_fit = rows.saturating_mul(row_bytes + beside) <= memory.0 / 4 * 3;
        let has_room = all_fit || own.row_bytes() * SMALL_BESIDE_A_ROW <= row_bytes;
        (hopper.panels() >= GROUPS.0 && has_room).then_some(own)
    }

    pub fn groups(&self) -> usize {
        self.grouping.groups as usize
    }

    pub fn centres_a_group(&self) -> usize {
        self.grouping.panels_each as usize * PANEL_CENTRES
    }

    pub fn row_bytes(&self) -> u64 {
        (2 + u64::from(self.grouping.groups)) * WORD_BYTES
    }

    /// All but the table's "order".
    pub fn declare(&self, buffers: &mut Buffers) {
        let centre_bytes = (self.clusters * self.dims * size_of::<f64>()) as u64;
        buffers.add(PassBuffer::whole("history", HISTORY_BYTES + centre_bytes).remembered());
        buffers.add(PassBuffer::split("row bounds", self.row_bytes()).remembered());
        buffers.add(PassBuffer::split("tickets", 2 * WORD_BYTES));
        buffers.add(PassBuffer::split("listed rows", WORD_BYTES));
        buffers.add(PassBuffer::whole("counts", WORD_BYTES << self.grouping.groups).starting(Initial::Zeros));
        buffers.add(PassBuffer::whole("needs", 0).starting(Initial::Zeros));
    }

    pub fn fit_buffers(chunk: &mut Chunk) {
        let (needs, bytes) = (chunk.buffers.index_of("needs"), chunk.len().div_ceil(TILE_ROWS) * WORD_BYTES);
        needs.into_iter().for_each(|needs| chunk.buffers[needs].distribution = Distribution::Whole { bytes });
    }

    /// They come before all chunks of a pass, once the centres are in their buffer.
    pub fn begin_pass(&self, buffers: &Buffers) -> Vec<Launch> {
        let sizes = [Arg::value(self.grouping), Arg::value(self.dims as u32), Arg::value(self.clusters as u32)];
        let blocks = (32 * self.clusters as u32).div_ceil(THREADS);
        vec![
            launch("measure_steps", [blocks, THREADS], &sizes, buffers, &["centres", "order", "history"]),
            launch("begin_pass", [1, 1], &[], buffers, &["history"]),
        ]
    }

    /// They come before the screen of so many resident rows.
    pub fn sift(&self, rows: u64, buffers: &Buffers) -> Vec<Launch> {
        let (by_row, values) =
            ([rows.div_ceil(THREADS.into()) as u32, THREADS], [Arg::value(self.grouping), Arg::value(rows as u32)]);
        vec![
            launch("sift", by_row, &values, buffers, &["history", "row bounds", "counts", "tickets"]),
            launch("find_starts", [1, SCANNING_THREADS], &values[..1], buffers, &["history", "counts"]),
            launch(
                "list_rows",
                by_row,
                &values[1..],
                buffers,
                &["history", "tickets", "counts", "listed rows", "needs"],
            ),
        ]
    }

    /// The screen's last arguments.
    pub fn sifted(&self, buffers: &Buffers) -> (Grouping, [Arg; 4]) {
        (self.grouping, ["history", "row bounds", "listed rows", "needs"].map(|name| buffers.arg(name)))
    }
}

fn launch(kernel: &str, [grid, block]: [u32; 2], values: &[Arg], buffers: &Buffers, names: &[&str]) -> Launch {
    Launch {
        kernel: Kernel::built_in("kmeans/hopper/sift", kernel),
        grid: grid.into(),
        block: block.into(),
        shared_bytes: 0,
        args: values.iter().cloned().chain(names.iter().map(|name| buffers.arg(name))).collect(),
    }
}
