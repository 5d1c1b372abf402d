//! Loops in which a block waits for others. Blocks are traced one at a time, so such a wait would never end.

use rustc_hash::FxHashSet;

use super::slice::outside_slice;
use crate::ptx::{Instruction, Opcode, Space};
use crate::timing::facts::{Facts, address_of};

/// A read of global memory that may see what other blocks write meanwhile, and that steers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Poll {
    /// Its loop only waits, and ends if this branch goes this way.
    Flag { exit: usize, is_taken: bool },
    /// What it reads is used afterwards, as in a look-back scan, a lock or a search.
    Value,
}

/// Whether the instruction reads global memory in a way that sees what other blocks write meanwhile.
pub fn sees_other_blocks(instruction: &Instruction) -> bool {
    let is_coherent = ["volatile", "relaxed", "acquire", "cv"].iter().any(|word| instruction.has(word));
    matches!(instruction.space, Space::Global | Space::Generic)
        && (instruction.opcode == Opcode::Atom || (instruction.opcode == Opcode::Ld && is_coherent))
}

/// Whether it does so in a loop.
pub fn polls(facts: &Facts, pc: usize) -> bool {
    let may_repeat = facts.loop_of(pc).is_some() || !facts.program.functions[0].instructions.contains(&pc);
    may_repeat && sees_other_blocks(&facts.program.instructions[pc])
}

/// Whether the result decides when the loop `around` the instruction ends, or with none any branch.
pub fn steers(facts: &Facts, pc: usize, around: Option<usize>) -> bool {
    let program = facts.program;
    let decides = |&branch: &usize| {
        let leaves = |index| {
            let successors = &program.flow.blocks[program.flow.block_of[branch]].successors;
            let is_outside = |&next: &usize| !facts.is_in_loop(program.flow.blocks[next].instructions.start, index);
            facts.is_in_loop(branch, index)
                && (program.instructions[branch].opcode != Opcode::Bra || successors.iter().any(is_outside))
        };
        program.instructions[branch].jumps() && around.is_none_or(leaves)
    };
    !outside_slice(facts, (0..program.instructions.len()).filter(decides).collect())[pc]
}

/// A load that ends none of its loops waits for nothing. SASS has one form for `ld.cg` and for loads that do wait.
fn only_streams(facts: &Facts, pc: usize) -> bool {
    let mut around = (0..facts.program.flow.loops.len()).filter(|&index| facts.is_in_loop(pc, index));
    facts.program.instructions[pc].opcode == Opcode::Ld
        && facts.loop_of(pc).is_some()
        && !around.any(|index| steers(facts, pc, Some(index)))
}

/// Whether a load's address rests on a value that its loop carries from trip to trip, as in a walk along a list.
fn moves_on(facts: &Facts, pc: usize, around: usize) -> bool {
    let carried = &facts.live_in[facts.program.flow.loops[around].header];
    let base = address_of(&facts.program.instructions[pc]).map(|(base, _)| base);
    let (mut pending, mut seen) =
        (Vec::from_iter(base.into_iter().flat_map(|base| base.registers())), FxHashSet::default());
    while let Some(register) = pending.pop() {
        for &definition in facts.definitions[register.index()].iter().filter(|&&pc| facts.is_in_loop(pc, around)) {
            if carried.contains(register.index()) {
                return true;
            }
            pending.extend(facts.reads[definition].iter().filter(|read| seen.insert(**read)));
        }
    }
    false
}

impl Poll {
    pub fn of(facts: &Facts, pc: usize, skipped: &[bool]) -> Option<Self> {
        let may_wait = !skipped[pc] && polls(facts, pc) && !only_streams(facts, pc);
        may_wait.then(|| Self::of_flag(facts, pc, skipped).unwrap_or(Self::Value))
    }

    fn of_flag(facts: &Facts, pc: usize, skipped: &[bool]) -> Option<Self> {
        let (flow, instructions) = (&facts.program.flow, &facts.program.instructions);
        let index = facts.loop_of(pc).filter(|_| instructions[pc].opcode == Opcode::Ld)?;
        let blocks = || flow.loops[index].blocks.iter().map(|&block| &flow.blocks[block]);
        let body = || blocks().flat_map(|block| block.instructions.clone());
        let is_outside = |block: &&usize| !facts.is_in_loop(flow.blocks[**block].instructions.start, index);
        let (exit, next) = blocks()
            .rev()
            .find_map(|block| Some((block.instructions.end - 1, *block.successors.iter().find(is_outside)?)))?;
        // A loop that moves on through memory, or does anything there, is no mere wait.
        let works = body().any(|other| match instructions[other].opcode {
            Opcode::Ld if instructions[other].space == Space::Param => false,
            Opcode::Ld => !sees_other_blocks(&instructions[other]),
            opcode => matches!(opcode, Opcode::St | Opcode::Atom | Opcode::Red | Opcode::Cp | Opcode::Call),
        });
        let carried = &facts.live_in[flow.loops[index].header];
        let counts = body().any(|pc| {
            !skipped[pc]
                && matches!(instructions[pc].opcode, Opcode::Add | Opcode::Sub | Opcode::Mad)
                && facts.writes[pc].iter().any(|written| carried.contains(written.index()))
        });
        let is_used_later = body().flat_map(|pc| &facts.writes[pc]).any(|written| {
            facts.live_in[next].contains(written.index())
                && facts.uses[written.index()].iter().any(|&pc| !skipped[pc] && !facts.is_in_loop(pc, index))
        });
        let is_taken = flow.blocks[next].instructions.start != exit + 1;
        let is_flag = instructions[exit].opcode == Opcode::Bra
            && !works
            && !counts
            && !is_used_later
            && !moves_on(facts, pc, index);
        is_flag.then_some(Self::Flag { exit, is_taken })
    }
}
