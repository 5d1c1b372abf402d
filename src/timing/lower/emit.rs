//! Turns a region's scheduled graph into the flat form that the simulator runs.

use std::ops::Range;

use fixedbitset::FixedBitSet;

use super::graph::{Graph, Node, Value};
use super::machine::{Action, Op, Pipe, WARP_CYCLES};
use crate::model::Figures;
use crate::ptx::Reg;
use crate::timing::facts::{Facts, Spread};

/// A stretch of machine code that a warp runs from end to end.
#[derive(Debug, Clone, Default)]
pub struct Region {
    /// The PTX that it came from, and how many times over.
    pub pcs: Range<usize>,
    pub copies: usize,
    pub ops: Vec<Op>,
    pub sources: Vec<Source>,
    /// The scoreboard entries that later regions read, each with what it waits for.
    pub exports: Vec<(u32, Range<u32>)>,
    /// Its traced instructions: for each, its place in `ops`.
    pub slots: u32,
    pub op_of_slot: Vec<u32>,
    /// If ptxas unrolls this loop: the region that chooses among its forms, and those that run four and two trips.
    pub unrolled: Option<(usize, [usize; 2])>,
}

impl Region {
    /// A measure of what a visit costs: its instructions, and never nothing.
    pub fn work(&self) -> f64 {
        self.ops.len().max(1) as f64
    }
}

/// A scoreboard entry that an instruction waits for, and how much longer than its maker's latency.
#[derive(Debug, Clone, Copy)]
pub struct Source {
    pub entry: u32,
    pub delay: f32,
}

/// Numbers a warp's scoreboard: first the registers that pass between regions, then each region's own results.
pub struct Scoreboard {
    entry_of: Vec<u32>,
    shared: u32,
    pub entries: u32,
}

impl Scoreboard {
    pub fn new(registers: usize, passing: &FixedBitSet) -> Self {
        // Entry 0 stands for registers that nothing writes.
        let mut entry_of = vec![0; registers];
        passing.ones().zip(1..).for_each(|(register, entry)| entry_of[register] = entry);
        let shared = passing.count_ones(..) as u32 + 1;
        Self { entry_of, shared, entries: shared }
    }

    fn entry(&self, value: Value) -> u32 {
        match value {
            Value { maker: Some(node), .. } => self.shared + node as u32,
            Value { register, .. } => register.map_or(0, |register| self.entry_of[register.index()]),
        }
    }
}

pub struct Emitter<'a> {
    pub facts: &'a Facts<'a>,
    pub figures: &'a Figures,
    pub scoreboard: Scoreboard,
}

