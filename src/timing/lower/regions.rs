//! Cuts a program into regions: stretches of machine code with no branch.

use std::ops::Range;

use super::recipe::recipe_length;
use super::select::Selector;
use crate::ptx::{Opcode, Operand, Reg};
use crate::timing::facts::{Facts, address_of};

/// If an arm of a branch is at most this long, ptxas guards each of its instructions and does not jump over it.
const LONGEST_GUARDED_ARM: usize = 7;
/// ptxas unrolls a counted loop further if its body is at most this long.
const LONGEST_UNROLLED_BODY: usize = 44;

pub fn cut(selector: &Selector) -> Vec<Range<usize>> {
    let program = selector.facts.program;
    let (blocks, instructions) = (&program.flow.blocks, &program.instructions);
    let (mut regions, mut start, mut index) = (Vec::new(), 0, 0);
    while index < blocks.len() {
        let join = if program.debug { None } else { guarded_arms(selector, index) };
        let last = join.map_or(index, |join| join - 1);
        for pc in blocks[index].instructions.clone().filter(|&pc| instructions[pc].opcode == Opcode::Call) {
            regions.push(std::mem::replace(&mut start, pc + 1)..pc + 1);
        }
        let end = blocks[last].instructions.end;
        let only_from_here = |join: usize| blocks[join].predecessors.iter().all(|from| (index..join).contains(from));
        if !join.is_some_and(only_from_here) && start < end {
            regions.push(std::mem::replace(&mut start, end)..end);
        }
        index = last + 1;
    }
    regions
}

/// If the branch that ends this block only selects among short arms that follow it, returns the block where they join.
fn guarded_arms(selector: &Selector, head: usize) -> Option<usize> {
    let program = selector.facts.program;
    let blocks = &program.flow.blocks;
    let branch = &program.instructions[blocks[head].instructions.end - 1];
    let mut join = *blocks[head].successors.iter().max()?;
    if branch.opcode != Opcode::Bra
        || branch.guard.is_none()
        || blocks[head].successors.iter().any(|&next| next <= head)
    {
        return None;
    }
    let (mut index, mut total, mut longest_total) = (head + 1, 0, 2 * LONGEST_GUARDED_ARM);
    while index < join {
        let arm = &blocks[index];
        let stays = arm.successors.iter().all(|&next| next > index) && !arm.successors.is_empty();
        if !stays || arm.predecessors.iter().any(|from| !(head..index).contains(from)) {
            return None;
        }
        let size = guardable_size(selector, arm.instructions.clone()).filter(|size| *size <= LONGEST_GUARDED_ARM)?;
        total += size;
        if arm.successors.len() > 1 {
            // A branch within an arm makes all of it one arm of the outer branch.
            longest_total = LONGEST_GUARDED_ARM;
        }
        join = arm.successors.iter().copied().fold(join, usize::max);
        index += 1;
    }
    let only_exits = |pc: usize| matches!(program.instructions[pc].opcode, Opcode::Ret | Opcode::Exit);
    (total <= longest_total && join > head + 1 && !only_exits(blocks[join].instructions.start)).then_some(join)
}

/// The number of machine instructions in a stretch, without its branches. `None` if one of them cannot be guarded.
fn guardable_size(selector: &Selector, stretch: Range<usize>) -> Option<usize> {
    let sizes = stretch.map(|pc| match selector.facts.program.instructions[pc].opcode {
        Opcode::Bra => Some(0),
        Opcode::Bar | Opcode::Call | Opcode::Brx | Opcode::Ret | Opcode::Exit | Opcode::Trap | Opcode::Shfl => None,
        _ => selector.recipe(pc).filter(|recipe| !recipe.contains("BRA")).map(recipe_length),
    });
    sizes.sum()
}

/// If ptxas unrolls this region as a loop, the instructions that it needs in only one of the copies.
pub fn loop_overhead(selector: &Selector, region: &Range<usize>) -> Option<Vec<usize>> {
    let facts = selector.facts;
    let instructions = &facts.program.instructions;
    let back = region.end - 1;
    let rolled = facts.program.debug || instructions[region.clone()].iter().any(|each| each.no_unroll);
    if rolled || instructions[back].opcode != Opcode::Bra || !instructions[back].targets().eq([region.start]) {
        return None;
    }
    let index = facts.loop_of(back)?;
    let test = facts.definition(instructions[back].guard?.register).filter(|pc| region.contains(pc))?;
    let steps: Vec<(usize, Reg)> = region.clone().filter_map(|pc| Some((pc, constant_step(facts, pc)?))).collect();
    let is_counter = |register: &Reg| steps.iter().any(|(_, counter)| counter == register);
    let is_counted = instructions[test].opcode == Opcode::Setp
        && facts.reads[test].iter().any(is_counter)
        && facts.reads[test].iter().all(|read| is_counter(read) || !facts.changes_in_loop(*read, index));
    if !is_counted || guardable_size(selector, region.clone())? > LONGEST_UNROLLED_BODY {
        return None;
    }
    // A counter that only feeds addresses becomes a different offset in each copy.
    let only_counts = |&&(step, counter): &&(usize, Reg)| {
        let users = facts.uses[counter.index()].iter().filter(|user| region.contains(user));
        users.copied().all(|user| user == step || user == test || feeds_only_addresses(facts, user, counter, 3))
    };
    Some(steps.iter().filter(only_counts).map(|(pc, _)| *pc).chain([test, back]).collect())
}

/// The register that the instruction advances by a literal.
fn constant_step(facts: &Facts, pc: usize) -> Option<Reg> {
    let instruction = &facts.program.instructions[pc];
    match (instruction.opcode, &instruction.outputs[..], &instruction.inputs[..]) {
        (Opcode::Add | Opcode::Sub, [Operand::Register(result)], [Operand::Register(from), Operand::Integer(_)]) => {
            (result == from && instruction.guard.is_none()).then_some(*result)
        }
        _ => None,
    }
}

fn feeds_only_addresses(facts: &Facts, pc: usize, register: Reg, depth: u32) -> bool {
    let instruction = &facts.program.instructions[pc];
    if let Some((base, _)) = address_of(instruction) {
        return *base == Operand::Register(register);
    }
    let passes_on = |result: &Reg| {
        facts.uses[result.index()].iter().all(|&user| feeds_only_addresses(facts, user, *result, depth - 1))
    };
    depth > 0
        && matches!(instruction.opcode, Opcode::Add | Opcode::Mul | Opcode::Shl | Opcode::Cvt)
        && facts.writes[pc].iter().all(passes_on)
}
