//! Turns a region's scheduled graph into the flat form that the simulator runs.

use std::ops::Range;

use fixedbitset::FixedBitSet;

use super::graph::{Graph, Node, Value};
use super::machine::{Action, MachineOp, Pipe, WARP_CYCLES};
use crate::model::Figures;
use crate::ptx::Reg;
use crate::timing::facts::{Facts, Spread};

/// A stretch of machine code that a warp runs from end to end.
#[derive(Debug, Clone, Default)]
pub struct Region {
    /// The PTX instructions that it came from. An unrolled region holds several copies of them.
    pub pcs: Range<usize>,
    pub copies: usize,
    pub ops: Vec<MachineOp>,
    pub sources: Vec<Dependency>,
    /// The scoreboard entries that later regions read, each with its dependencies.
    pub exports: Vec<(u32, Range<u32>)>,
    /// The number of its traced instructions, and the index of each in `ops`.
    pub slots: u32,
    pub op_of_slot: Vec<u32>,
    /// If ptxas unrolls this loop: the region that chooses among its forms, and those that run four and two trips.
    pub unrolled: Option<(usize, [usize; 2])>,
}

impl Region {
    /// The work of one visit: its number of instructions, kept above zero.
    pub fn work(&self) -> f64 {
        self.ops.len().max(1) as f64
    }
}

/// A scoreboard entry that an instruction waits for, and the extra delay beyond the producer's latency.
#[derive(Debug, Clone, Copy)]
pub struct Dependency {
    pub entry: u32,
    pub delay: f32,
}

/// Assigns a warp's scoreboard entries: first to registers that live across regions, then to each region's results.
pub struct Scoreboard {
    entry_of: Vec<u32>,
    shared: u32,
    pub entries: u32,
}

impl Scoreboard {
    pub fn new(registers: usize, passing: &FixedBitSet) -> Self {
        // Entry 0 is shared by the registers that nothing writes.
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
                region.sources.push(Dependency { entry: self.scoreboard.entry(input.value), delay });
            }
            if node.kind.op.action.is_traced() {
                region.op_of_slot[node.kind.op.slot as usize] = region.ops.len() as u32;
            }
            let (sources, result) = (start..region.sources.len() as u32, self.scoreboard.shared + index as u32);
            region.ops.push(MachineOp {
                sources,
                result,
                issue: self.issue_cycles(node, previous),
                ..node.kind.op.clone()
            });
            previous = Some(node);
        }
        hide_operand_reads(&mut region.ops);
        let mut written: Vec<Reg> =
            graph.values.keys().copied().filter(|each| leaving.contains(each.index())).collect();
        written.sort_unstable();
        for register in written.into_iter().filter(|each| self.facts.spread(*each) != Spread::Constant) {
            let start = region.sources.len() as u32;
            let entries = graph.holding(register).into_iter().map(|value| self.scoreboard.entry(value));
            region.sources.extend(entries.map(|entry| Dependency { entry, delay: 0.0 }));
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
        // Every second one is moved first, so that the two pipes alternate.
        for &index in flexible.iter().step_by(2).chain(flexible.iter().skip(1).step_by(2)) {
            let op = &mut nodes[index].kind.op;
            if multiplier + busy < integer {
                (integer, multiplier) = (integer - op.busy, multiplier + busy);
                (op.pipe, op.busy, op.blocks_fma) = (Pipe::Multiply, busy, blocks_fma);
            }
        }
    }

    fn delay(&self, maker: Option<&MachineOp>, user: &MachineOp, is_guard: bool) -> f32 {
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

    /// The cycles to issue an instruction: one, or as many as the register file needs to read the operands that the
    /// previous instruction did not read.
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
        // An even number of words spreads over the banks. An odd number has the conflicts that the probe measures.
        let rate = if read % 2 == 0 { per_cycle.ceil() } else { per_cycle };
        (f64::from(read) / rate).max(1.0) as f32
    }
}

/// Instructions that use no per-thread register can issue while the register file is still busy.
fn hide_operand_reads(ops: &mut [MachineOp]) {
    let is_uniform = |op: &&MachineOp| op.action == Action::Compute && op.pipe == Pipe::None;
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
