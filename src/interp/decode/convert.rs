//! `cvt`, between any two number types.

use super::builder::{Builder, Decoded, Value, unknown_form};
use super::float::{clamp, deliver, pack, widen};
use super::operands::extend;
use crate::interp::ieee::{self, FloatFormat};
use crate::ptx::{Rounding, Type};

pub fn convert(b: &mut Builder) -> Decoded {
    if b.has("pack") {
        return pack_saturated(b);
    }
    let [to, from] = b.instruction.types[..] else { return unknown_form() };
    if to.bits() > 64 || from.bits() > 64 || b.has("rs") {
        return unknown_form();
    }
    let rounding = b.instruction.rounding().unwrap_or(Rounding::NearestEven);
    if !from.is_float() {
        return if to.is_float() { integer_to_float(b, to, from, rounding) } else { between_integers(b, to, from) };
    }
    match (to, from, FloatFormat::of(to)) {
        (Type::F32, Type::Bf16, _) if b.which(&["ftz", "sat"]).is_none() => return from_brain_float(b),
        (Type::Tf32, Type::F32, _) if rounding == Rounding::NearestAway => return to_tensor_float(b),
        (_, Type::F64, Some(format)) if !b.has("sat") => return from_double(b, to, format, rounding),
        _ => {}
    }
    // Of two sources, the first goes to the upper half.
    let sources = b.instruction.inputs.iter().rev().map(|operand| widen(b, operand, from));
    let mut values = sources.collect::<Decoded<Vec<_>>>()?.concat();
    if values.len() != 1 + usize::from(to.is_pair()) {
        return unknown_form();
    }
    if b.which(&["rni", "rzi", "rmi", "rpi"]).is_some() {
        values[0] = b.map(values[0], move |value| ieee::to_integer(value, rounding));
    }
    if to.is_float() { deliver(b, &values, to, rounding) } else { float_to_integer(b, values[0], to, from) }
}

// The next three conversions keep the payload of a NaN, as the hardware's do.

fn from_brain_float(b: &mut Builder) -> Decoded {
    let half = b.input::<u32>(0)?;
    let single = b.map(half, |half| half << 16);
    b.result(single)
}

fn to_tensor_float(b: &mut Builder) -> Decoded {
    const UNIT: u32 = 1 << 13;
    let (single, saturates) = (b.input::<f32>(0)?, b.has("satfinite"));
    let result = b.map(single, move |single| {
        let rounded = single.to_bits().wrapping_add(if single.is_finite() { UNIT / 2 } else { 0 }) & !(UNIT - 1);
        if saturates && !f32::from_bits(rounded).is_finite() { rounded.wrapping_sub(UNIT) } else { rounded }
    });
    b.result(result)
}

fn from_double(b: &mut Builder, to: Type, format: FloatFormat, rounding: Rounding) -> Decoded {
    let double = b.input::<f64>(0)?;
    let flushed = clamp(b, double, to);
    let word = pack(b, &[flushed], to, rounding)?;
    let result =
        b.map2(word, double, move |word, double| if double.is_nan() { format.narrow_nan(double) } else { word });
    b.result(result)
}

/// The least and greatest values of an integer type.
pub fn range(ty: Type) -> (i128, i128) {
    if ty.is_signed() { (-1 << (ty.bits() - 1), (1 << (ty.bits() - 1)) - 1) } else { (0, (1 << ty.bits()) - 1) }
}

/// The number that a value of type `ty`, extended to 64 bits, stands for.
#[inline(always)]
fn exact(bits: u64, ty: Type) -> i128 {
    if ty.is_signed() { (bits as i64).into() } else { bits.into() }
}

fn between_integers(b: &mut Builder, to: Type, from: Type) -> Decoded {
    let source = b.operand(0)?;
    let slot = if b.has("sat") {
        let (value, (least, most)) = (b.read::<u64>(source, from)?, range(to));
        b.map(value, move |bits| exact(bits, from).clamp(least, most) as u64).0
    } else if to.bits() > 32 {
        b.read::<u64>(source, from)?.0
    } else {
        b.read::<u32>(source, from)?.0
    };
    // A register wider than the result takes it extended.
    match (to.bits() > 32, to.is_signed()) {
        (true, _) => b.result(Value::<u64>::at(slot)),
        (false, signed) => {
            let word = b.fit::<u32>(slot, to);
            if signed { b.result(word.cast::<i32>()) } else { b.result(word) }
        }
    }
}

fn integer_to_float(b: &mut Builder, to: Type, from: Type, rounding: Rounding) -> Decoded {
    let source = b.operand(0)?;
    let value = if from.bits() > 32 {
        let (bits, direct) = (b.read::<u64>(source, from)?, (to == Type::F64).then_some(rounding));
        b.map(bits, move |bits| ieee::from_integer(exact(bits, from), direct))
    } else {
        let word = b.read::<u32>(source, from)?;
        if from.is_signed() { b.map(word.cast::<i32>(), f64::from) } else { b.map(word, f64::from) }
    };
    deliver(b, &[value], to, rounding)
}

fn float_to_integer(b: &mut Builder, value: Value<f64>, to: Type, from: Type) -> Decoded {
    // NaN gives zero, except where either type has 64 bits: there it gives the top bit alone.
    let top_bit = if from == Type::F64 || to.bits() == 64 { 1u64 << (to.bits() - 1) } else { 0 };
    let (least, most) = range(to);
    if to == Type::U64 {
        let result = b.map(value, move |value| if value.is_nan() { top_bit } else { value as u64 });
        return b.result(result);
    }
    let (nan, least, most) = (extend(top_bit, to) as i64, least as i64, most as i64);
    let result = b.map(value, move |value| if value.is_nan() { nan } else { (value as i64).max(least).min(most) });
    b.result(result)
}

/// `cvt.pack.sat`: two integers, clamped and shifted in below the third operand.
fn pack_saturated(b: &mut Builder) -> Decoded {
    let to = b.ty();
    if to.bits() > 16 {
        return unknown_form();
    }
    let (high, low) = (b.input::<i32>(0)?, b.input::<i32>(1)?);
    let rest = if to.bits() < 16 { b.input::<u32>(2)? } else { b.constant(0) };
    let ((least, most), bits) = (range(to), to.bits());
    let field = move |value: i32| i128::from(value).clamp(least, most) as u32 & ((1 << bits) - 1);
    let result = b.map3(high, low, rest, move |high, low, rest| (rest << bits | field(high)) << bits | field(low));
    b.result(result)
}
