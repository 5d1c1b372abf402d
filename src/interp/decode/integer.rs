//! Integer arithmetic. Types of 16 bits are computed in 32.

use super::builder::{Builder, Decoded, Value, unknown_form};
use super::operands::extend;

use crate::ptx::{Opcode, Type};

/// Evaluates `$body` with `$T` as the Rust type that computes for an integer type.
macro_rules! with_integer {
    ($ty:expr, $T:ident => $body:expr) => {
        match ($ty.bits() > 32, $ty.is_signed()) {
            (false, false) => {
                type $T = u32;
                $body
            }
            (false, true) => {
                type $T = i32;
                $body
            }
            (true, false) => {
                type $T = u64;
                $body
            }
            (true, true) => {
                type $T = i64;
                $body
            }
        }
    };
}
pub(super) use with_integer;

/// As `with_integer`, where the sign makes no difference.
macro_rules! with_word {
    ($ty:expr, $T:ident => $body:expr) => {
        if $ty.bits() > 32 {
            type $T = u64;
            $body
        } else {
            type $T = u32;
            $body
        }
    };
}
pub(super) use with_word;

pub fn arithmetic(b: &mut Builder) -> Decoded {
    use Opcode::*;
    let (opcode, ty) = (b.instruction.opcode, b.ty());
    if ty.is_pair() {
        return halves(b);
    }
    if b.has("sat") {
        return saturating(b);
    }
    match opcode {
        Mul | Mad if b.has("wide") && ty.bits() == 32 => wide_product(b),
        Mul | Mad if b.has("hi") => high_product(b),
        Add | Sub | Mul | Mad | Neg => with_word!(ty, T => {
            let x = b.typed::<T>(0)?;
            let y = if opcode == Neg { x } else { b.typed::<T>(1)? };
            let result = match opcode {
                Add => b.map2(x, y, T::wrapping_add),
                Sub => b.map2(x, y, T::wrapping_sub),
                Mul => b.map2(x, y, T::wrapping_mul),
                Neg => b.map(x, T::wrapping_neg),
                _ => {
                    let z = b.input::<T>(2)?;
                    b.map3(x, y, z, |x, y, z| x.wrapping_mul(y).wrapping_add(z))
                }
            };
            b.result(result)
        }),
        _ => with_integer!(ty, T => {
            let x = b.typed::<T>(0)?;
            let y = if opcode == Abs { b.constant(0) } else { b.typed::<T>(1)? };
            let mut result = match opcode {
                // The hardware does not trap on a zero divisor; it gives all ones.
                Div => b.map2(x, y, |x, y| if y == 0 { !0 } else { x.wrapping_div(y) }),
                Rem => b.map2(x, y, |x, y| if y == 0 { !0 } else { x.wrapping_rem(y) }),
                Min => b.map2(x, y, T::min),
                Max => b.map2(x, y, T::max),
                _ => b.map2(x, y, |x, y| x.abs_diff(y) as T),
            };
            if opcode == Sad || b.has("relu") {
                let other = if opcode == Sad { b.typed::<T>(2)? } else { b.constant(0) };
                result = if opcode == Sad { b.map2(result, other, T::wrapping_add) } else { b.map2(result, other, T::max) };
            }
            b.result(result)
        }),
    }
}

fn wide_product(b: &mut Builder) -> Decoded {
    let [x, y] = b.inputs::<u32, 2>()?;
    let product = if b.ty().is_signed() {
        b.map2(x.cast::<i32>(), y.cast::<i32>(), |x, y| i64::from(x).wrapping_mul(y.into())).cast()
    } else {
        b.map2(x, y, |x, y| u64::from(x).wrapping_mul(y.into()))
    };
    plus_addend(b, product)
}

fn high_product(b: &mut Builder) -> Decoded {
    let high = product_half(b, true)?;
    plus_addend(b, high)
}

fn product_half(b: &mut Builder, high: bool) -> Decoded<Value<u64>> {
    let [x, y] = b.inputs::<u64, 2>()?;
    let (bits, signed) = (b.ty().bits(), b.ty().is_signed());
    let shift = if high { bits } else { 0 };
    Ok(match (shift, signed) {
        (..64, _) => b.map2(x, y, move |x, y| x.wrapping_mul(y).wrapping_shr(shift)),
        (_, false) => b.map2(x, y, |x, y| ((u128::from(x) * u128::from(y)) >> 64) as u64),
        (_, true) => b.map2(x, y, |x, y| ((i128::from(x as i64) * i128::from(y as i64)) >> 64) as u64),
    })
}

