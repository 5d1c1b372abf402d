//! Runs single blocks through the interpreter and keeps what timing needs of them.
//!
//! A long loop runs for a few trips only. Those trips get a weight, which says how many they stand for.

mod loop_shape;
mod nest;
mod outline;
mod record;
mod slice;
mod touch;
mod tracer;
mod wind;

pub use outline::Outline;
pub use touch::{LINE_BYTES, LOCAL, Line, PAIR_BYTES, SECTOR_BYTES, Touch, buffer_of};
pub use tracer::{Extent, Findings, Tracer};

use super::lower::{Code, Op, Region};

/// The fewest trips that a wound loop runs: those watched, and the last.
pub const FEWEST_TRIPS: u64 = wind::WATCHED_TRIPS as u64 + 1;

#[derive(Debug, Clone, Default)]
pub struct BlockTrace {
    pub index: u64,
    pub warps: Vec<WarpTrace>,
    /// Machine instructions, counting those wound past.
    pub work: f64,
    /// The standard error of `work`, where unlike trips stand for others.
    pub doubt: f64,
    /// What it cost to trace: about the PTX instructions run and the lines touched.
    pub length: u64,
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
    pub lines: Vec<Line>,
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
    /// Whether it was wound to its counter's limit although data could have ended it.
    pub assumed_to_go_on: bool,
}

impl BlockTrace {
    /// Shows `visit` each line that was touched, with the instruction that did so and its weight.
    pub fn each_line(&self, code: &Code, mut visit: impl FnMut(&Line, &Op, f64)) {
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
    pub fn lines_of(&self, touch: &Touch) -> &[Line] {
        &self.lines[touch.first_line as usize..][..usize::from(touch.lines)]
    }

    /// Each visit's region, weight and touches.
    pub fn each_visit<'a>(&'a self, code: &'a Code) -> impl Iterator<Item = (&'a Region, f64, &'a [Touch])> {
        let mut rest = &self.touches[..];
        self.visits.iter().map(move |visit| {
            let region = &code.regions[visit.region as usize];
            let touches;
            (touches, rest) = rest.split_at(region.slots as usize);
            (region, f64::from(visit.weight), touches)
        })
    }

    /// Where a loop that ptxas unrolls makes several trips in a row, lets one visit to its unrolled form stand for them.
    fn unroll(&mut self, code: &Code) {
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
