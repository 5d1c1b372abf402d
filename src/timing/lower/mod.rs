//! Lowers PTX to what the hardware issues: folds, selects instructions, guards short branches, unrolls and schedules.

mod arithmetic;
mod emit;
mod fold;
mod graph;
mod machine;
mod recipe;
mod regions;
mod registers;
mod sass;
mod schedule;
mod select;
mod widen;

use std::ops::Range;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

pub use emit::Region;
use emit::{Emitter, Scoreboard};
use fold::Fold;
use graph::{Graph, Value};
pub use machine::{Action, MachineOp, PIPES, Pipe, Queue, SCHEDULERS};
use recipe::words_of;
pub use registers::registers_by_liveness;
use registers::{RESERVED_REGISTERS, vector_words, words_held};
pub use sass::read_sass;
use schedule::{Pressure, schedule};
use select::Selector;

use super::facts::{Facts, Spread};
use crate::model::Figures;
use crate::ptx::{Opcode, Reg};

pub struct MachineCode {
    /// The regions that cover the program, in its order, followed by the unrolled ones.
    pub regions: Vec<Region>,
    /// By PTX instruction.
    pub sites: Vec<Site>,
    pub scoreboard_entries: usize,
}

/// What the tracer must know of a PTX instruction.
#[derive(Debug, Clone, Copy, Default)]
pub struct Site {
    pub region: u32,
    /// If it is traced: what it does, and its place among the traced instructions of its region.
    pub traced: Option<(Action, u32)>,
    /// The bytes that each lane moves, if ptxas widens the access.
    pub widened: Option<u32>,
    /// Whether one lane does this atomic for the whole warp.
    pub aggregated: bool,
    /// Whether each of its accesses is a separate machine instruction.
    pub is_split: bool,
    pub has_price: bool,
}

pub fn lower(facts: &Facts, figures: &Figures, registers: u32) -> MachineCode {
    let mut folds = vec![Fold::Alone; facts.program.instructions.len()];
    if !facts.program.debug {
        fold::fuse_arithmetic(facts, figures.architecture(), &mut folds);
        widen::widen_shared_accesses(facts, &mut folds);
    }
    let selector = Selector { facts, folds: &folds, architecture: figures.architecture() };
    let stretches = regions::cut(&selector);
    let mut sites = vec![Site::default(); folds.len()];
    let mut regions: Vec<Region> = Vec::new();
    let mut passing = FixedBitSet::with_capacity(facts.program.registers.len());
    for pcs in stretches {
        let mut slots = 0..;
        for pc in pcs.clone() {
            sites[pc] = describe(&selector, figures, pc, regions.len() as u32, &mut slots);
        }
        passing.union_with(&facts.live_before(pcs.start));
        regions.push(Region { pcs, copies: 1, slots: slots.start, ..Region::default() });
    }
    let scoreboard = Scoreboard::new(facts.program.registers.len(), &passing);
    let emitter = Emitter { facts, figures, scoreboard };
    let mut lowering = Lowering { selector: &selector, sites: &sites, registers, emitter };
    for index in 0..regions.len() {
        lowering.fill(&mut regions[index], &[]);
        let Some(overhead) = regions::loop_overhead(&selector, &regions[index].pcs) else { continue };
        let forms = [4, 2].map(|copies| {
            let Region { pcs, slots, .. } = &regions[index];
            let mut unrolled = Region { pcs: pcs.clone(), copies, slots: slots * copies as u32, ..Region::default() };
            lowering.fill(&mut unrolled, &overhead);
            regions.push(unrolled);
            regions.len() - 1
        });
        regions[index].unrolled = Some((regions.len(), forms));
        regions.push(lowering.choice_of_form(&regions[index].pcs));
    }
    let scoreboard_entries = lowering.emitter.scoreboard.entries as usize;
    MachineCode { regions, sites, scoreboard_entries }
}

fn describe(
    selector: &Selector,
    figures: &Figures,
    pc: usize,
    region: u32,
    slots: &mut std::ops::RangeFrom<u32>,
) -> Site {
    let instruction = &selector.facts.program.instructions[pc];
    let kinds = |recipe| words_of(recipe).map(|word| machine::kind(word.name, instruction, figures)).collect();
    let kinds: Option<Vec<_>> = selector.recipe(pc).and_then(kinds);
    let traced = kinds.iter().flatten().map(|kind| kind.op.action).find(|action| action.is_traced());
    Site {
        region,
        traced: traced.and_then(|action| Some((action, slots.next()?))),
        widened: if let Fold::Widened(bytes) = selector.folds[pc] { Some(bytes) } else { None },
        aggregated: selector.is_aggregated(pc),
        is_split: instruction.opcode == Opcode::Wmma && !selector.loads_matrices(pc),
        has_price: kinds.is_some(),
    }
}