/// Delivers a product, to which a multiply-add adds its third operand.
fn plus_addend(b: &mut Builder, mut product: Value<u64>) -> Decoded {
    if matches!(b.instruction.opcode, Opcode::Mad | Opcode::Mad24) {
        let addend = b.input::<u64>(2)?;
        product = b.map2(product, addend, u64::wrapping_add);
    }
    b.result(product)
}

pub fn product_of_24_bits(b: &mut Builder) -> Decoded {
    if b.has("sat") {
        return unknown_form();
    }
    let [x, y] = b.inputs::<u64, 2>()?;
    let (signed, shift) = (b.ty().is_signed(), if b.has("hi") { 16 } else { 0 });
    let low = move |x: u64| if signed { (x << 40) as i64 >> 40 } else { x as i64 & 0xff_ffff };
    let product = b.map2(x, y, move |x, y| ((low(x) * low(y)) >> shift) as u64);
    plus_addend(b, product)
}

fn saturating(b: &mut Builder) -> Decoded {
    let [x, y] = b.inputs::<i32, 2>()?;
    let result = match b.instruction.opcode {
        Opcode::Add => b.map2(x, y, i32::saturating_add),
        Opcode::Sub => b.map2(x, y, i32::saturating_sub),
        Opcode::Mad => {
            let z = b.typed::<i32>(2)?;
            b.map3(x, y, z, |x, y, z| z.saturating_add(((i64::from(x) * i64::from(y)) >> 32) as i32))
        }
        _ => return unknown_form(),
    };
    b.result(result)
}

/// `add`, `min` and `max` on both halves of a word.
fn halves(b: &mut Builder) -> Decoded {
    let [x, y] = b.inputs::<u32, 2>()?;
    let combine: fn(i64, i64) -> i64 = match b.instruction.opcode {
        Opcode::Add => i64::wrapping_add,
        Opcode::Min => i64::min,
        Opcode::Max => i64::max,
        _ => return unknown_form(),
    };
    let (element, least) = (b.ty().element(), if b.has("relu") { 0 } else { i64::MIN });
    let half = move |x: u32, y: u32| {
        combine(extend(x.into(), element) as i64, extend(y.into(), element) as i64).max(least) as u32
    };
    let result = b.map2(x, y, move |x, y| half(x >> 16, y >> 16) << 16 | half(x, y) & 0xffff);
    b.result(result)
}

/// The pieces of multi-word arithmetic, which read or write the carry flag.
pub fn with_carry(b: &mut Builder) -> Decoded {
    use Opcode::*;
    let opcode = b.instruction.opcode;
    let [x, y] = match opcode {
        Mad | Madc => [product_half(b, b.has("hi"))?, b.typed(2)?],
        _ => b.inputs::<u64, 2>()?,
    };
    let (bits, subtracts) = (b.ty().bits().min(64), matches!(opcode, Sub | Subc));
    let carry = match b.instruction.carry_in {
        Some(flag) => Value::at(b.slots[flag.index()]),
        None => b.constant(u32::from(subtracts)),
    };
    // A card subtracts by adding the complement, so the flag is set when nothing was borrowed.
    let exact = move |x: u64, y: u64, carry: u32| {
        let [x, y] = [x, if subtracts { !y } else { y }].map(|word| u128::from(word & u64::MAX >> (64 - bits)));
        x + y + u128::from(carry)
    };
    let result = b.map3(x, y, carry, move |x, y, carry| exact(x, y, carry) as u64);
    if let Some(flag) = b.instruction.carry_out {
        let carried = b.map3(x, y, carry, move |x, y, carry| exact(x, y, carry) >> bits != 0);
        b.put(b.slots[flag.index()], carried, true);
    }
    b.result(result)
}

/// `dp4a` and `dp2a`: the dot product of bytes with bytes, or of halves with bytes.
pub fn dot_product(b: &mut Builder) -> Decoded {
    let [left, right] = b.instruction.types[..] else { return unknown_form() };
    let [x, y, z] = b.inputs::<u32, 3>()?;
    let (terms, skip) =
        if b.instruction.opcode == Opcode::Dp4a { (4, 0) } else { (2, if b.has("hi") { 16 } else { 0 }) };
    let left = [[Type::U16, Type::S16], [Type::U8, Type::S8]][usize::from(terms == 4)][usize::from(left.is_signed())];
    let right = if right.is_signed() { Type::S8 } else { Type::U8 };
    let part = |word: u32, index: u32, ty: Type| extend((word >> (index * ty.bits())).into(), ty) as u32;
    let result = b.map3(x, y, z, move |x, y, z| {
        (0..terms).fold(z, |sum, term| sum.wrapping_add(part(x, term, left).wrapping_mul(part(y >> skip, term, right))))
    });
    b.result(result)
}
