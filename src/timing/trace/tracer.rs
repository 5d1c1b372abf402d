//! Traces a launch's blocks, and makes sure that a fault is the kernel's own before it is reported.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::axes::{self, GridAxis};
use super::nest::FastForwarding;
use super::peers::Peers;
use super::record::{Limits, Recorder};
use super::tables::TraceTables;
use super::waits::Poll;
use super::{BlockTrace, FEWEST_TRIPS, LINE_BYTES, slice, slow_paths};
use crate::error::{Error, Result};
use crate::interp::{Machine, Memory, Observer};
use crate::launch::Buffer;
use crate::model::Figures;
use crate::ptx::Opcode;
use crate::timing::Subject;
use crate::timing::facts::Facts;
use crate::timing::lower::MachineCode;

/// To confirm a fault, a block is rerun with no trip skipped if it has at most this many machine instructions.
const AFFORDABLE_WHOLE: f64 = 2e6;
/// The [`BlockTrace::length`] at which a glimpse ends.
const GLIMPSE: u64 = 50_000;
/// The lines after which the start of a block ends.
const FIRST_LINES: u64 = 1024;
/// The blocks whose starts are traced on the same memory.
const STARTS_A_GROUP: u64 = 16;
/// Loops that cannot be fast-forwarded make blocks long. These limit how much of a set of blocks is recorded and run.
const LONGEST_RECORD: u64 = 4_000_000;
pub const LONGEST_RUN: u64 = 6_000_000;

/// How much of a block to run.
#[derive(Clone, Copy)]
pub enum TraceExtent<'a> {
    /// Each loop for this many trips, in one of this many blocks that are simulated together.
    Kept { trips: &'a [u64], blocks: u64 },
    /// Each loop for as few trips as can be.
    Brief,
    /// The same, and only the start if that is still long.
    Glimpse,
    /// Only until it has touched a few lines.
    Start,
}

/// The tracer's shortcuts can cause a fault, so a block is retried in these modes before the fault is reported.
#[derive(Clone, Copy, PartialEq, Eq)]
enum TraceMode {
    /// Computes only the values that reach a branch or an address.
    Quick,
    /// Computes every value, which cannot be done for machine code.
    Thorough,
    /// Ignores out-of-bounds accesses, which fast-forwarding may cause by leaving stale values.
    Forgiving,
    /// Skips no trips.
    Whole,
}

pub struct Tracer<'a> {
    pub tables: TraceTables<'a>,
    /// For each instruction: whether the trace can do without its result, and whether even a thorough one does.
    pub skipped: Vec<bool>,
    thorough: Vec<bool>,
    /// The branches that always go one way, and whether they are taken.
    pub(super) forced: Vec<(usize, bool)>,
}

/// Facts that tracing discovers, which the report lists as assumptions.
#[derive(Debug, Default)]
pub struct TraceNotes {
    /// The buffers with unspecified contents on which a branch or an address depended.
    pub relied_on: BTreeSet<String>,
    /// The instructions that were reached and priced by guess.
    pub guessed: BTreeSet<usize>,
    /// Whether the first blocks stood in for the others, since blocks may depend on one another.
    pub in_order: bool,
    /// Whether a block found a flag set at once, for which it would have waited.
    pub passed_flags: bool,
    /// The blocks that find all others finished at their counter. See [`Tracer::trace_finisher`].
    pub finishers: u64,
    /// Whether blocks draw their work from a queue.
    pub has_queue: bool,
    /// See [`Tracer::needs_products`].
    pub assumed_products: bool,
    /// Lines that the blocks which were not traced may reach.
    pub unsampled_lines: Vec<u64>,
}

impl<'a> Tracer<'a> {
    pub fn new(subject: Subject<'a>, facts: &'a Facts, code: &'a MachineCode, figures: &Figures) -> Self {
        let Subject { executable, options, .. } = subject;
        let is_opaque = |pc: usize| facts.program.instructions[pc].opcode == Opcode::Opaque;
        let guess = |mut skipped: Vec<bool>| {
            let unknown = (0..skipped.len()).filter(|&pc| executable.unknown(pc) && !is_opaque(pc));
            unknown.for_each(|pc| skipped[pc] = options.accept_guesses);
            skipped
        };
        let surely_skipped = guess(slice::irrelevant(facts));
        let is_lifted = facts.program.is_lifted;
        let skipping = |skipped: Vec<bool>| {
            let usual = |pc| Some((pc, slow_paths::is_usually_taken(facts.program, pc).filter(|_| skipped[pc])?));
            let forced = (0..skipped.len()).filter_map(usual).collect();
            let tables = TraceTables::new(subject, facts, code, figures, &skipped);
            let thorough = (0..).zip(&skipped).map(|(pc, is)| *is && (is_lifted || executable.unknown(pc))).collect();
            Self { tables, skipped, thorough, forced }.with_waits_settled()
        };
        let narrowed = || Self::with_needed_stores(facts, &surely_skipped, |skipped| skipping(guess(skipped)));
        is_lifted.then(narrowed).flatten().unwrap_or_else(|| skipping(surely_skipped))
    }

