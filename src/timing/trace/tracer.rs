//! Traces a launch's blocks, and makes sure that a fault is the kernel's own before it is reported.

use std::collections::BTreeSet;

use super::nest::Winding;
use super::outline::Outline;
use super::record::{Limits, Recorder};
use super::{BlockTrace, FEWEST_TRIPS, LINE_BYTES, slice};
use crate::error::{Error, Result};
use crate::interp::{Machine, Memory, Observer};
use crate::launch::Buffer;
use crate::model::Figures;
use crate::ptx::{Opcode, Space};
use crate::timing::Subject;
use crate::timing::facts::Facts;
use crate::timing::lower::Code;

/// The most machine instructions of a block that is run whole just to confirm a fault.
const AFFORDABLE_WHOLE: f64 = 2e6;
/// The [`BlockTrace::length`] at which a glimpse ends.
const GLIMPSE: u64 = 50_000;
/// Loops that cannot be wound make blocks long. These bound what is kept of a set of blocks, and what is run.
const LONGEST_RECORD: u64 = 4_000_000;
const LONGEST_RUN: u64 = 6_000_000;

/// How much of a block to run.
#[derive(Clone, Copy)]
pub enum Extent<'a> {
    /// Each loop for this many trips, in one of this many blocks that are simulated together.
    Kept { trips: &'a [u64], blocks: u64 },
    /// Each loop for as few trips as can be.
    Brief,
    /// The same, and only the start if that is still long.
    Glimpse,
}

/// A fault may be of our own making, so a block is tried in these ways before the user is blamed for it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Attempt {
    /// Computing only what steers.
    Quick,
    /// Computing everything.
    Thorough,
    /// Passing over stray accesses, which values that could not be wound forward may cause.
    Forgiving,
    /// Winding nothing.
    Whole,
}

pub struct Tracer<'a> {
    pub outline: Outline<'a>,
    /// By instruction: whether a trace can do without its result, and whether it has no semantics and may be passed over.
    skipped: Vec<bool>,
    guessed_at: Vec<bool>,
    /// Whether blocks may wait for earlier ones, so that only the first of the grid can be traced, in order.
    in_order: bool,
}

/// What tracing found out on the side.
#[derive(Debug, Default)]
pub struct Findings {
    /// The buffers with unspecified contents that steered.
    pub relied_on: BTreeSet<String>,
    /// The instructions that were reached and priced by guess.
    pub guessed: BTreeSet<usize>,
    /// Whether the first blocks stood in for the others, since blocks may depend on one another.
    pub in_order: bool,
    /// Then the ends of every buffer, which the later blocks may well reach.
    pub unsampled_lines: Vec<u64>,
}

impl<'a> Tracer<'a> {
    pub fn new(subject: Subject<'a>, facts: &'a Facts, code: &'a Code, figures: &Figures) -> Self {
        let Subject { executable, options, .. } = subject;
        let mut skipped = slice::irrelevant(facts);
        (0..skipped.len()).filter(|&pc| executable.unknown(pc)).for_each(|pc| skipped[pc] = options.accept_guesses);
        let guessed_at = (0..skipped.len()).map(|pc| options.accept_guesses && executable.unknown(pc)).collect();
        let in_order = (0..skipped.len()).any(|pc| !skipped[pc] && polls(facts, pc));
        let outline = Outline::new(subject, facts, code, figures, &skipped);
        Self { outline, skipped, guessed_at, in_order }
    }

    /// Traces the blocks that `next` names, one after another on fresh memory. It is shown the traces so far.
    pub fn trace(
        &self,
        extent: Extent,
        findings: &mut Findings,
        mut next: impl FnMut(&[BlockTrace]) -> Option<u64>,
    ) -> Result<Vec<BlockTrace>> {
        let launch = self.outline.subject.launch;
        self.on_fresh_memory(findings, |machine, findings| {
            let mut traces = Vec::new();
            while let Some(index) = next(&traces) {
                let stand_in = if self.in_order { traces.len() as u64 % launch.grid.count() } else { index };
                let mut trace = self.trace_block(machine, (stand_in, extent), Attempt::Quick, findings)?;
                trace.warps.iter_mut().for_each(|warp| warp.unroll(self.outline.code));
                traces.push(BlockTrace { index, ..trace });
            }
            Ok(traces)
        })
    }

