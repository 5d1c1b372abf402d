//! A region's machine instructions, with the values that flow between them.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::fold::Fold;
use super::machine::{Action, Matrices, OpTemplate, kind};
use super::recipe::{Word, words_of};
use super::select::Selector;
use crate::model::Figures;
use crate::ptx::{Instruction, Opcode, Reg};
use crate::timing::facts::{Spread, address_of};

/// What a register holds: a result made in the region, or what it held on entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value {
    pub maker: Option<usize>,
    pub register: Option<Reg>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct NodeInput {
    pub value: Value,
    pub is_guard: bool,
}

pub struct Node {
    pub kind: OpTemplate,
    pub inputs: Vec<NodeInput>,
    /// Whether `inputs` lists everything that it reads. That is not so for the inner instructions of a recipe.
    pub inputs_complete: bool,
    pub outputs: Vec<Reg>,
    /// A node that it must follow although it does not wait for its result.
    pub after: Option<usize>,
}

pub struct Graph<'a> {
    selector: &'a Selector<'a>,
    figures: &'a Figures,
    pub nodes: Vec<Node>,
    /// The values that each written register depends on. If its instruction was folded away, they are its inputs.
    pub values: FxHashMap<Reg, Vec<Value>>,
    /// The divisors whose reciprocal has already been computed.
    divisors: Vec<Vec<Value>>,
    /// The node of each widened load that was emitted early, because one of the loads merged into it came first.
    widened: FxHashMap<usize, usize>,
    /// The predicates of the branches that were turned into guards, each with where its arms end.
    guards: Vec<(Reg, usize)>,
}

impl<'a> Graph<'a> {
    pub fn new(selector: &'a Selector<'a>, figures: &'a Figures) -> Self {
        let (values, widened) = Default::default();
        Self { selector, figures, nodes: Vec::new(), values, divisors: Vec::new(), widened, guards: Vec::new() }
    }

    /// Appends a copy of the region, less the instructions in `omitted`. `slot_of` numbers its traced instructions.
    pub fn append(&mut self, region: Range<usize>, omitted: &[usize], slot_of: impl Fn(usize) -> u32) {
        let instructions = &self.selector.facts.program.instructions;
        self.widened.clear();
        for pc in region.clone() {
            let instruction = &instructions[pc];
            self.guards.retain(|(_, end)| pc < *end);
            let ahead = instruction.targets().find(|target| (pc + 1..=region.end).contains(target));
            let is_inner = pc + 1 < region.end || self.guards.iter().any(|(_, end)| *end == region.end);
            match (ahead, self.selector.folds[pc]) {
                (Some(end), _) if instruction.opcode == Opcode::Bra && is_inner => self.guard_until(instruction, end),
                _ if omitted.contains(&pc) => self.pass_through(pc),
                (_, Fold::ServedBy(leader)) if instruction.opcode == Opcode::Ld => {
                    self.load_widely(leader, pc, &slot_of)
                }
                (_, Fold::Widened(_)) if instruction.opcode == Opcode::Ld => self.load_widely(pc, pc, &slot_of),
                _ => self.instruction(pc, slot_of(pc)),
            }
        }
        self.guards.clear();
    }

    /// Adds machine instructions that have no PTX counterpart, and charges them to the instruction at `pc`.
    pub fn add_overhead(&mut self, recipe: &'static str, pc: usize) {
        for word in words_of(recipe) {
            let before = Value { maker: self.nodes.len().checked_sub(1), register: None };
            self.push(
                word.name,
                pc,
                0,
                Vec::from_iter(word.guarded.then_some(NodeInput { value: before, is_guard: true })),
            );
        }
    }

    pub fn holding(&self, register: Reg) -> Vec<Value> {
        match self.values.get(&register) {
            _ if self.selector.facts.spread(register) == Spread::Constant => Vec::new(),
            Some(values) => values.clone(),
            None => vec![Value { maker: None, register: Some(register) }],
        }
    }

    fn guard_until(&mut self, branch: &Instruction, end: usize) {
        // A jump from the end of one arm puts the other under the same predicate.
        let predicate =
            branch.guard.map(|guard| guard.register).or(self.guards.last().map(|(predicate, _)| *predicate));
        self.guards.extend(predicate.map(|predicate| (predicate, end)));
    }

    fn load_widely(&mut self, leader: usize, member: usize, slot_of: &impl Fn(usize) -> u32) {
        if !self.widened.contains_key(&leader) {
            let inputs = self.inputs(leader);
            let Some(node) = self.push("LD", leader, slot_of(leader), inputs) else { return };
            self.widened.insert(leader, node);
        }
        self.define(member, self.widened[&leader]);
    }