    pub(super) fn peers(&self, machine: &Machine) -> Peers {
        Peers::new(self.in_turns(self.tables.subject.launch.grid.sides()), machine.workspace())
    }

    pub(super) fn place_of(&self, block: u64) -> [u32; 3] {
        self.in_turns(self.tables.subject.launch.grid.coordinates(block))
    }

    /// Blocks that run together take one turn at a counter.
    fn in_turns(&self, blocks: [u32; 3]) -> [u32; 3] {
        let cluster = self.tables.facts.program.cluster.filter(|_| self.tables.blocks_together() > 1);
        [0, 1, 2].map(|axis| blocks[axis] / cluster.map_or(1, |sides| sides[axis]))
    }

    /// The last block, as the one that finds all others finished, and as any other.
    pub fn trace_finisher(&self, extent: TraceExtent, notes: &mut TraceNotes) -> Result<[BlockTrace; 2]> {
        let last = self.tables.subject.launch.grid.count() - 1;
        let mut trace = |tells_last| {
            self.on_fresh_memory(notes, |machine, notes| {
                let mut peers = self.peers(machine);
                peers.tells_last = tells_last;
                self.trace_block(machine, &mut peers, (last, extent), TraceMode::Quick, notes)
            })
        };
        Ok([trace(true)?, trace(false)?])
    }

    /// Whether a branch or an address depends on a product of matrices, which is not computed for machine code.
    pub fn needs_products(&self) -> bool {
        let mut all = self.tables.facts.program.instructions.iter().zip(&self.skipped);
        all.any(|(each, is_skipped)| !is_skipped && each.opcode == Opcode::Opaque && each.shape().is_some())
    }

    /// Traces the blocks that `next` names, one after another on fresh memory. It is shown the traces so far.
    pub fn trace(
        &self,
        extent: TraceExtent,
        notes: &mut TraceNotes,
        mut next: impl FnMut(&[BlockTrace]) -> Option<u64>,
    ) -> Result<Vec<BlockTrace>> {
        let launch = self.tables.subject.launch;
        self.on_fresh_memory(notes, |machine, notes| {
            let (mut traces, mut peers) = (Vec::new(), self.peers(machine));
            while let Some(index) = next(&traces) {
                let stand_in = if self.tables.in_order { traces.len() as u64 % launch.grid.count() } else { index };
                let trace = self.trace_block(machine, &mut peers, (stand_in, extent), TraceMode::Quick, notes)?;
                traces.push(BlockTrace { index, ..trace });
            }
            Ok(traces)
        })
    }

    /// The grid's axes, among them those that the kernel makes by dividing a block's index.
    pub fn axes(&self) -> Result<Vec<GridAxis>> {
        self.on_fresh_memory(&mut TraceNotes::default(), |machine, _| {
            machine.skip(&self.skipped);
            machine.forgive_faults(true);
            Ok(axes::find(&self.tables, machine))
        })
    }

    pub(super) fn on_fresh_memory<T>(
        &self,
        notes: &mut TraceNotes,
        work: impl FnOnce(&mut Machine, &mut TraceNotes) -> Result<T>,
    ) -> Result<T> {
        let Subject { executable, launch, buffers, options, runs_whole_clusters } = self.tables.subject;
        let (mut memory, addresses) = Memory::generated(buffers)?;
        let mut machine = Machine::new(executable, launch, &addresses, &mut memory)?;
        options.symbols.iter().try_for_each(|(symbol, value)| machine.fill_symbol(symbol, value))?;
        self.forced.iter().for_each(|&(pc, is_taken)| machine.force(pc, is_taken));
        if runs_whole_clusters {
            machine.run_whole_clusters();
        }
        let done = work(&mut machine, notes)?;
        if self.tables.in_order {
            let ends = |(address, buffer): (&u64, &Buffer)| {
                [buffer.bounds().start, buffer.bytes()].map(|end| (address + end) / LINE_BYTES)
            };
            notes.unsampled_lines = addresses.iter().zip(buffers).flat_map(ends).collect();
        }
        notes.in_order = self.tables.in_order;
        notes.relied_on.extend(machine.memory().relied_on().into_iter().map(str::to_owned));
        Ok(done)
    }

    /// A trace for each block. Once they have cost too much, those traced so far stand in for the others.
    pub fn trace_all(&self, blocks: &[u64], extent: TraceExtent, notes: &mut TraceNotes) -> Result<Vec<BlockTrace>> {
        let is_affordable = |so_far: &[BlockTrace]| so_far.iter().map(|block| block.length).sum::<u64>() < LONGEST_RUN;
        let mut traces =
            self.trace(extent, notes, |so_far| blocks.get(so_far.len()).copied().filter(|_| is_affordable(so_far)))?;
        for stand_in in 0..blocks.len() - traces.len() {
            traces.push(traces[stand_in].clone());
        }
        Ok(traces)
    }

