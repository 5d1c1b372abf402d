//! Joins accesses to neighbouring words of shared memory into one, as ptxas does where it knows the alignment.

use rustc_hash::FxHashMap;

use super::fold::Fold;
use crate::ptx::{Instruction, Opcode, Operand, Reg, Space};
use crate::timing::facts::{Facts, address_of};

/// Accesses that could be joined if their offsets allow it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Family {
    base: Base,
    bytes: i64,
    /// The alignment of the base, up to the widest access there is.
    widest: i64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Base {
    Register(Reg),
    Variable(usize),
}

pub fn widen_shared_accesses(facts: &Facts, folds: &mut [Fold]) {
    for block in &facts.program.flow.blocks {
        let mut runs: FxHashMap<Family, Vec<(i64, usize)>> = FxHashMap::default();
        let mut direction = Opcode::Ld;
        for pc in block.instructions.clone() {
            let instruction = &facts.program.instructions[pc];
            let touches =
                matches!(instruction.space, Space::Shared | Space::Generic) && address_of(instruction).is_some();
            let ends_all = matches!(instruction.opcode, Opcode::Bar | Opcode::Fence | Opcode::Call)
                || (touches && std::mem::replace(&mut direction, instruction.opcode) != instruction.opcode);
            let moves =
                |family: &Family| facts.writes[pc].iter().any(|&written| family.base == Base::Register(written));
            runs.extract_if(|family, _| ends_all || moves(family)).for_each(|(family, run)| join(family, run, folds));
            if let Some((family, offset)) = family_of(facts, instruction) {
                runs.entry(family).or_default().push((offset, pc));
            }
        }
        runs.into_iter().for_each(|(family, run)| join(family, run, folds));
    }
}

fn family_of(facts: &Facts, instruction: &Instruction) -> Option<(Family, i64)> {
    let is_plain = matches!(instruction.opcode, Opcode::Ld | Opcode::St)
        && instruction.space == Space::Shared
        && instruction.guard.is_none()
        && !instruction.has("volatile");
    let (operand, offset) = address_of(instruction).filter(|_| is_plain)?;
    let base = match operand {
        Operand::Register(register) => Base::Register(*register),
        Operand::Variable { index, offset: 0 } => Base::Variable(*index),
        _ => return None,
    };
    let bytes = i64::from(instruction.ty().bytes()) * i64::from(instruction.vector);
    let widest = 1 << facts.zero_bits_of(operand).min(4);
    ([4, 8].contains(&bytes) && widest > bytes).then_some((Family { base, bytes, widest }, offset))
}

/// `run` holds each access's offset and instruction index.
fn join(Family { bytes, widest, .. }: Family, mut run: Vec<(i64, usize)>, folds: &mut [Fold]) {
    run.sort_unstable();
    let mut rest = &run[..];
    while let Some(&(start, leader)) = rest.first() {
        let is_filled = |width: &i64| {
            let wanted = (0..width / bytes).map(|index| start.wrapping_add(index * bytes));
            start % width == 0 && wanted.eq(rest.iter().take((width / bytes) as usize).map(|(offset, _)| *offset))
        };
        let width =
            [16, 8].into_iter().filter(|width| (bytes..=widest).contains(width)).find(is_filled).unwrap_or(bytes);
        let (group, later) = rest.split_at((width / bytes) as usize);
        if width > bytes {
            group.iter().for_each(|&(_, pc)| folds[pc] = Fold::ServedBy(leader));
            folds[leader] = Fold::Widened(width as u32);
        }
        rest = later;
    }
}