    fn inputs(&self, pc: usize) -> Vec<NodeInput> {
        let facts = self.selector.facts;
        let instruction = &facts.program.instructions[pc];
        let own_guard = instruction.guard.map(|guard| guard.register);
        // ptxas usually computes guarded arithmetic unconditionally, and selects the result with a move.
        let must_wait = facts.writes[pc].iter().any(|written| facts.definitions[written.index()].len() > 1)
            || address_of(instruction).is_some();
        let outer_guard = self.guards.last().filter(|_| must_wait).map(|(predicate, _)| *predicate);
        let reads = facts.reads[pc].iter().map(|&read| (read, Some(read) == own_guard));
        let mut inputs: Vec<NodeInput> = reads
            .chain(outer_guard.map(|predicate| (predicate, true)))
            .flat_map(|(read, is_guard)| self.holding(read).into_iter().map(move |value| NodeInput { value, is_guard }))
            .collect();
        inputs.sort_unstable();
        inputs.dedup();
        inputs
    }

    fn pass_through(&mut self, pc: usize) {
        let values: Vec<Value> = self.inputs(pc).into_iter().map(|input| input.value).collect();
        for &written in &self.selector.facts.writes[pc] {
            self.values.insert(written, values.clone());
        }
    }

    fn instruction(&mut self, pc: usize, slot: u32) {
        let instruction = &self.selector.facts.program.instructions[pc];
        // An instruction that cannot be priced is an error only if a thread reaches it and guesses are not accepted.
        let recipe = self.without_known_divisor(pc, self.selector.recipe(pc).unwrap_or("LOP"));
        let mut words: Vec<Word> = words_of(recipe).collect();
        if let [Word { name: "MMA", .. }] = words[..] {
            words = vec![words[0]; Matrices::of(instruction, self.figures).map_or(1, |matrices| matrices.pieces)];
            words.iter_mut().skip(1).for_each(|word| word.aside = true);
            words.reverse();
        }
        if words.is_empty() {
            return self.pass_through(pc);
        }
        // Constants share a few uniform registers, so they cannot all be loaded early.
        let before = self.nodes.len().checked_sub(1);
        for word in words_of(self.selector.constants(instruction)) {
            if let Some(node) = self.push(word.name, pc, slot, Vec::new()) {
                self.nodes[node].after = before;
            }
        }
        let (operands, mut chain) = (self.inputs(pc), None);
        for word in &words {
            let inputs = match chain.filter(|_| !word.aside) {
                Some(maker) => {
                    vec![NodeInput { value: Value { maker: Some(maker), register: None }, is_guard: word.guarded }]
                }
                None => operands.clone(),
            };
            let Some(node) =
                self.push(word.name, pc, slot, inputs).or_else(|| self.push("LOP", pc, slot, operands.clone()))
            else {
                continue;
            };
            self.nodes[node].inputs_complete = words.len() == 1 || word.name == "MMA";
            if !word.aside && (chain.is_none() || self.nodes[node].kind.op.action != Action::Pause) {
                chain = Some(node);
            }
        }
        self.define(pc, chain.unwrap_or(self.nodes.len() - 1));
    }

    fn without_known_divisor(&mut self, pc: usize, recipe: &'static str) -> &'static str {
        let facts = self.selector.facts;
        let Some((_, rest)) = recipe.split_once('|') else { return recipe };
        let registers =
            facts.program.instructions[pc].inputs.get(1).map(|divisor| divisor.registers()).unwrap_or_default();
        let is_hoisted = |index| !registers.iter().any(|register| facts.changes_in_loop(*register, index));
        let named = registers.iter().map(|&register| Value { maker: None, register: Some(register) });
        let divisor: Vec<Value> = registers.iter().flat_map(|register| self.holding(*register)).chain(named).collect();
        if facts.loop_of(pc).is_some_and(is_hoisted) || self.divisors.contains(&divisor) {
            return rest;
        }
        self.divisors.push(divisor);
        recipe
    }

    fn push(&mut self, name: &str, pc: usize, slot: u32, inputs: Vec<NodeInput>) -> Option<usize> {
        let mut kind = kind(name, &self.selector.facts.program.instructions[pc], self.figures)?;
        (kind.op.pc, kind.op.slot) = (pc as u32, slot);
        self.nodes.push(Node { kind, inputs, inputs_complete: false, outputs: Vec::new(), after: None });
        Some(self.nodes.len() - 1)
    }

    fn define(&mut self, pc: usize, node: usize) {
        let facts = self.selector.facts;
        for &written in &facts.writes[pc] {
            let mut values = vec![Value { maker: Some(node), register: Some(written) }];
            if !self.guards.is_empty() {
                // The other arm's result is needed too.
                values.extend(self.values.get(&written).and_then(|earlier| earlier.first()));
            }
            self.values.insert(written, values);
            self.nodes[node].outputs.push(written);
        }
    }
}