impl Emitter<'_> {
    /// Fills in `region`'s code. `leaving` holds the registers that are read after it.
    pub fn emit(&mut self, graph: &Graph, order: &[usize], leaving: &FixedBitSet, region: &mut Region) {
        self.scoreboard.entries = self.scoreboard.entries.max(self.scoreboard.shared + graph.nodes.len() as u32);
        let mut previous = None;
        region.op_of_slot = vec![0; region.slots as usize];
        for &index in order {
            let node = &graph.nodes[index];
            let start = region.sources.len() as u32;
            for input in &node.inputs {
                let maker = input.value.maker.map(|maker| &graph.nodes[maker].kind.op);
                let delay = self.delay(maker, &node.kind.op, input.is_guard);
                region.sources.push(Source { entry: self.scoreboard.entry(input.value), delay });
            }
            if node.kind.op.action.is_traced() {
                region.op_of_slot[node.kind.op.slot as usize] = region.ops.len() as u32;
            }
            let (sources, result) = (start..region.sources.len() as u32, self.scoreboard.shared + index as u32);
            region.ops.push(Op { sources, result, issue: self.issue_cycles(node, previous), ..node.kind.op.clone() });
            previous = Some(node);
        }
        hide_operand_reads(&mut region.ops);
        let mut written: Vec<Reg> =
            graph.values.keys().copied().filter(|each| leaving.contains(each.index())).collect();
        written.sort_unstable();
        for register in written.into_iter().filter(|each| self.facts.spread(*each) != Spread::Constant) {
            let start = region.sources.len() as u32;
            let entries = graph.holding(register).into_iter().map(|value| self.scoreboard.entry(value));
            region.sources.extend(entries.map(|entry| Source { entry, delay: 0.0 }));
            region.exports.push((self.scoreboard.entry_of[register.index()], start..region.sources.len() as u32));
        }
    }

    /// Sends moves and additions through the multiplier while it has less to do than the integer pipe.
    pub fn balance_pipes(&self, nodes: &mut [Node]) {
        let load = |pipe| -> f32 {
            nodes.iter().map(|node| &node.kind.op).filter(|op| op.pipe == pipe).map(|op| op.busy).sum()
        };
        let (mut integer, mut multiplier) = (load(Pipe::Integer), load(Pipe::Multiply) + load(Pipe::Fma));
        let [busy, blocks_fma] =
            [self.figures.multiply_rate, self.figures.fp32_rate].map(|rate| (WARP_CYCLES / rate.0) as f32);
        let flexible: Vec<usize> = (0..nodes.len()).filter(|&index| nodes[index].kind.either_pipe).collect();
        // Every other one first, so that the two pipes alternate.
        for &index in flexible.iter().step_by(2).chain(flexible.iter().skip(1).step_by(2)) {
            let op = &mut nodes[index].kind.op;
            if multiplier + busy < integer {
                (integer, multiplier) = (integer - op.busy, multiplier + busy);
                (op.pipe, op.busy, op.blocks_fma) = (Pipe::Multiply, busy, blocks_fma);
            }
        }
    }

    fn delay(&self, maker: Option<&Op>, user: &Op, is_guard: bool) -> f32 {
        let side = |pipe| match pipe {
            Pipe::Fma | Pipe::Multiply => Some(true),
            Pipe::Integer => Some(false),
            _ => None,
        };
        let crosses =
            maker.and_then(|maker| side(maker.pipe)).zip(side(user.pipe)).is_some_and(|(from, to)| from != to);
        if is_guard {
            (self.figures.guard_latency - self.figures.integer_latency).0.max(0.0) as f32
        } else if crosses {
            self.figures.forwarding_latency.0 as f32
        } else {
            0.0
        }
    }

    /// One cycle, or as long as the register file needs for the operands that the instruction before did not read.
    fn issue_cycles(&self, node: &Node, previous: Option<&Node>) -> f32 {
        let words = |value: &Value| value.register.map_or(1, |register| self.facts.words(register));
        let cached = |value: &Value| {
            previous.is_some_and(|previous| {
                let keeps_operands = !matches!(previous.kind.op.pipe, Pipe::Memory | Pipe::Special);
                keeps_operands && previous.inputs.iter().any(|input| input.value == *value)
            })
        };
        let fresh = node.inputs.iter().map(|input| input.value).filter(|value| !cached(value));
        let written: u32 = node.outputs.iter().map(|register| self.facts.words(*register)).sum();
        let read = match node.kind.op.action {
            // A wide result, and one from the special-function unit, take write ports from the arithmetic pipes.
            Action::Load => return 1.0 + (written / 2) as f32,
            Action::Compute if node.kind.op.pipe == Pipe::Special => return 2.0,
            Action::Compute if node.inputs_complete => fresh.map(|value| words(&value)).sum(),
            Action::Compute => node.kind.words,
            // Fetching from a branch's target costs the scheduler a slot.
            Action::Branch | Action::Pause => return 2.0,
            _ => return 1.0,
        };
        let per_cycle = self.figures.operand_rate.0 / WARP_CYCLES;
        // An even number of words spreads over the banks; an odd one meets the conflicts that the probe measures.
        let rate = if read % 2 == 0 { per_cycle.ceil() } else { per_cycle };
        (f64::from(read) / rate).max(1.0) as f32
    }
}

/// Instructions that use no register of the thread's own can issue while the register file is still being read.
fn hide_operand_reads(ops: &mut [Op]) {
    let is_uniform = |op: &&Op| op.action == Action::Compute && op.pipe == Pipe::None;
    let (slots, reading) = (
        ops.iter().filter(is_uniform).count() as f32,
        ops.iter().filter(|op| op.action == Action::Compute).map(|op| op.issue - 1.0).sum::<f32>(),
    );
    if reading > 0.0 {
        ops.iter_mut()
            .filter(|op| op.action == Action::Compute)
            .for_each(|op| op.issue = 1.0 + (op.issue - 1.0) * (1.0 - slots / reading).max(0.0));
    }
}