    /// The start of every block of the grid, as far as that is affordable. Groups of them are traced side by side.
    pub fn trace_starts(&self) -> Result<Vec<BlockTrace>> {
        let all = self.tables.subject.launch.grid.count();
        let groups = if self.tables.in_order { 1 } else { all.div_ceil(STARTS_A_GROUP) };
        let group = |first: u64| {
            self.trace(TraceExtent::Start, &mut TraceNotes::default(), |so_far| {
                let (next, spent) = (first + groups * so_far.len() as u64, so_far.iter().map(|block| block.length));
                (next < all && spent.sum::<u64>() < LONGEST_RUN / groups).then_some(next)
            })
        };
        Ok((0..groups).into_par_iter().map(group).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    fn trace_block(
        &self,
        machine: &mut Machine,
        peers: &mut Peers,
        (index, extent): (u64, TraceExtent),
        mut attempt: TraceMode,
        notes: &mut TraceNotes,
    ) -> Result<BlockTrace> {
        let tables = &self.tables;
        loop {
            let every_loop = |trips| vec![trips; tables.shapes.len()];
            let kept_trips = match extent {
                _ if attempt == TraceMode::Whole => every_loop(u64::MAX),
                TraceExtent::Kept { trips, .. } => trips.to_vec(),
                TraceExtent::Brief | TraceExtent::Glimpse | TraceExtent::Start => every_loop(FEWEST_TRIPS),
            };
            let (length, record) = match extent {
                TraceExtent::Kept { blocks, .. } => (u64::MAX, LONGEST_RECORD / blocks.clamp(1, 16)),
                TraceExtent::Brief => (u64::MAX, LONGEST_RECORD / 8),
                TraceExtent::Glimpse | TraceExtent::Start => {
                    (GLIMPSE * tables.blocks_together() as u64, LONGEST_RECORD)
                }
            };
            let lines = if matches!(extent, TraceExtent::Start) { FIRST_LINES } else { u64::MAX };
            let limits = Limits { length, lines, record, stops_at_waits: false };
            peers.start(self.place_of(index));
            let mut recorder = Recorder::new(tables, &kept_trips, limits, peers);
            machine.skip(if attempt == TraceMode::Quick { &self.skipped } else { &self.thorough });
            // Turning off the rare paths makes a launch compute wrong values, which may lead to stray accesses.
            machine.forgive_faults(attempt == TraceMode::Forgiving || tables.subject.options.rare_paths.is_some());
            let Err(error) = machine.run_block(index, &mut recorder) else {
                if let Some(&pc) = recorder.guessed.first().filter(|_| !tables.subject.options.accept_guesses) {
                    return Err(self.no_price(pc));
                }
                notes.passed_flags |= recorder.poll.is_some_and(|poll| poll != Poll::Value) && !tables.in_order;
                notes.guessed.append(&mut recorder.guessed);
                let mut trace = BlockTrace { index, ..recorder.finish() };
                trace.warps.iter_mut().for_each(|warp| warp.unroll(tables.code));
                notes.has_queue |= peers.has_queue;
                notes.finishers = notes.finishers.max(peers.finishers);
                return Ok(trace);
            };

            attempt = match attempt {
                _ if recorder.has_seen_enough() => return Err(error),
                // Running the whole cluster is the likelier cure.
                _ if tables.blocks_together() < tables.facts.program.cluster_size() as usize => return Err(error),
                TraceMode::Quick if self.skipped != self.thorough => TraceMode::Thorough,
                TraceMode::Quick | TraceMode::Thorough
                    if recorder.fast_forwarding() != FastForwarding::None && recorder.work() < AFFORDABLE_WHOLE =>
                {
                    TraceMode::Whole
                }
                TraceMode::Quick | TraceMode::Thorough if recorder.fast_forwarding() == FastForwarding::Approximate => {
                    TraceMode::Forgiving
                }
                TraceMode::Quick | TraceMode::Thorough | TraceMode::Forgiving
                    if recorder.fast_forwarding() != FastForwarding::None && tables.period > 1 =>
                {
                    TraceMode::Whole
                }
                _ => return Err(error),
            };
            // The earlier attempts may have stored wrong values, which this one would read.
            if attempt == TraceMode::Whole && !self.tables.in_order {
                let again = |machine: &mut Machine, notes: &mut TraceNotes| {
                    self.trace_block(machine, peers, (index, extent), attempt, notes)
                };
                return self.on_fresh_memory(notes, again);
            }
        }
    }

    fn no_price(&self, pc: usize) -> Error {
        let program = self.tables.facts.program;
        Error::input(format!(
            "{}: `{}` has no price on this card; --accept-guesses counts it as one integer instruction",
            program.place(pc),
            program.instructions[pc].mnemonic
        ))
    }
}
