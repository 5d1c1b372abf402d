//! How many of a thread's registers its live values take.

use fixedbitset::FixedBitSet;

use crate::ptx::Reg;
use crate::timing::facts::{Facts, Spread};

/// Registers that hold none of the program's values: the stack pointer, and temporaries for addresses.
pub const RESERVED_REGISTERS: u32 = 4;

/// Values that all lanes share can live in uniform registers.
pub fn vector_words(facts: &Facts, register: Reg) -> u32 {
    let is_float = facts.program.registers[register.index()].ty.is_float();
    match facts.spread(register) {
        Spread::Varying => facts.words(register),
        Spread::Uniform if is_float => facts.words(register),
        _ => 0,
    }
}

pub fn words_held(facts: &Facts, live: &FixedBitSet) -> u32 {
    live.ones().map(|register| vector_words(facts, Reg(register as u32))).sum()
}

/// The most registers that are live at once if instructions keep the order of the PTX, including the reserved ones.
pub fn registers_by_liveness(facts: &Facts) -> u32 {
    let mut most = 0;
    for (block, leaving) in facts.program.flow.blocks.iter().zip(&facts.live_out) {
        let mut live = leaving.clone();
        for pc in block.instructions.clone().rev() {
            facts.step_back(pc, &mut live);
            most = most.max(words_held(facts, &live));
        }
    }
    most + 2 * RESERVED_REGISTERS
}
