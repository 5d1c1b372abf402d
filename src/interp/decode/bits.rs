//! Logic, shifts and bit fields.

use super::builder::{Builder, Decoded, Value, unknown_form};
use super::integer::{with_integer, with_word};
use crate::ptx::{Opcode, Type};

pub fn logic(b: &mut Builder) -> Decoded {
    let (opcode, ty) = (b.instruction.opcode, b.ty());
    if opcode == Opcode::Shr {
        let by = b.input::<u32>(1)?;
        return with_integer!(ty, T => {
            let x = b.typed::<T>(0)?;
            // Two shifts, so that a count beyond the width leaves the sign or nothing.
            let result = b.map2(x, by, |x, by| x.wrapping_shr(by.min(T::BITS - 1)) >> u32::from(by >= T::BITS));
            b.result(result)
        });
    }
    with_word!(ty, T => {
        let x = b.typed::<T>(0)?;
        let y = match opcode {
            Opcode::Not => b.constant(if ty == Type::Pred { 1 } else { T::MAX }),
            Opcode::Cnot | Opcode::Shl => x,
            _ => b.typed::<T>(1)?,
        };
        let result = match opcode {
            Opcode::And => b.map2(x, y, |x, y| x & y),
            Opcode::Or => b.map2(x, y, |x, y| x | y),
            Opcode::Xor | Opcode::Not => b.map2(x, y, |x, y| x ^ y),
            Opcode::Cnot => b.map(x, |x| T::from(x == 0)),
            _ => {
                let by = b.input::<u32>(1)?;
                b.map2(x, by, |x, by| x.unbounded_shl(by))
            }
        };
        b.result(result)
    })
}

/// Instructions that count, find or move bits in a 32-bit or 64-bit value.
pub fn field(b: &mut Builder) -> Decoded {
    let (width, signed) = (b.ty().bits().min(64), b.ty().is_signed());
    // PTX reads the low byte of a position or a length, but at 64 bits the hardware reads all of it.
    let read = if width == 64 { u32::MAX } else { 0xff };
    let x = b.typed::<u64>(0)?;
    let result = match b.instruction.opcode {
        Opcode::Popc => b.map(x, |x| u64::from(x.count_ones())),
        Opcode::Clz => b.map(x, move |x| u64::from(x.leading_zeros().wrapping_sub(64 - width))),
        Opcode::Brev => b.map(x, move |x| x.reverse_bits() >> (64 - width)),
        Opcode::Bfind => {
            let from_top = b.has("shiftamt");
            b.map(x, move |x| {
                let highest = if signed && (x as i64) < 0 { !x } else { x }.checked_ilog2();
                u64::from(highest.map_or(u32::MAX, |bit| if from_top { (width - 1).wrapping_sub(bit) } else { bit }))
            })
        }
        Opcode::Bfe => {
            let (start, len) = (b.input::<u32>(1)?, b.input::<u32>(2)?);
            b.map3(x, start, len, move |x, start, len| extract(x, start & read, len & read, signed))
        }
        _ => {
            let (into, start, len) = (b.typed::<u64>(1)?, b.input::<u32>(2)?, b.input::<u32>(3)?);
            b.map4(x, into, start, len, move |x, into, start, len| {
                let place = low_bits(len & read).unbounded_shl(start & read);
                into & !place | x.unbounded_shl(start & read) & place
            })
        }
    };
    b.result(result)
}

#[inline(always)]
fn low_bits(len: u32) -> u64 {
    !u64::MAX.unbounded_shl(len)
}

/// `len` bits from `start` of a value that has been extended to 64.
#[inline(always)]
fn extract(x: u64, start: u32, len: u32, signed: bool) -> u64 {
    let shifted = if signed { (x as i64).unbounded_shr(start) as u64 } else { x.unbounded_shr(start) };
    let negative = signed && len > 0 && shifted >> (len - 1).min(63) & 1 == 1;
    if negative { shifted | !low_bits(len) } else { shifted & low_bits(len) }
}

