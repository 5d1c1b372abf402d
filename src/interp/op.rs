//! An instruction in the form that executes.

use std::sync::Arc;

use super::fault::Fault;
use super::lanes::Mask;
use super::presets::Preset;
use super::registers::{Layout, Registers, Slot};
use super::spaces::Spaces;

pub struct Code {
    /// One for each of the program's instructions.
    pub ops: Vec<Op>,
    pub layout: Layout,
    /// The slot of each of the program's registers.
    pub slots: Arc<[Slot]>,
    pub presets: Vec<(Preset, Slot)>,
}

/// Arithmetic is `before` alone. Anything else has `before` prepare its operands and `after` deliver its results.
#[derive(Default)]
pub struct Op {
    /// The predicate, and all ones if it is negated.
    pub guard: Option<(Slot, Mask)>,
    /// Holds the lanes that must come together first.
    pub gathers: Option<Slot>,
    pub before: Vec<Computation>,
    pub action: Action,
    pub after: Vec<Computation>,
    /// Whether a loop around it may be waiting for another thread.
    pub polls: bool,
    pub ends_block: bool,
    /// Of a warp's diverged paths, the one at the lowest rank runs first. Ranks are even.
    pub rank: u32,
    /// The rank of the `Target` that is the next instruction, since falling through can close a loop too.
    pub next_rank: u32,
}

/// Writes one row of values to `out`.
pub struct Computation {
    pub run: Box<Compute>,
    pub out: Slot,
}

type Compute = dyn Fn(&mut Registers, Slot, Mask) + Send + Sync;

pub type Effect = Box<dyn Fn(&mut Registers, &mut Spaces, Mask) -> Result<(), Fault> + Send + Sync>;

#[derive(Default)]
pub enum Action {
    #[default]
    None,
    /// Lanes read what others have offered.
    Exchange,
    Memory(Effect),
    /// Sets the predicate in `ready`, and is tried again until that holds.
    Await {
        attempt: Effect,
        ready: Slot,
    },
    Branch(Target),
    Switch {
        index: Slot,
        targets: Vec<Target>,
    },
    Call(Box<Call>),
    Return,
    Exit,
    Barrier(Box<Arrival>),
    /// Why the instruction has no semantics.
    Unknown(String),
}

#[derive(Clone, Copy)]
pub struct Target {
    pub pc: usize,
    /// For a back edge, just past the loop's last instruction, so that lanes start a trip together.
    pub rank: u32,
}

pub struct Call {
    /// Holds the function's address.
    pub callee: Slot,
    pub arguments: Vec<Passed>,
    pub results: Vec<Passed>,
}

/// Where an argument or a result lies, for the caller or the callee.
#[derive(Clone, Copy)]
pub enum Passed {
    Slot(Slot),
    Frame { offset: u64, bytes: u64 },
}

pub struct Arrival {
    pub barrier: Slot,
    pub threads: Option<Slot>,
    pub waits: bool,
    /// The predicate that `bar.red` counts. `after` finds how many threads it held for, and for how many it did not.
    pub votes: Option<Votes>,
}

#[derive(Clone, Copy)]
pub struct Votes {
    pub predicate: Slot,
    pub ayes: Slot,
    pub noes: Slot,
}

#[inline(always)]
pub fn compute(computations: &[Computation], registers: &mut Registers, lanes: Mask) {
    for computation in computations {
        (computation.run)(registers, computation.out, lanes);
    }
}

impl Op {
    /// Those of `active` whose guard holds.
    #[inline(always)]
    pub fn executed_by(&self, active: Mask, registers: &Registers) -> Mask {
        match self.guard {
            Some((predicate, flip)) => active & (registers.mask(predicate) ^ flip),
            None => active,
        }
    }
}
