//! Traces a launch's blocks, and makes sure that a fault is the kernel's own before it is reported.

use std::collections::BTreeSet;

use super::axes::{self, GridAxis};
use super::nest::FastForwarding;
use super::peers::Peers;
use super::record::{Limits, Recorder};
use super::tables::TraceTables;
use super::{BlockTrace, FEWEST_TRIPS, LINE_BYTES, slice};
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
/// Loops that cannot be fast-forwarded make blocks long. These limit how much of a set of blocks is recorded and run.
const LONGEST_RECORD: u64 = 4_000_000;
const LONGEST_RUN: u64 = 6_000_000;

/// How much of a block to run.
#[derive(Clone, Copy)]
pub enum TraceExtent<'a> {
    /// Each loop for this many trips, in one of this many blocks that are simulated together.
    Kept { trips: &'a [u64], blocks: u64 },
    /// Each loop for as few trips as can be.
    Brief,
    /// The same, and only the start if that is still long.
    Glimpse,
}

/// The tracer's shortcuts can cause a fault, so a block is retried in these modes before the fault is reported.
#[derive(Clone, Copy, PartialEq, Eq)]
enum TraceMode {
    /// Computes only the values that reach a branch or an address.
    Quick,
    /// Computes every value.
    Thorough,
    /// Ignores out-of-bounds accesses, which fast-forwarding may cause by leaving stale values.
    Forgiving,
    /// Skips no trips.
    Whole,
}

pub struct Tracer<'a> {
    pub tables: TraceTables<'a>,
    /// For each instruction: whether the trace can do without its result, and whether it is unknown and may be skipped.
    skipped: Vec<bool>,
    guessed_at: Vec<bool>,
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
    /// In that case, the first and last line of every buffer, which the untraced blocks may reach.
    pub unsampled_lines: Vec<u64>,
}

impl<'a> Tracer<'a> {
    pub fn new(subject: Subject<'a>, facts: &'a Facts, code: &'a MachineCode, figures: &Figures) -> Self {
        let Subject { executable, options, .. } = subject;
        let mut skipped = slice::irrelevant(facts);
        let is_opaque = |pc: usize| facts.program.instructions[pc].opcode == Opcode::Opaque;
        (0..skipped.len())
            .filter(|&pc| executable.unknown(pc) && !is_opaque(pc))
            .for_each(|pc| skipped[pc] = options.accept_guesses);
        let guessed_at =
            (0..skipped.len()).map(|pc| skipped[pc] && (executable.unknown(pc) || facts.program.is_lifted)).collect();

        let tables = TraceTables::new(subject, facts, code, figures, &skipped);
        Self { tables, skipped, guessed_at }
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
            let (mut traces, mut peers) = (Vec::new(), Peers::new(launch.grid.count(), machine.workspace()));
            while let Some(index) = next(&traces) {
                let stand_in = if self.tables.in_order { traces.len() as u64 % launch.grid.count() } else { index };
                let mut trace = self.trace_block(machine, &mut peers, (stand_in, extent), TraceMode::Quick, notes)?;
                trace.warps.iter_mut().for_each(|warp| warp.unroll(self.tables.code));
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

    fn on_fresh_memory<T>(
        &self,
        notes: &mut TraceNotes,
        work: impl FnOnce(&mut Machine, &mut TraceNotes) -> Result<T>,
    ) -> Result<T> {
        let Subject { executable, launch, buffers, options } = self.tables.subject;
        let (mut memory, addresses) = Memory::generated(buffers)?;
        let mut machine = Machine::new(executable, launch, &addresses, &mut memory)?;
        options.symbols.iter().try_for_each(|(symbol, value)| machine.fill_symbol(symbol, value))?;
        let done = work(&mut machine, notes)?;
        if self.tables.in_order {
            let ends =
                |(address, buffer): (&u64, &Buffer)| [*address, address + buffer.bytes()].map(|end| end / LINE_BYTES);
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
                TraceExtent::Brief | TraceExtent::Glimpse => every_loop(FEWEST_TRIPS),
            };
            let limits = match extent {
                TraceExtent::Kept { blocks, .. } => {
                    Limits { length: u64::MAX, record: LONGEST_RECORD / blocks.clamp(1, 16) }
                }
                TraceExtent::Brief => Limits { length: u64::MAX, record: LONGEST_RECORD / 8 },
                TraceExtent::Glimpse => Limits { length: GLIMPSE, record: LONGEST_RECORD },
            };
            peers.start(index);
            let mut recorder = Recorder::new(tables, &kept_trips, limits, peers);
            machine.skip(if attempt == TraceMode::Quick { &self.skipped } else { &self.guessed_at });
            // Turning off the rare paths makes a launch compute wrong values, which may lead to stray accesses.
            machine.forgive_faults(attempt == TraceMode::Forgiving || tables.subject.options.rare_paths.is_some());
            let Err(error) = machine.run_block(index, &mut recorder) else {
                if let Some(&pc) = recorder.guessed.first().filter(|_| !tables.subject.options.accept_guesses) {
                    return Err(self.no_price(pc));
                }
                notes.guessed.append(&mut recorder.guessed);
                return Ok(recorder.finish());
            };

            attempt = match attempt {
                _ if recorder.has_seen_enough() => return Err(error),
                TraceMode::Quick => TraceMode::Thorough,
                TraceMode::Thorough
                    if recorder.fast_forwarding() != FastForwarding::None && recorder.work() < AFFORDABLE_WHOLE =>
                {
                    TraceMode::Whole
                }
                TraceMode::Thorough if recorder.fast_forwarding() == FastForwarding::Approximate => {
                    TraceMode::Forgiving
                }
                TraceMode::Thorough | TraceMode::Forgiving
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
