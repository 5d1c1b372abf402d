//! Executes PTX a warp at a time, all 32 lanes at once: for results, and for the traces that timing needs.
//!
//! `decode` turns each instruction into steps over rows of 32 values. A `Machine` binds them to a launch and takes a
//! block's warps in turn; a `Warp` keeps track of its diverged lanes.

mod address;
mod barrier;
mod bind;
mod calls;
mod decode;
mod endless;
mod fault;
mod ieee;
mod lanes;
mod machine;
mod memory;
mod observe;
mod op;
mod presets;
mod registers;
mod spaces;
mod storage;
mod taint;
mod turn;
mod warp;

use xxhash_rust::xxh3::xxh3_64;

pub use address::region_of;
pub use lanes::{Lanes, members, vectorised};
pub use machine::Machine;
pub use memory::Memory;
#[cfg(test)]
pub use observe::StepLimit;
pub use observe::{Access, Observer, Step, Verdict};
pub use registers::Registers;

use crate::error::Result;
use crate::launch::{Kernel, Launch};
use crate::ptx::{Module, Program};

/// A kernel, decoded once for any number of launches.
pub struct Executable {
    program: Program,
    code: op::Code,
    /// Tells modules apart, since the kernels of one module share its global variables.
    module: u64,
}

impl Executable {
    pub fn new(kernel: &Kernel) -> Result<Self> {
        let program = Module::parse(&kernel.ptx)?.program(Some(&kernel.name))?;
        Ok(Self { code: decode::decode(&program), program, module: xxh3_64(kernel.ptx.as_bytes()) })
    }

    pub fn program(&self) -> &Program {
        &self.program
    }

    /// Whether the interpreter cannot execute the instruction at `pc`.
    pub fn unknown(&self, pc: usize) -> bool {
        matches!(self.code.ops[pc].action, op::Action::Unknown(_))
    }

    /// Runs every block, in order, with the launch's buffers at `addresses`.
    pub fn run(&self, launch: &Launch, addresses: &[u64], memory: &mut Memory) -> Result<()> {
        let mut machine = Machine::new(self, launch, addresses, memory)?;
        (0..launch.grid.count()).try_for_each(|block| machine.run_observed(block, &mut ()))
    }
}

#[cfg(test)]
mod tests;
