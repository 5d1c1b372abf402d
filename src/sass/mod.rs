//! SASS, the code that a card runs, for sm_70 to sm_120.
//!
//! A cubin gives a kernel's resources and data, and nvdisasm's listing its instructions. To find addresses and trip
//! counts, each instruction is lifted to a few PTX statements, which the interpreter executes.

mod cubin;
mod instruction;
mod lift;
mod listing;

mod webs;

use std::fmt;
use std::sync::Arc;

pub use cubin::Cubin;
pub use instruction::{Control, Instruction};
pub use lift::Lifted;

use crate::error::Result;
use crate::ptx::{Module, Program, Space};

/// One kernel's machine code.
pub struct Assembly {
    /// The 90 of `sm_90`.
    pub target: u32,
    pub registers: u32,
    /// Static shared memory of a block, without what the system reserves.
    pub shared_bytes: u32,
    pub instructions: Vec<Instruction>,
    /// What the instructions do, as PTX and as a program.
    pub ptx: Arc<str>,
    pub program: Program,
    /// In the order of the program. A device function's instructions come once for each call.
    pub lifted: Vec<Lifted>,
    /// The cubin, if there is no PTX that it was assembled from.
    pub original: Option<Vec<u8>>,
}

impl Assembly {
    /// `listing` is what `nvdisasm -c -hex` prints for the cubin. If `source` is the PTX that it was assembled from,
    /// the program gets that file's line numbers, and otherwise the listing's.
    pub fn read(cubin: &Cubin, listing: &str, name: &str, source: Option<&str>) -> Result<Self> {
        let (resources, code) = (cubin.resources(name)?, listing::parse(listing, name)?);
        // A recording would have to keep the factors, which are a model's weights, so a cubin's are not multiplied.
        let (ptx, lifted) = lift::lift(name, &code, &resources, source.is_some())?;
        let mut program = Module::parse(&ptx)?.program(None)?;
        webs::split(&mut program);
        let params = program.variables.iter_mut().filter(|variable| variable.space == Space::Param);
        params.zip(&resources.params).for_each(|(variable, bytes)| variable.offset = bytes.start);
        (program.max_threads, program.required_block, program.cluster) =
            (resources.max_threads, resources.required_block, resources.cluster);
        program.is_lifted = true;
        let lines = source.map(|source| cubin.source_lines(source)).unwrap_or_default();
        let mut line = 0;
        for each in &lifted {
            let instruction = &code.instructions[each.instruction];
            line = if source.is_some() {
                lines.get(instruction.ptx_line.wrapping_sub(1)).copied().unwrap_or(line)
            } else {
                instruction.line
            };
            program.instructions[each.statements.clone()].iter_mut().for_each(|statement| statement.line = line);
            // A message names an unknown instruction as it is listed.
            if !each.is_known {
                program.instructions[each.main].mnemonic = instruction.mnemonic.clone();
            }
        }
        if let Some(source) = source {
            take_source_positions(&mut program, Module::parse(source)?.program(Some(name))?);
        }
        let shared_bytes = resources.shared_bytes.saturating_sub(lift::reserved_shared_bytes(code.target)) as u32;
        Ok(Self {
            target: code.target,
            registers: resources.registers,
            shared_bytes,
            instructions: code.instructions,
            ptx: ptx.into(),
            program,
            lifted,
            original: source.is_none().then(|| cubin.bytes().to_vec()),
        })
    }
}

fn take_source_positions(program: &mut Program, source: Program) {
    let by_line: rustc_hash::FxHashMap<_, _> =
        source.instructions.iter().map(|each| (each.line, each.source)).collect();
    program.instructions.iter_mut().for_each(|each| each.source = by_line.get(&each.line).copied().flatten());
    program.files = source.files;
}

impl PartialEq for Assembly {
    fn eq(&self, other: &Self) -> bool {
        self.instructions == other.instructions && self.ptx == other.ptx
    }
}

impl fmt::Debug for Assembly {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} for sm_{}", self.program.name(), self.target)
    }
}
