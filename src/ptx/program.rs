//! One kernel with all that it can reach, ready to be executed or priced.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::Range;

use super::flow::Flow;
use super::{Instruction, Opcode, Operand, Space, Type, plain_name};
use crate::error::Error;

#[derive(Debug, Clone, Default)]
pub struct Program {
    /// The kernel's instructions, then each device function's. Every function ends in a jump.
    pub instructions: Vec<Instruction>,
    /// The kernel comes first.
    pub functions: Vec<Function>,
    pub registers: Vec<Register>,
    pub variables: Vec<Variable>,
    pub flow: Flow,
    /// Static shared memory of a block. Dynamic shared memory starts here.
    pub shared_bytes: u32,
    /// The 90 of `sm_90a`.
    pub target: u32,
    /// Whether it was built for debugging, so that ptxas optimises nothing.
    pub debug: bool,
    /// From `.maxntid`.
    pub max_threads: Option<u64>,
    /// From `.reqntid`.
    pub required_block: Option<[u32; 3]>,
    /// From `.maxnreg`.
    pub max_registers: Option<u32>,
    /// From `.minnctapersm`.
    pub min_blocks: Option<u32>,
    /// The blocks of a cluster, from `.reqnctapercluster` or from the launch.
    pub cluster: Option<[u32; 3]>,
    /// Whether the launch lets all blocks meet at a barrier.
    pub is_cooperative: bool,
    /// Whether it was lifted from machine code. Pointers are then held as two words, and a shared address has the
    /// block's own rank in it.
    pub is_lifted: bool,
    pub files: BTreeMap<u32, String>,
}

#[derive(Debug, Clone, Default)]
pub struct Function {
    pub name: String,
    /// Empty if the module only declares it, as it does `vprintf`.
    pub instructions: Range<usize>,
    pub registers: Range<usize>,
    /// Variables, or registers in the old calling convention.
    pub params: Vec<Operand>,
    pub results: Vec<Operand>,
    /// A thread's local variables and call arguments.
    pub frame_bytes: u64,
}

#[derive(Debug, Clone)]
pub struct Register {
    pub ty: Type,
}

#[derive(Debug, Clone)]
pub struct Variable {
    pub name: String,
    pub space: Space,
    pub ty: Type,
    /// 0 for dynamic shared memory.
    pub bytes: u64,
    pub align: u64,
    /// In its space; in its function's frame for a local or an argument; 0 for a global, which lies apart.
    pub offset: u64,
    /// The bytes that are not zero at the start.
    pub initial: Vec<Initial>,
}

/// One element of an initialiser.
#[derive(Debug, Clone)]
pub struct Initial {
    pub offset: u64,
    /// A literal, or the address of a variable or a function.
    pub value: Operand,
    pub generic: bool,
    /// How many low bits of the value to drop.
    pub shift: u32,
}

impl Variable {
    /// Its type, as a parameter.
    pub fn description(&self) -> String {
        if self.bytes == u64::from(self.ty.bytes()) {
            self.ty.to_string()
        } else {
            format!("a struct of {} bytes", self.bytes)
        }
    }
}

impl Program {
    pub fn name(&self) -> &str {
        &self.functions[0].name
    }

    pub fn cluster_size(&self) -> u64 {
        self.cluster.into_iter().flatten().fold(1, |size, side| u64::from(side).saturating_mul(size))
    }

    /// The kernel's parameters.
    pub fn params(&self) -> impl Iterator<Item = &Variable> {
        self.functions[0].params.iter().filter_map(|param| match param {
            Operand::Variable { index, .. } => Some(&self.variables[*index]),
            _ => None,
        })
    }

    /// Whether the kernel visibly uses this parameter as an address. PTX has no pointer type.
    pub fn is_pointer(&self, param: &Variable) -> bool {
        let is_param = |operand: &Operand| match operand {
            Operand::Address { base, .. } => {
                matches!(**base, Operand::Variable { index, .. } if self.variables[index].name == param.name)
            }
            _ => false,
        };
        let with = |opcode| self.instructions.iter().filter(move |each| each.opcode == opcode);
        let mut loads = with(Opcode::Ld).filter(|load| load.inputs.iter().any(is_param));
        param.bytes == 8 && loads.any(|load| with(Opcode::Cvta).any(|conversion| conversion.inputs == load.outputs))
    }

    /// Such as `saxpy(u32, f32, u64, u64)`.
    pub fn signature(&self) -> String {
        format!(
            "{}({})",
            plain_name(self.name()),
            self.params().map(Variable::description).collect::<Vec<_>>().join(", ")
        )
    }

    /// A complaint about arguments, followed by what the kernel takes.
    pub fn with_signature(&self, complaint: impl Display) -> Error {
        Error::input(format!("{complaint}\nthe kernel is {}", self.signature()))
    }

    /// The bytes that the variables of a space other than `Global` take together.
    pub fn bytes_in(&self, space: Space) -> u64 {
        let ends = self.variables.iter().filter(|variable| variable.space == space).map(|v| v.offset + v.bytes);
        ends.max().unwrap_or(0)
    }

    /// Where an instruction stands, for a message.
    pub fn place(&self, pc: usize) -> String {
        let instruction = &self.instructions[pc];
        match instruction.source.and_then(|source| Some((self.files.get(&source.file)?, source.line))) {
            Some((file, line)) => format!("line {} ({file}:{line})", instruction.line),
            None => format!("line {}", instruction.line),
        }
    }
}