struct Lowering<'a> {
    selector: &'a Selector<'a>,
    sites: &'a [Site],
    registers: u32,
    emitter: Emitter<'a>,
}

impl Lowering<'_> {
    /// `overhead` is left out of every copy but the last.
    fn fill(&mut self, region: &mut Region, overhead: &[usize]) {
        let facts = self.selector.facts;
        let (pcs, slots) = (region.pcs.clone(), region.slots / region.copies as u32);
        let mut graph = Graph::new(self.selector, self.emitter.figures);
        let (splits, joins) = (self.splits_warp(pcs.end - 1), self.joins_warp(&pcs));
        let overheads = [
            (pcs.start == 0, select::PROLOGUE, 0),
            (joins, select::JOIN, pcs.start),
            (splits, select::SPLIT, pcs.end - 1),
        ];
        for (_, recipe, pc) in overheads.into_iter().filter(|(applies, ..)| *applies) {
            graph.add_overhead(recipe, pc);
        }
        for copy in 0..region.copies {
            let omitted = if copy + 1 < region.copies { overhead } else { &[] };
            let slot_of = |pc: usize| self.sites[pc].traced.map_or(0, |(_, slot)| slot + copy as u32 * slots);
            graph.append(pcs.clone(), omitted, slot_of);
        }
        self.emitter.balance_pipes(&mut graph.nodes);
        let leaving = facts.live_after(pcs.end - 1);
        let order = match facts.program.debug {
            true => (0..graph.nodes.len()).collect(),
            false => self.order(&graph, &facts.live_before(pcs.start), &leaving),
        };
        self.emitter.emit(&graph, &order, &leaving, region);
    }

    fn choice_of_form(&mut self, body: &Range<usize>) -> Region {
        let mut graph = Graph::new(self.selector, self.emitter.figures);
        graph.add_overhead(select::CHOICE_OF_FORM, body.end - 1);
        let (order, mut region) =
            (Vec::from_iter(0..graph.nodes.len()), Region { pcs: body.start..body.start, ..Region::default() });
        self.emitter.emit(&graph, &order, &FixedBitSet::new(), &mut region);
        region
    }

    fn order(&self, graph: &Graph, entering: &FixedBitSet, leaving: &FixedBitSet) -> Vec<usize> {
        let facts = self.selector.facts;
        let mut reads_left: FxHashMap<Value, u32> = FxHashMap::default();
        let inside = graph.nodes.iter().flat_map(|node| &node.inputs).map(|input| input.value);
        for value in inside.chain(leaving.ones().flat_map(|register| graph.holding(Reg(register as u32)))) {
            *reads_left.entry(value).or_default() += 1;
        }
        let live = words_held(facts, entering);
        let words_of = |value: Value| value.register.map_or(0, |register| vector_words(facts, register));
        // ptxas can free registers in ways that we do not model, so we assume that a few are always available.
        let limit = self.registers.saturating_sub(RESERVED_REGISTERS).max(live + RESERVED_REGISTERS);
        schedule(&graph.nodes, facts, Pressure { words_of: &words_of, reads_left, live, limit })
    }

    /// Whether the instruction is a forward branch that lanes may disagree on, and not one that leaves the kernel.
    fn splits_warp(&self, pc: usize) -> bool {
        let facts = self.selector.facts;
        let instructions = &facts.program.instructions;
        let rejoins = |target: usize| target > pc && !matches!(instructions[target].opcode, Opcode::Ret | Opcode::Exit);
        instructions[pc].opcode == Opcode::Bra
            && instructions[pc].guard.is_some_and(|guard| facts.spread(guard.register) == Spread::Varying)
            && instructions[pc].targets().any(rejoins)
    }

    fn joins_warp(&self, pcs: &Range<usize>) -> bool {
        let flow = &self.selector.facts.program.flow;
        let block = &flow.blocks[flow.block_of[pcs.start]];
        let mut ends = block.predecessors.iter().map(|&before| flow.blocks[before].instructions.end - 1);
        let is_header = block.inside.is_some_and(|index| flow.loops[index].header == flow.block_of[pcs.start]);
        block.instructions.start == pcs.start
            && block.predecessors.len() > 1
            && !is_header
            && ends.any(|last| self.splits_warp(last) && last + 1 != pcs.start)
    }
}
