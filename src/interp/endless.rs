//! Proves that a block will never end, so that no kernel is refused for merely being long.
//!
//! Either a thread can no longer reach an exit, or all values that control the block's branches repeat. Other values,
//! such as a count of trips, may keep changing.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use super::address::region_of;
use super::lanes::members;
use super::observe::{Observer, Step, Verdict};
use super::registers::Registers;
use crate::error::Result;
use crate::ptx::{Instruction, Opcode, Operand, Program, Reg, Space};

/// A period must be seen this many times before it is accepted.
const REPEATS: usize = 4;

/// Whether a thread at `start` can get to no instruction that ends it or returns from its function.
pub fn has_no_exit(program: &Program, start: usize) -> bool {
    let called = &program.instructions[program.functions[0].instructions.end..];
    let calls_may_exit = called.iter().any(|instruction| instruction.opcode == Opcode::Exit);
    let (mut seen, mut next) = (BTreeSet::new(), vec![start]);
    while let Some(pc) = next.pop() {
        let instruction = &program.instructions[pc];
        match instruction.opcode {
            _ if !seen.insert(pc) => continue,
            Opcode::Ret | Opcode::Exit | Opcode::Trap => return false,
            Opcode::Call if calls_may_exit => return false,
            _ => next.extend(instruction.targets()),
        }
        next.extend((!instruction.jumps() || instruction.guard.is_some()).then_some(pc + 1));
    }
    true
}

/// Whether the block repeats within `longest_period` rounds. `round` runs each warp once, and says if any is left.
pub fn repeats(
    program: &Program,
    longest_period: usize,
    mut round: impl FnMut(&mut RepetitionLog) -> Result<bool>,
) -> Result<bool> {
    let mut log = RepetitionLog {
        program,
        executed: BTreeMap::new(),
        steering: None,
        hash: DefaultHasher::new(),
        has_strayed: false,
    };
    for _ in 0..longest_period {
        if !round(&mut log)? {
            return Ok(false);
        }
    }
    log.steering = steering(program, &log.executed);
    let mut hashes = Vec::new();
    while hashes.len() < REPEATS * longest_period {
        let is_new = hashes.len() == longest_period + 1 && !hashes[1..].contains(&hashes[0]);
        if is_new || log.steering.is_none() || !round(&mut log)? || log.has_strayed {
            return Ok(false);
        }
        hashes.push(std::mem::take(&mut log.hash).finish());
    }
    Ok((1..=longest_period).any(|period| hashes.iter().zip(&hashes[period..]).all(|(before, now)| before == now)))
}

/// A state space, and in global memory one buffer.
type Place = (u8, u64);

/// By instruction: the places that it touched, and whether it wrote there.
type Executed = BTreeMap<usize, BTreeSet<(Place, bool)>>;

/// First it records which instructions the block executes. Then it hashes the results of those that control branches.
pub struct RepetitionLog<'a> {
    program: &'a Program,
    executed: Executed,
    steering: Option<BTreeMap<usize, Option<UnsatisfiableTest>>>,
    hash: DefaultHasher,
    /// Whether the block has since executed an instruction or touched a place that the first phase did not see.
    has_strayed: bool,
}

/// An equality test that a counter never satisfies, since its steps keep the low bits in which the two sides differ.
#[derive(Clone, Copy)]
struct UnsatisfiableTest {
    counter: Reg,
    /// Which of the test's inputs it is compared with.
    other: usize,
    low_bits: u64,
}

