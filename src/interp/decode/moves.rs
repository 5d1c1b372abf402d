//! Moves, which also pack and unpack, and conversions of addresses.

use super::builder::{Builder, Decoded, unknown_form};
use super::integer::with_word;
use crate::interp::address::{RANK_SHIFT, space_of, window};
use crate::ptx::{Opcode, Operand, Special, Type};

pub fn copy(b: &mut Builder) -> Decoded {
    let (to, from) = (b.destination(0)?.elements(), b.operand(0)?.elements());
    let (whole, parts) = (b.ty().bits(), to.len().max(from.len()));
    let part = match whole.checked_div(parts as u32) {
        Some(8) => Type::B8,
        Some(16) => Type::B16,
        _ => Type::B32,
    };
    match (to, from) {
        ([_], [_]) => with_word!(b.ty(), T => {
            let value = b.typed::<T>(0)?;
            b.result(value)
        }),
        _ if to.len() == from.len() => elementwise(b, to, from),
        _ if whole > 64 || whole != parts as u32 * part.bits() => unknown_form(),
        ([_], _) => with_word!(b.ty(), T => {
            let mut packed = b.constant::<T>(0);
            for (operand, shift) in from.iter().zip((0..).step_by(part.bits() as usize)) {
                let value = b.read::<T>(operand, part)?;
                packed = b.map2(packed, value, move |packed, value| packed | value.wrapping_shl(shift));
            }
            b.result(packed)
        }),
        (_, [_]) => with_word!(b.ty(), T => {
            let packed = b.typed::<T>(0)?;
            let shifts = (0..whole).step_by(part.bits() as usize);
            let values: Vec<_> = shifts.map(|shift| b.map(packed, move |packed| packed.wrapping_shr(shift))).collect();
            to.iter().zip(values).try_for_each(|(operand, value)| b.write(operand, value))
        }),
        _ => unknown_form(),
    }
}

fn elementwise(b: &mut Builder, to: &[Operand], from: &[Operand]) -> Decoded {
    let values = from.iter().map(|operand| b.read::<u64>(operand, b.ty()).map(|value| b.copy(value)));
    let values = values.collect::<Decoded<Vec<_>>>()?;
    to.iter().zip(values).try_for_each(|(operand, value)| b.write(operand, value))
}

/// `cvta` and `isspacep`.
pub fn address(b: &mut Builder) -> Decoded {
    let (address, space) = (b.input::<u64>(0)?, b.instruction.space);
    if b.instruction.opcode == Opcode::Isspacep {
        let inside = b.map(address, move |address| space_of(address) == space);
        return b.result(inside);
    }
    let shift = b.constant(if b.has("to") { window(space).wrapping_neg() } else { window(space) });
    let converted = b.map2(address, shift, u64::wrapping_add);
    b.result(converted)
}

/// `mapa` and `getctarank`.
pub fn cluster_address(b: &mut Builder) -> Decoded {
    let address = b.typed::<u64>(0)?;
    let own = b.read::<u64>(&Operand::Special(Special::ClusterCtarank, 0), Type::U32)?;
    let result = if b.instruction.opcode == Opcode::Mapa {
        let rank = b.input::<u32>(1)?;
        b.map3(address, rank, own, |address, rank, own| {
            address & !(0xff << RANK_SHIFT) | (u64::from(rank as u8) ^ own) << RANK_SHIFT
        })
    } else {
        b.map2(address, own, |address, own| (address >> RANK_SHIFT & 0xff) ^ own)
    };
    b.result(result)
}

/// A policy is opaque, and changes no result.
pub fn cache_policy(b: &mut Builder) -> Decoded {
    let policy = b.constant(0u64);
    b.result(policy)
}
