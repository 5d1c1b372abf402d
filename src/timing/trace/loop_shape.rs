//! Static analysis of a loop: what ends it, and which values it carries from trip to trip.

use crate::ptx::{Instruction, Opcode, Operand, Reg};
use crate::timing::facts::{Facts, address_of};

pub struct LoopShape {
    /// The comparisons that decide when it ends.
    pub tests: Vec<usize>,
    pub tests_are_linear: Vec<bool>,
    /// Whether something else can end it too.
    pub has_other_exits: bool,
    /// The registers that carry a computed value from trip to trip, and that may advance by a constant.
    pub counters: Vec<Reg>,
    /// Pairs of them, by their indices, that are the lower and the upper word of one counter.
    pub halves: Vec<[usize; 2]>,
    /// Whether it also carries values that cannot be fast-forwarded.
    pub carries_more: bool,
    /// Whether the trips of an inner loop depend on its counters.
    pub may_be_triangular: bool,
}

impl LoopShape {
    pub fn of(facts: &Facts, index: usize, skipped: &[bool]) -> Self {
        use Opcode::*;
        let (flow, instructions) = (&facts.program.flow, &facts.program.instructions);
        let this = &flow.loops[index];
        let within = |register: Reg| {
            facts.definitions[register.index()].iter().copied().filter(move |&pc| facts.is_in_loop(pc, index))
        };
        let leaves = |block: &&usize| {
            let block = &flow.blocks[**block];
            matches!(instructions[block.instructions.end - 1].opcode, Ret | Exit)
                || block.successors.iter().any(|next| this.blocks.binary_search(next).is_err())
        };
        let mut pending: Vec<usize> =
            this.blocks.iter().filter(leaves).map(|&block| flow.blocks[block].instructions.end - 1).collect();
        let (mut seen, mut tests, mut has_other_exits) = (pending.clone(), Vec::new(), false);
        while let Some(pc) = pending.pop() {
            let instruction = &instructions[pc];
            match instruction.opcode {
                Setp if !instruction.ty().is_float() && is_same_all_trip(facts, index, pc) => tests.push(pc),
                Bra | Ret | Exit | And | Or | Xor | Not | Mov => {}
                _ => has_other_exits = true,
            }
            let predicates = facts.reads[pc].iter().filter(|read| facts.words(**read) == 0);
            for earlier in predicates.flat_map(|predicate| within(*predicate)) {
                if !seen.contains(&earlier) {
                    seen.push(earlier);
                    pending.push(earlier);
                }
            }
        }
        // Registers are fast-forwarded just after the header's first instruction, so what that wrote is carried too.
        let first = flow.blocks[this.header].instructions.start;
        let carried =
            facts.live_in[this.header].ones().map(|register| Reg(register as u32)).chain(facts.writes[first].clone());
        let mut carried: Vec<Reg> = carried.filter(|&register| within(register).any(|pc| !skipped[pc])).collect();
        carried.sort_unstable();
        carried.dedup();
        let motion = facts.settle(Motion::Fixed, Motion::max, |facts, pc, known| Motion::of(facts, index, pc, known));
        let counters: Vec<Reg> =
            carried.iter().copied().filter(|each| motion[each.index()] <= Motion::Linear).collect();
        let compares_counters = |&test: &usize| {
            facts.reads[test].iter().all(|read| facts.words(*read) == 0 || motion[read.index()] <= Motion::Linear)
        };
        let tests_are_linear = tests.iter().map(compares_counters).collect();
        let mut body = this.blocks.iter().flat_map(|&block| flow.blocks[block].instructions.clone());
        let carries_in_memory =
            body.any(|pc| !skipped[pc] && matches!(instructions[pc].opcode, St | Atom | Red | Cp | Call));
        let follows_counters = |read: &Reg| matches!(motion[read.index()], Motion::Linear | Motion::Derived);
        let closes_inner_loop = |&&block: &&usize| {
            let inner = flow.blocks[block].inside.filter(|inner| *inner != index);
            inner.is_some_and(|inner| flow.blocks[block].successors.contains(&flow.loops[inner].header))
        };
        let mut inner_branches =
            this.blocks.iter().filter(closes_inner_loop).map(|&block| flow.blocks[block].instructions.end - 1);
        let may_be_triangular = inner_branches.any(|pc| facts.reads[pc].iter().any(follows_counters));
        let halves_of = |pc: usize| {
            let [Operand::Vector(words)] = &instructions[pc].inputs[..] else { return None };
            let place = |word: &Operand| counters.iter().position(|counter| *word == Operand::Register(*counter));
            Some([place(words.first()?)?, place(words.get(1)?)?])
                .filter(|_| instructions[pc].opcode == Mov && facts.program.is_lifted)
        };
        let mut halves: Vec<_> = this
            .blocks
            .iter()
            .flat_map(|&block| flow.blocks[block].instructions.clone())
            .filter_map(halves_of)
            .collect();
        halves.sort_unstable();
        halves.dedup();
        Self {
            halves,
            tests,
            tests_are_linear,
            may_be_triangular,
            has_other_exits,
            carries_more: carries_in_memory || counters.len() < carried.len(),
            counters,
        }
    }
}

/// Whether an instruction's result stays the same within one trip of this loop, however often an inner loop repeats it.
fn is_same_all_trip(facts: &Facts, index: usize, pc: usize) -> bool {
    let around = std::iter::successors(facts.loop_of(pc), |&inner| facts.program.flow.loops[inner].parent);
    let outermost_inner = around.take_while(|&inner| inner != index).last();
    outermost_inner.is_none_or(|inner| facts.reads[pc].iter().all(|read| !facts.changes_in_loop(*read, inner)))
}

/// How a register changes from trip to trip.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Motion {
    Fixed,
    /// By sums and products alone. Whether the step is constant shows when the loop runs.
    Linear,
    /// Some other function of the counters.
    Derived,
    Other,
}

impl Motion {
    fn of(facts: &Facts, index: usize, pc: usize, known: &[Self]) -> Self {
        use Opcode::*;
        if !facts.is_in_loop(pc, index) {
            return Self::Fixed;
        }
        let Instruction { opcode, types, guard, .. } = &facts.program.instructions[pc];
        let carried = &facts.live_in[facts.program.flow.loops[index].header];
        let is_carried = facts.writes[pc].iter().any(|written| carried.contains(written.index()));
        let inputs = facts.reads[pc].iter().map(|read| known[read.index()]).max().unwrap_or(Self::Fixed);
        let is_linear = matches!(opcode, Add | Sub | Mov | Mad | Mul | Shl | Cvt | Cvta)
            && !types.iter().any(|ty| ty.is_float())
            && guard.is_none();
        // A counter that is reset now and then, such as the index of a ring buffer, only looks linear for a while.
        let is_reset = is_carried && facts.reads[pc].iter().all(|read| !facts.changes_in_loop(*read, index));
        match inputs {
            _ if is_reset || matches!(opcode, Atom | Call) => Self::Other,
            Self::Fixed if !is_carried => Self::Fixed,
            _ if is_linear => inputs.max(Self::Linear),
            _ if is_carried || address_of(&facts.program.instructions[pc]).is_some() => Self::Other,
            _ => inputs.max(Self::Derived),
        }
    }
}