impl Observer for RepetitionLog<'_> {
    fn step(&mut self, step: &Step, registers: &mut Registers) -> Verdict {
        let touched = self.executed.entry(step.pc).or_insert_with(|| {
            self.has_strayed |= self.steering.is_some();
            BTreeSet::new()
        });
        for access in step.accesses {
            let space = if access.space == Space::Argument { Space::Local } else { access.space };
            let buffer = if space == Space::Global { region_of(access.addresses[0]) } else { 0 };
            self.has_strayed |= touched.insert(((space as u8, buffer), access.write)) && self.steering.is_some();
        }
        if let Some(miss) = self.steering.as_ref().and_then(|steering| steering.get(&step.pc)) {
            let instruction = &self.program.instructions[step.pc];
            (step.warp, step.pc, step.active, step.executed).hash(&mut self.hash);
            instruction.writes().for_each(|register| registers.get(register).hash(&mut self.hash));
            self.has_strayed |= miss.is_some_and(|miss| !miss.holds(instruction, step, registers));
        }
        Verdict::Continue
    }
}

/// The instructions whose results reach a jump, a call or a barrier. `None` if one of them has hidden state.
fn steering(program: &Program, executed: &Executed) -> Option<BTreeMap<usize, Option<UnsatisfiableTest>>> {
    use Opcode::*;
    let all = || executed.iter().map(|(pc, touched)| (*pc, &program.instructions[*pc], touched));
    let roots = all().filter(|(_, each, _)| each.jumps() || matches!(each.opcode, Call | Bar | Mbarrier));
    let (mut next, mut steering) = (Vec::from_iter(roots.map(|(pc, ..)| pc)), BTreeMap::new());
    while let Some(pc) = next.pop() {
        let instruction = &program.instructions[pc];
        let miss = UnsatisfiableTest::of(instruction, all().map(|(_, each, _)| each));
        if steering.insert(pc, miss).is_some() {
            continue;
        }
        let returned = program.functions.iter().flat_map(|function| &function.results).flat_map(Operand::registers);
        let mut needed = Vec::from_iter(instruction.reads().chain(returned.filter(|_| instruction.opcode == Call)));
        needed.retain(|register| miss.is_none_or(|miss| miss.counter != *register));
        match instruction.opcode {
            Red | Mbarrier | Wgmma => return None,
            Atom if instruction.writes().next().is_none() => return None,
            _ => {}
        }
        let feeds = |(_, each, touched): &(usize, &Instruction, &BTreeSet<(Place, bool)>)| {
            each.writes().any(|register| needed.contains(&register))
                || executed[&pc].iter().any(|(place, _)| touched.contains(&(*place, true)))
        };
        next.extend(all().filter(feeds).map(|(pc, ..)| pc).filter(|pc| !steering.contains_key(pc)));
    }
    Some(steering)
}

impl UnsatisfiableTest {
    /// If `test` compares a register that the `executed` instructions change only by even steps.
    fn of<'a>(test: &Instruction, executed: impl Iterator<Item = &'a Instruction> + Clone) -> Option<Self> {
        let is_equality = test.opcode == Opcode::Setp && (test.has("eq") || test.has("ne")) && !test.ty().is_float();
        (0..2).filter(|_| is_equality).find_map(|side| {
            let counter = test.inputs.get(side)?;
            let Operand::Register(register) = *counter else { return None };
            let step = |writer: &Instruction| match (writer.opcode, &writer.inputs[..]) {
                (Opcode::Add | Opcode::Sub, [own, Operand::Integer(step)]) if own == counter && !writer.has("sat") => {
                    Some(step.trailing_zeros().min(test.ty().bits() - 1))
                }
                _ => None,
            };
            let writers = executed.clone().filter(|each| each.writes().any(|written| written == register));
            let zeros = writers.map(step).min().flatten().filter(|zeros| *zeros > 0)?;
            Some(Self { counter: register, other: 1 - side, low_bits: (1 << zeros) - 1 })
        })
    }

    fn holds(self, test: &Instruction, step: &Step, registers: &Registers) -> bool {
        let other = match test.inputs[self.other] {
            Operand::Register(register) => registers.get(register),
            Operand::Integer(value) => [value as u64; _],
            _ => return false,
        };
        let counter = registers.get(self.counter);
        members(step.executed).all(|lane| (counter[lane] ^ other[lane]) & self.low_bits != 0)
    }
}