    fn on_fresh_memory<T>(
        &self,
        findings: &mut Findings,
        work: impl FnOnce(&mut Machine, &mut Findings) -> Result<T>,
    ) -> Result<T> {
        let Subject { executable, launch, buffers, options } = self.outline.subject;
        let (mut memory, addresses) = Memory::generated(buffers)?;
        let mut machine = Machine::new(executable, launch, &addresses, &mut memory)?;
        options.symbols.iter().try_for_each(|(symbol, value)| machine.fill_symbol(symbol, value))?;
        let done = work(&mut machine, findings)?;
        if self.in_order {
            let ends =
                |(address, buffer): (&u64, &Buffer)| [*address, address + buffer.bytes()].map(|end| end / LINE_BYTES);
            findings.unsampled_lines = addresses.iter().zip(buffers).flat_map(ends).collect();
        }
        findings.in_order = self.in_order;
        findings.relied_on.extend(machine.memory().relied_on().into_iter().map(str::to_owned));
        Ok(done)
    }

    /// A trace for each block. Once they have cost too much, those traced so far stand in for the others.
    pub fn trace_all(&self, blocks: &[u64], extent: Extent, findings: &mut Findings) -> Result<Vec<BlockTrace>> {
        let is_affordable = |so_far: &[BlockTrace]| so_far.iter().map(|block| block.length).sum::<u64>() < LONGEST_RUN;
        let mut traces =
            self.trace(extent, findings, |so_far| blocks.get(so_far.len()).copied().filter(|_| is_affordable(so_far)))?;
        for stand_in in 0..blocks.len() - traces.len() {
            traces.push(traces[stand_in].clone());
        }
        Ok(traces)
    }

    fn trace_block(
        &self,
        machine: &mut Machine,
        (index, extent): (u64, Extent),
        mut attempt: Attempt,
        findings: &mut Findings,
    ) -> Result<BlockTrace> {
        let outline = &self.outline;
        loop {
            let every_loop = |trips| vec![trips; outline.shapes.len()];
            let kept_trips = match extent {
                _ if attempt == Attempt::Whole => every_loop(u64::MAX),
                Extent::Kept { trips, .. } => trips.to_vec(),
                Extent::Brief | Extent::Glimpse => every_loop(FEWEST_TRIPS),
            };
            let limits = match extent {
                Extent::Kept { blocks, .. } => {
                    Limits { length: u64::MAX, record: LONGEST_RECORD / blocks.clamp(1, 16) }
                }
                Extent::Brief => Limits { length: u64::MAX, record: LONGEST_RECORD / 8 },
                Extent::Glimpse => Limits { length: GLIMPSE, record: LONGEST_RECORD },
            };
            let mut recorder = Recorder::new(outline, &kept_trips, limits);
            machine.skip(if attempt == Attempt::Quick { &self.skipped } else { &self.guessed_at });
            // A launch that was kept from its rare paths computes wrong values, which may send it astray.
            machine.forgive_faults(attempt == Attempt::Forgiving || outline.subject.options.rare_paths.is_some());
            let Err(error) = machine.run_block(index, &mut recorder) else {
                if let Some(&pc) = recorder.guessed.first().filter(|_| !outline.subject.options.accept_guesses) {
                    return Err(self.no_price(pc));
                }
                findings.guessed.append(&mut recorder.guessed);
                return Ok(recorder.finish());
            };
            attempt = match attempt {
                _ if recorder.has_seen_enough() => return Err(error),
                Attempt::Quick => Attempt::Thorough,
                Attempt::Thorough if recorder.winding() != Winding::None && recorder.work() < AFFORDABLE_WHOLE => {
                    Attempt::Whole
                }
                Attempt::Thorough if recorder.winding() == Winding::Approximate => Attempt::Forgiving,
                Attempt::Thorough | Attempt::Forgiving if recorder.winding() != Winding::None && outline.period > 1 => {
                    Attempt::Whole
                }
                _ => return Err(error),
            };
            // The earlier attempts may have stored wrong values, which this one would read.
            if attempt == Attempt::Whole && !self.in_order {
                let again = |machine: &mut Machine, findings: &mut Findings| {
                    self.trace_block(machine, (index, extent), attempt, findings)
                };
                return self.on_fresh_memory(findings, again);
            }
        }
    }

    fn no_price(&self, pc: usize) -> Error {
        let program = self.outline.facts.program;
        Error::input(format!(
            "{}: `{}` has no price on this card; --accept-guesses counts it as one integer instruction",
            program.place(pc),
            program.instructions[pc].mnemonic
        ))
    }
}

/// Whether the instruction, in a loop, reads global memory in a way that sees what other blocks write meanwhile.
fn polls(facts: &Facts, pc: usize) -> bool {
    let instruction = &facts.program.instructions[pc];
    let is_coherent = ["volatile", "relaxed", "acquire", "cv"].iter().any(|word| instruction.has(word));
    let may_repeat = facts.loop_of(pc).is_some() || !facts.program.functions[0].instructions.contains(&pc);
    matches!(instruction.space, Space::Global | Space::Generic)
        && (instruction.opcode == Opcode::Atom || (instruction.opcode == Opcode::Ld && is_coherent))
        && may_repeat
}
