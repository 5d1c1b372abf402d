//! Finds out whether a branch or an address depends on a buffer whose contents were not specified.

use rustc_hash::FxHashMap;

use super::address::{FIRST_BUFFER, region_of};
use super::lanes::{Mask, members};
use super::observe::{Access, Observer, Step, Verdict};
use super::{Memory, Registers};
use crate::ptx::{Instruction, Opcode, Operand, Program, Reg, Space};

/// A set of unspecified buffers. Any beyond the 32nd share its bit.
type Origins = u32;

/// The instructions that are tracked in a block. A loop shows its dependencies in its first trips.
const TRACKED_INSTRUCTIONS: u32 = 20_000;

/// Follows values from those buffers through a block's registers and memory.
pub struct TaintTracker<'a> {
    program: &'a Program,
    /// The bit of each unspecified buffer, by region.
    buffers: FxHashMap<u64, Origins>,
    /// By warp and register.
    registers: Vec<Vec<Origins>>,
    /// By space and word.
    stored: FxHashMap<(Space, u64), Origins>,
    /// By warp: what its last call was given, or its callee gave back.
    passed: Vec<Origins>,
    uses: Vec<Option<Uses>>,
    relied_on: Origins,
    instructions_left: u32,
}

/// An instruction's registers, by what it does with them.
#[derive(Clone)]
struct Uses {
    steering: Vec<Reg>,
    data: Vec<Reg>,
    results: Vec<Reg>,
}

impl Uses {
    fn of(instruction: &Instruction) -> Self {
        let steers = |operand: &&Operand| {
            matches!(operand, Operand::Address { .. }) || matches!(instruction.opcode, Opcode::Brx | Opcode::Call)
        };
        let steering = instruction.inputs.iter().filter(steers).flat_map(Operand::registers);
        let guard = instruction.guard.map(|guard| guard.register);
        Self {
            steering: steering.chain(guard).collect(),
            data: instruction.reads().collect(),
            results: instruction.writes().collect(),
        }
    }
}

impl<'a> TaintTracker<'a> {
    /// `None` if there is nothing left to find.
    pub fn new(program: &'a Program, memory: &Memory, warps: usize) -> Option<Self> {
        let open = memory.unspecified.iter().enumerate().filter(|(_, (_, relied))| !relied);
        let buffers: FxHashMap<_, _> =
            open.map(|(place, (index, _))| (FIRST_BUFFER + *index as u64, bit(place))).collect();
        (!buffers.is_empty()).then(|| Self {
            program,
            buffers,
            registers: vec![vec![0; program.registers.len()]; warps],
            stored: FxHashMap::default(),
            passed: vec![0; warps],
            uses: vec![None; program.instructions.len()],
            relied_on: 0,
            instructions_left: TRACKED_INSTRUCTIONS,
        })
    }

    pub fn report_to(&self, memory: &mut Memory) {
        for (place, (_, relied)) in memory.unspecified.iter_mut().enumerate() {
            *relied |= self.relied_on & bit(place) != 0;
        }
    }

    fn follow(&mut self, step: &Step) {
        let instruction = &self.program.instructions[step.pc];
        let uses = self.uses[step.pc].get_or_insert_with(|| Uses::of(instruction));
        let (registers, passed) = (&mut self.registers[step.warp], &mut self.passed[step.warp]);
        let union = |list: &[Reg]| list.iter().fold(0, |all, register| all | registers[register.index()]);
        self.relied_on |= union(&uses.steering);
        let mut origins = union(&uses.data);
        for access in step.accesses {
            let loads = !access.write || instruction.opcode == Opcode::Atom;
            if access.space == Space::Argument {
                // A call's arguments are all stored, and then all loaded.
                if access.write {
                    *passed |= origins
                } else {
                    origins |= *passed
                }
                continue;
            }
            let untouched = self.buffers.get(&region_of(access.addresses[0])).copied().unwrap_or(0);
            for word in words(access) {
                let held = self.stored.get(&word).copied().unwrap_or(untouched);
                origins |= if loads { held } else { 0 };
                if access.write && held != origins {
                    self.stored.insert(word, origins);
                }
            }
        }
        if step.accesses.is_empty()
            && !matches!(instruction.opcode, Opcode::Call | Opcode::Ret)
            && !uses.results.is_empty()
        {
            *passed = 0;
        }
        for result in &uses.results {
            let others = if step.executed == Mask::MAX { 0 } else { registers[result.index()] };
            registers[result.index()] = origins | others;
        }
    }
}

fn bit(place: usize) -> Origins {
    1 << place.min(31)
}

fn words(access: &Access) -> impl Iterator<Item = (Space, u64)> {
    let of_lane =
        move |lane: usize| (0..access.bytes.div_ceil(4)).map(move |word| access.addresses[lane] / 4 + u64::from(word));
    members(access.lanes).flat_map(of_lane).map(|word| (access.space, word))
}

impl Observer for TaintTracker<'_> {
    #[inline(always)]
    fn step(&mut self, step: &Step, _: &mut Registers) -> Verdict {
        if self.instructions_left > 0 {
            self.instructions_left -= 1;
            self.follow(step);
        }
        Verdict::Continue
    }
}
