//! Lifts machine code to PTX that computes the same.
//!
//! Only what can reach a branch or an address needs to be computed. So a few rare forms become `opaque` statements,
//! which matter only if their result is needed.

mod banks;
mod control;
mod copies;
mod float;
mod halves;
mod integer;
mod matrices;
mod memory;
mod operands;
mod writer;

use std::collections::BTreeSet;
use std::fmt::Write;
use std::ops::Range;

pub use banks::reserved_shared_bytes;
use writer::Writer;

use super::cubin::Resources;
use super::instruction::{Instruction, Operand};
use super::listing::Code;
use crate::error::{Error, Result};

/// Device functions are copied for each call, up to this many instructions in all.
const MOST_INSTRUCTIONS: usize = 200_000;

/// The statements that one instruction became.
#[derive(Debug, Clone)]
pub struct Lifted {
    pub instruction: usize,
    pub statements: Range<usize>,
    /// The one that accesses memory, synchronises or multiplies matrices, or else the last.
    pub main: usize,
    pub is_known: bool,
}

/// One copy of a function.
struct Instance {
    entry: usize,
    /// The instance that calls it, and the instruction that it returns to.
    caller: Option<(usize, usize)>,
}

/// Without `computes_products`, products of matrices are opaque too.
pub fn lift(name: &str, code: &Code, resources: &Resources, computes_products: bool) -> Result<(String, Vec<Lifted>)> {
    let mut writer = Writer::new(code, resources);
    writer.computes_products = computes_products;
    let header = banks::declare(name, &mut writer);
    let (mut instances, mut lifted, mut next) = (vec![Instance { entry: 0, caller: None }], Vec::new(), 0);
    while let Some(&Instance { entry, caller }) = instances.get(next) {
        let (reached, labelled) = reachable(code, entry);
        if lifted.len() + reached.len() > MOST_INSTRUCTIONS {
            return Err(Error::input("the machine code is recursive, or too long once its calls are expanded"));
        }
        for index in reached {
            let (instruction, start) = (&code.instructions[index], writer.statements);
            if labelled.contains(&index) {
                writer.label(next, index);
            }
            let destination = match (instruction.opcode(), callee(code, instruction)) {
                (_, Some(entry)) => {
                    instances.push(Instance { entry, caller: Some((next, index + 1)) });
                    Some((instances.len() - 1, entry))
                }
                ("RET", _) => caller,
                _ => targets(code, instruction).next().map(|target| (next, target)),
            };
            let is_known = writer.instruction(index, next, |writer| {
                control::flow(writer, destination).unwrap_or_else(|| semantics(writer))
            });
            lifted.push(Lifted {
                instruction: index,
                statements: start..writer.statements,
                main: writer.main,
                is_known,
            });
        }
        next += 1;
    }
    let mut ptx = header + &writer.text;
    _ = writeln!(ptx, "exit;\n}}");
    Ok((ptx, lifted))
}

/// `None` if the instruction or its form is unknown.
fn semantics(writer: &mut Writer) -> Option<()> {
    let opcode = writer.current.opcode();
    let families =
        [integer::lift, float::lift, halves::lift, matrices::lift, memory::lift, copies::lift, control::lift];
    // The uniform datapath has the same instructions, with a `U` in front.
    let names = [Some(opcode), opcode.strip_prefix('U')];
    names
        .into_iter()
        .flatten()
        .find_map(|name| families.iter().find_map(|family| family(writer, name.trim_end_matches("32I"))))?
}

/// The instructions that can run from `entry` on, and those of them that something jumps to.
fn reachable(code: &Code, entry: usize) -> (BTreeSet<usize>, BTreeSet<usize>) {
    let (mut reached, mut labelled, mut pending) = (BTreeSet::new(), BTreeSet::from([entry]), vec![entry]);
    while let Some(index) = pending.pop() {
        let Some(instruction) = code.instructions.get(index).filter(|_| reached.insert(index)) else { continue };
        let is_call = callee(code, instruction).is_some();
        let jumps: Vec<usize> = if is_call { vec![index + 1] } else { targets(code, instruction).collect() };
        let is_conditional = instruction.guard.is_some() || instruction.operands.iter().any(Operand::is_predicate);
        let ends = !jumps.is_empty() || matches!(instruction.opcode(), "EXIT" | "RET");
        pending.extend((is_conditional || !ends).then_some(index + 1));
        labelled.extend(&jumps);
        pending.extend(jumps);
    }
    (reached, labelled)
}

fn callee(code: &Code, instruction: &Instruction) -> Option<usize> {
    let name = instruction
        .operands
        .last()?
        .name()
        .filter(|name| instruction.opcode() == "CALL" && code.functions.contains(name))?;
    code.labels.get(name).copied()
}

/// Where a branch may go. `BRA.DIV` leads to code for diverged warps, and the interpreter gathers the lanes instead.
fn targets<'a>(code: &'a Code, instruction: &'a Instruction) -> impl Iterator<Item = usize> {
    let names = match instruction.opcode() {
        "BRA" | "CALL" if !instruction.has("DIV") => instruction.operands.last().and_then(Operand::name),
        "BRX" | "BRXU" => instruction.remark.strip_prefix("BRANCH_TARGETS"),
        _ => None,
    };
    let labels =
        names.into_iter().flat_map(|names| names.split(',')).filter_map(|name| code.labels.get(name.trim()).copied());
    labels.filter(|target| *target < code.instructions.len())
}
