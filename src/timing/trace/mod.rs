//! Runs single blocks through the interpreter and keeps what timing needs of them.
//!
//! A long loop runs for only a few trips, and is then fast-forwarded: its counters are advanced to their values in the
//! last trip. The trips that did run get a weight, which is the number of trips that each represents.

mod axes;
mod exchange;
mod fast_forward;
mod loop_shape;
mod nest;
mod peers;
mod reaching;
mod record;
mod rehearsal;
mod slice;
mod slow_paths;
mod stale;
mod tables;
mod touch;
mod tracer;
mod waits;

pub use axes::GridAxis;
pub use tables::{CLOCK_STEP, TraceTables};
pub use touch::{LINE_BYTES, LOCAL, LineAccess, PAIR_BYTES, SECTOR_BYTES, Touch, buffer_of};
pub use tracer::{TraceExtent, TraceNotes, Tracer};

use super::lower::{MachineCode, MachineOp, Region};

/// The fewest trips that a fast-forwarded loop runs: those that are watched, and the last.
pub const FEWEST_TRIPS: u64 = fast_forward::WATCHED_TRIPS as u64 + 1;

#[derive(Debug, Clone, Default)]
pub struct BlockTrace {
    pub index: u64,
    pub warps: Vec<WarpTrace>,
    /// Machine instructions, including those of skipped trips.
    pub work: f64,
    /// The lines of memory that it touches, likewise.
    pub lines: f64,
    /// The standard error of `work`, which arises where trips that differ represent skipped ones.
    pub standard_error: f64,
    /// The cost of tracing it: roughly the PTX instructions run plus the lines touched.
    pub length: u64,
    /// Whether every trip of its loops was run and recorded.
    pub is_whole: bool,
    /// By loop.
    pub loops: Vec<LoopCount>,
    /// By region: the innermost loop that was running, which for a device function may be its caller's.
    pub loop_of_region: Vec<Option<usize>>,
}

#[derive(Debug, Clone, Default)]
pub struct WarpTrace {
    pub visits: Vec<Visit>,
    /// For each visit in turn, one for each slot of its region.
    pub touches: Vec<Touch>,
    pub lines: Vec<LineAccess>,
}

#[derive(Debug, Clone, Copy)]
pub struct Visit {
    pub region: u32,
    pub weight: f32,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct LoopCount {
    pub entries: f64,
    pub trips: f64,
    /// The loop that was running when it was entered.
    pub parent: Option<usize>,
    /// Whether it was fast-forwarded to its counter's limit, although the data could have ended it earlier.
    pub assumed_to_go_on: bool,
}

impl BlockTrace {
    /// Its instructions and its lines.
    pub fn load(&self) -> [f64; 2] {
        [self.work, self.lines]
    }

    /// Whether it has over twice as many of either.
    pub fn outweighs(&self, [work, lines]: [f64; 2]) -> bool {
        self.work - 2.0 * self.standard_error > 2.0 * work || self.lines > 2.0 * lines
    }

    /// Shows `visit` each line that was touched, with the instruction that did so and its weight.
    pub fn each_line(&self, code: &MachineCode, mut visit: impl FnMut(&LineAccess, &MachineOp, f64)) {
        for warp in &self.warps {
            for (region, weight, touches) in warp.each_visit(code) {
                for (touch, &op) in touches.iter().zip(&region.op_of_slot).filter(|(touch, _)| touch.lines > 0) {
                    warp.lines_of(touch).iter().for_each(|line| visit(line, &region.ops[op as usize], weight));
                }
            }
        }
    }
}

impl WarpTrace {
    pub fn lines_of(&self, touch: &Touch) -> &[LineAccess] {
        &self.lines[touch.first_line as usize..][..usize::from(touch.lines)]
    }

    /// Each visit's region, weight and touches.
    pub fn each_visit<'a>(&'a self, code: &'a MachineCode) -> impl Iterator<Item = (&'a Region, f64, &'a [Touch])> {
        let mut rest = &self.touches[..];
        self.visits.iter().map(move |visit| {
            let region = &code.regions[visit.region as usize];
            let touches;
            (touches, rest) = rest.split_at(region.slots as usize);
            (region, f64::from(visit.weight), touches)
        })
    }

    /// Replaces consecutive trips of a loop that ptxas unrolls by visits to its unrolled forms.
    fn unroll(&mut self, code: &MachineCode) {
        let mut visits = Vec::with_capacity(self.visits.len());
        for mut run in self.visits.chunk_by(|a, b| a.region == b.region) {
            let unrolled = code.regions[run[0].region as usize].unrolled;
            visits.extend(unrolled.map(|(choice, _)| Visit { region: choice as u32, ..run[0] }));
            for region in unrolled.into_iter().flat_map(|(_, forms)| forms) {
                let groups = run.chunks_exact(code.regions[region].copies);
                run = groups.remainder();
                let mean = |group: &[Visit]| group.iter().map(|visit| visit.weight).sum::<f32>() / group.len() as f32;
                visits.extend(groups.map(|group| Visit { region: region as u32, weight: mean(group) }));
            }
            visits.extend(run);
        }
        self.visits = visits;
    }
}