/// Instructions that exist for 32 bits alone.
pub fn word(b: &mut Builder) -> Decoded {
    let [x, y] = b.inputs::<u32, 2>()?;
    let clamps = b.has("clamp");
    let count = move |count: u32| if clamps { count.min(32) } else { count & 31 };
    let result = match b.instruction.opcode {
        Opcode::Bmsk => b.map2(x, y, move |start, len| (low_bits(count(len)) << count(start)) as u32),
        Opcode::Szext => {
            let signed = b.ty().is_signed();
            b.map2(x, y, move |x, len| extract(x.into(), 0, count(len), signed) as u32)
        }
        Opcode::Shf => {
            let (by, left) = (b.input::<u32>(2)?, b.has("l"));
            b.map3(x, y, by, move |low, high, by| {
                (join(low, high).wrapping_shr(if left { 32u32.wrapping_sub(count(by)) } else { count(by) })) as u32
            })
        }
        Opcode::Fns => {
            let offset = b.input::<i32>(2)?;
            b.map3(x, y, offset, nth_set_bit)
        }
        Opcode::Prmt => {
            let selector = byte_selector(b)?;
            b.map3(x, y, selector, permute)
        }
        _ if b.instruction.outputs.len() > 1 => return unknown_form(),
        _ => {
            let (z, table) = (b.input::<u32>(2)?, b.immediate(3)?);
            let [t0, t1, t2, t3, t4, t5, t6, t7] =
                std::array::from_fn(|row| ((table >> row & 1) as u32).wrapping_neg());
            let pick = |by: u32, set: u32, clear: u32| by & set | !by & clear;
            b.map3(x, y, z, move |x, y, z| {
                pick(x, pick(y, pick(z, t7, t6), pick(z, t5, t4)), pick(y, pick(z, t3, t2), pick(z, t1, t0)))
            })
        }
    };
    b.result(result)
}

#[inline(always)]
fn join(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

/// A nibble for each byte of `prmt`'s result. The named modes are four selectors each.
fn byte_selector(b: &mut Builder) -> Decoded<Value<u32>> {
    let control = b.input::<u32>(2)?;
    let selectors: [u32; 4] = match b.which(&["f4e", "b4e", "rc8", "ecl", "ecr", "rc16"]) {
        None => return Ok(control),
        Some("f4e") => [0x3210, 0x4321, 0x5432, 0x6543],
        Some("b4e") => [0x5670, 0x6701, 0x7012, 0x0123],
        Some("rc8") => [0x0000, 0x1111, 0x2222, 0x3333],
        Some("ecl") => [0x3210, 0x3211, 0x3222, 0x3333],
        Some("ecr") => [0x0000, 0x1110, 0x2210, 0x3210],
        Some(_) => [0x1010, 0x3232, 0x1010, 0x3232],
    };
    Ok(b.map(control, move |control| selectors[control as usize % 4]))
}

#[inline(always)]
fn permute(low: u32, high: u32, selector: u32) -> u32 {
    let byte = |place: u32| {
        let nibble = selector >> (4 * place);
        let chosen = (if nibble & 4 == 0 { low } else { high }).wrapping_shr((nibble & 3) << 3) & 0xff;
        (if nibble & 8 == 0 { chosen } else { (chosen >> 7).wrapping_neg() & 0xff }) << (8 * place)
    };
    byte(0) | byte(1) | byte(2) | byte(3)
}

/// The position of the `offset`-th set bit from `base`, upwards or downwards.
fn nth_set_bit(mask: u32, base: u32, offset: i32) -> u32 {
    let (base, skipped) = (base & 31, offset.unsigned_abs().saturating_sub(1) as usize);
    let is_set = |bit: &u32| mask >> bit & 1 == 1;
    let found = match offset {
        0 => Some(base).filter(is_set),
        1.. => (base..32).filter(is_set).nth(skipped),
        _ => (0..=base).rev().filter(is_set).nth(skipped),
    };
    found.unwrap_or(u32::MAX)
}
