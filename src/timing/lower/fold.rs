//! Finds the PTX instructions that ptxas folds into others, so that they cost nothing.

use crate::model::Architecture;
use crate::ptx::{Instruction, Opcode, Operand, Reg, Space, Type};
use crate::timing::facts::{Facts, Spread, address_of};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fold {
    Alone,
    /// Folded into the instructions that use its result.
    Absorbed,
    /// Does the work of an earlier instruction with this opcode too.
    Absorbs(Opcode),
    /// A shared-memory access that is merged with its neighbours, to this many bytes.
    Widened(u32),
    /// One of those neighbours, whose data is moved by the instruction at this index.
    ServedBy(usize),
}

pub fn fuse_arithmetic(facts: &Facts, architecture: &Architecture, folds: &mut [Fold]) {
    let instructions = &facts.program.instructions;
    for (pc, producer) in instructions.iter().enumerate() {
        let &[result] = &facts.writes[pc][..] else { continue };
        let users = &facts.uses[result.index()];
        if facts.definition(result).is_none() || folds[pc] != Fold::Alone {
            continue;
        }
        if producer.opcode == Opcode::Mul && matches!(producer.ty(), Type::S32 | Type::U32) && !producer.has("hi") {
            // A multiply-add is one instruction, so ptxas recomputes the product in each sum that uses it. It does so
            // with a wide product even if the sum is in another loop.
            let sums = || {
                users.iter().copied().filter(|&user| {
                    user > pc
                        && fuses(producer, &instructions[user], 1)
                        && (producer.has("wide") || facts.loop_of(user) == facts.loop_of(pc))
                })
            };
            sums().for_each(|user| folds[user] = Fold::Absorbs(Opcode::Mul));
            if sums().count() == users.len() {
                folds[pc] = Fold::Absorbed;
            }
            continue;
        }
        let by_all = |takes: &dyn Fn(&Instruction) -> bool| users.iter().all(|&user| takes(&instructions[user]));
        if by_all(&|user| is_operand_modifier(facts, producer, result, user)) && is_pure(producer) {
            folds[pc] = Fold::Absorbed;
            continue;
        }
        let has_room =
            |&user: &usize| user > pc && folds[user] == Fold::Alone && facts.loop_of(user) == facts.loop_of(pc);
        // On some cards, one instruction takes the least or the greatest of three integers.
        let is_extreme =
            matches!(producer.opcode, Opcode::Min | Opcode::Max) && matches!(producer.ty(), Type::S32 | Type::U32);
        let extends = |user: &Instruction| {
            is_extreme && architecture.has_three_way_min_max && users.len() == 1 && user.mnemonic == producer.mnemonic
        };
        if !users.is_empty()
            && users.iter().all(has_room)
            && by_all(&|user| extends(user) || fuses(producer, user, users.len()))
        {
            folds[pc] = Fold::Absorbed;
            users.iter().for_each(|&user| folds[user] = Fold::Absorbs(producer.opcode));
        }
    }
}

fn is_pure(instruction: &Instruction) -> bool {
    use Opcode::*;
    matches!(instruction.opcode, Add | Sub | Neg | Abs | Not | Mov | Cvt) && !instruction.has("cc")
}

/// Whether `producer` can become a modifier of one of `user`'s operands: a sign, a complement or an address offset.
fn is_operand_modifier(facts: &Facts, producer: &Instruction, result: Reg, user: &Instruction) -> bool {
    use Opcode::*;
    let is_float = producer.ty().is_float();
    match producer.opcode {
        Neg | Abs if is_float => user.types.iter().any(|ty| ty.is_float()) && !matches!(user.opcode, St | Mov),
        Neg => matches!(user.opcode, Add | Sub),
        Not => producer.ty() == Type::Pred || matches!(user.opcode, And | Or | Xor),
        Add | Sub if !is_float => {
            let as_data =
                user.inputs.iter().flat_map(Operand::elements).any(|input| *input == Operand::Register(result));
            let is_offset = |operand| match facts.literal(operand) {
                Operand::Integer(offset) => offset.unsigned_abs() < 1 << 23,
                _ => user.space == Space::Shared && facts.spread_of(operand) <= Spread::Uniform,
            };
            address_of(user).is_some() && !as_data && producer.inputs.iter().any(is_offset)
        }
        _ => false,
    }
}

/// Whether one machine instruction does both. Most fusions pay only if the first result has no other use.
fn fuses(producer: &Instruction, user: &Instruction, users: usize) -> bool {
    use Opcode::*;
    let by_constant = matches!(producer.inputs.get(1), Some(Operand::Integer(_)));
    let is_sum = matches!(user.opcode, Add | Sub) && !user.has("cc") && !user.has("sat");
    let is_logic = matches!(user.opcode, And | Or | Xor) && user.ty() != Type::Pred;
    if producer.ty().is_float() || user.ty().is_float() {
        let may_contract = |each: &Instruction| each.rounding().is_none() && each.ty() == producer.ty();
        return producer.opcode == Mul && is_sum && may_contract(producer) && may_contract(user) && users == 1;
    }
    match producer.opcode {
        Mul => is_sum && (producer.has("wide") || (producer.has("lo") && users == 1)),
        Shl => by_constant && user.opcode == Add && is_sum,
        Shr => by_constant && user.opcode == Add && is_sum && users == 1 && producer.ty().bits() == 32,
        Cvt => is_sum && producer.types == [Type::S64, Type::S32],
        Add | Sub => is_sum && users == 1 && !producer.has("cc"),
        And | Or | Xor if producer.ty() != Type::Pred => {
            let tests_zero = user.opcode == Setp
                && (user.has("eq") || user.has("ne"))
                && user.inputs.get(1) == Some(&Operand::Integer(0));
            (is_logic || tests_zero) && users == 1
        }
        _ => false,
    }
}
