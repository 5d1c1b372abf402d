//! What is known of a pass before any device is: enough to split its rows and to count what crosses a link.

use std::ops::Range;

use crate::data::Shape;
use crate::units::Bytes;

/// More rows than this are cut into several launches, so that no grid outgrows its limits.
pub const MOST_ROWS_A_LAUNCH: u64 = 1 << 30;

/// Small passes are cut finer, so that the CPU's threads still finish together.
const FEWEST_BLOCKS_A_THREAD: u64 = 8;
const FEWEST_BLOCK_ROWS: u64 = 64;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Outline {
    /// Tells it from the workload's other passes, and so which of the forecast's it is like.
    pub kind: &'static str,
    /// Of what is split between the devices.
    pub shape: Shape,
    /// Rows are divided only at multiples of this power of two, so floats may be added within one in a fixed order.
    pub granule: u64,
    /// A mini-batch reads one row in so many. It splits all of them, and its bytes are averaged over all.
    pub one_in: u64,
    /// In one chunk.
    pub most_rows: u64,
    /// The rows that a chunk sees before its own, and after them.
    pub halo: [u64; 2],
    /// What crosses the link each way for a typical row that streams.
    pub input_bytes: f64,
    pub output_bytes: f64,
    /// The least that a card keeps of a resident row. If that is nothing, devices claim their chunks from a common backlog.
    pub resident_bytes: u64,
    /// Whether it is a loop's, whose resident rows keep their outputs on the card too.
    pub is_repeated: bool,
    /// Integers that are added up over all rows and devices, so that their order cannot matter.
    pub sum_cells: usize,
    pub retry: Retry,
}

/// What becomes of the outputs when a pass loses a device and is made again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Retry {
    /// They are outputs by row, and each row is delivered once.
    KeepRows,
    /// They depend on where the chunks were cut, so the collector forgets them.
    StartAgain,
}

impl Outline {
    /// Of a pass that keeps nothing on a card.
    pub fn streaming(kind: &'static str, shape: Shape, input_bytes: f64, output_bytes: f64) -> Self {
        Self {
            kind,
            shape,
            granule: 1,
            one_in: 1,
            most_rows: MOST_ROWS_A_LAUNCH,
            halo: [0; 2],
            input_bytes,
            output_bytes,
            resident_bytes: 0,
            is_repeated: false,
            sum_cells: 0,
            retry: Retry::StartAgain,
        }
    }

    /// Whether its rows are dealt ahead, so that they can stay on the cards.
    pub fn keeps_rows(&self) -> bool {
        self.resident_bytes > 0
    }

    /// What a device holds of a typical row's input. That is more than crosses the link if the row is widened.
    pub fn held_input_bytes(&self) -> f64 {
        self.input_bytes.max(self.shape.row_bytes() as f64)
    }

    /// What a row takes in its file, which may be narrower than its shape.
    pub fn stored_row_bytes(&self) -> u64 {
        self.shape.row_bytes().min((self.input_bytes * self.one_in as f64).round() as u64)
    }

    /// What a card returns for a resident row.
    pub fn resident_output_bytes(&self) -> f64 {
        if self.is_repeated { 0.0 } else { self.output_bytes }
    }

    pub fn sum_bytes(&self) -> Bytes {
        Bytes((self.sum_cells * size_of::<i64>()) as u64)
    }

    /// These rows with their halo, as far as the data goes.
    pub fn window(&self, rows: &Range<u64>) -> Range<u64> {
        rows.start.saturating_sub(self.halo[0])..(rows.end + self.halo[1]).min(self.shape.rows).max(rows.end)
    }

    pub fn usual_cpu_rows(&self, rows: u64, threads: u64) -> u64 {
        let fine = (rows / threads / FEWEST_BLOCKS_A_THREAD).clamp(1, self.shape.block_rows());
        fine.next_multiple_of(self.granule.max(FEWEST_BLOCK_ROWS)).min(self.most_rows)
    }

    /// What so many of the CPU's threads hold between them, each with a block of so many rows.
    pub fn cpu_bytes(&self, block_rows: u64, threads: u64) -> Bytes {
        let blocks =
            (threads * block_rows.div_ceil(self.one_in)) as f64 * (self.held_input_bytes() + self.output_bytes);
        Bytes((blocks as u64).saturating_add(threads.saturating_mul(self.sum_bytes().0)))
    }
}
