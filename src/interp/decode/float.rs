//! Floating-point arithmetic. The approximate instructions give the exact result, rounded.

use super::builder::{Builder, Decoded, Value, unknown_form};
use crate::interp::ieee::{self, FloatFormat};
use crate::interp::lanes::Word;
use crate::ptx::{Opcode, Operand, Rounding, Type};

const NAN: f32 = f32::from_bits(0x7fff_ffff);

pub fn arithmetic(b: &mut Builder) -> Decoded {
    use Opcode::*;
    let (opcode, ty) = (b.instruction.opcode, b.ty());
    if b.instruction.types.len() != 1 || !matches!(ty.element(), Type::F16 | Type::Bf16 | Type::F32 | Type::F64) {
        return unknown_form();
    }
    let rounding = b.instruction.rounding().unwrap_or(Rounding::NearestEven);
    let is_plain = rounding == Rounding::NearestEven && b.which(&["ftz", "sat", "approx"]).is_none();
    match (opcode, ty) {
        (Copysign, Type::F32) => copy_sign::<u32>(b),
        (Copysign, _) => copy_sign::<u64>(b),
        (Add | Sub | Mul | Mad | Fma | Div, Type::F32) if is_plain => plain_single(b),
        (Add | Sub | Mul | Mad | Fma | Div, Type::F64) if is_plain => plain_double(b),
        _ => {
            let operands =
                b.instruction.inputs.iter().map(|operand| widen(b, operand, ty)).collect::<Decoded<Vec<_>>>()?;
            let halves = (0..1 + usize::from(ty.is_pair())).map(|half| {
                let operands: Vec<_> = operands.iter().map(|halves| halves[half]).collect();
                in_double(b, &operands, rounding)
            });
            let halves = halves.collect::<Decoded<Vec<_>>>()?;
            deliver(b, &halves, ty, rounding)
        }
    }
}

/// The commonest instructions, each as a single function over the lanes.
macro_rules! plain {
    ($name:ident, $T:ty, $finish:expr) => {
        fn $name(b: &mut Builder) -> Decoded {
            let [x, y] = b.inputs::<$T, 2>()?;
            let result = match b.instruction.opcode {
                Opcode::Add => b.map2(x, y, |x, y| $finish(x + y)),
                Opcode::Sub => b.map2(x, y, |x, y| $finish(x - y)),
                Opcode::Mul => b.map2(x, y, |x, y| $finish(x * y)),
                Opcode::Div => b.map2(x, y, |x, y| $finish(x / y)),
                _ => {
                    let z = b.typed::<$T>(2)?;
                    b.map3(x, y, z, |x, y, z| $finish(x.mul_add(y, z)))
                }
            };
            b.result(result)
        }
    };
}
plain!(plain_single, f32, canonical);
plain!(plain_double, f64, std::convert::identity);

/// The hardware has one single-precision NaN.
#[inline(always)]
fn canonical(value: f32) -> f32 {
    if value.is_nan() { NAN } else { value }
}

fn copy_sign<W: Word>(b: &mut Builder) -> Decoded {
    let [from, to] = b.inputs::<W, 2>()?;
    let sign = 1 << (8 * size_of::<W>() - 1);
    let result = b.map2(from, to, move |from, to| W::truncate(from.widen() & sign | to.widen() & !sign));
    b.result(result)
}

/// The operation on widened operands, precise enough to be rounded once more for a narrower type.
fn in_double(b: &mut Builder, operands: &[Value<f64>], rounding: Rounding) -> Decoded<Value<f64>> {
    use Opcode::*;
    let (opcode, is_double, down) = (b.instruction.opcode, b.ty() == Type::F64, rounding == Rounding::Down);
    let directed = is_double && rounding != Rounding::NearestEven;
    let one = b.constant(1.0);
    let fused = |b: &mut Builder, x, y, z| match is_double {
        true => b.map3(x, y, z, move |x, y, z| ieee::directed_fma(x, y, z, rounding)),
        // The product of two narrow values is exact.
        false => b.map3(x, y, z, move |x: f64, y: f64, z| ieee::sum_to_odd(x * y, z, down)),
    };
    let quotient = |b: &mut Builder, x, y| match directed {
        true => b.map2(x, y, move |x, y| ieee::directed_quotient(x, y, rounding)),
        false => b.map2(x, y, |x: f64, y: f64| x / y),
    };
    Ok(match (opcode, operands) {
        (Add, &[x, y]) => fused(b, x, one, y),
        (Sub, &[x, y]) => {
            let minus_one = b.constant(-1.0);
            fused(b, y, minus_one, x)
        }
        (Mul, &[x, y]) => {
            // The zero whose addition keeps the sign of both +0 and -0.
            let zero = b.constant(if down { 0.0 } else { -0.0 });
            fused(b, x, y, zero)
        }
        (Mad | Fma, &[x, y, z]) => fused(b, x, y, z),
        (Div, &[x, y]) => quotient(b, x, y),
        (Rcp, &[x]) if is_double && b.has("approx") => upper_word_only(b, x, f64::recip),
        (Rsqrt, &[x]) if is_double && b.has("ftz") => upper_word_only(b, x, |x| x.sqrt().recip()),
        (Rcp, &[x]) => quotient(b, one, x),
        (Sqrt, &[x]) if directed => b.map(x, move |x| ieee::directed_root(x, rounding)),
        (Sqrt, &[x]) => b.map(x, f64::sqrt),
        (Rsqrt, &[x]) => b.map(x, |x| x.sqrt().recip()),
        (Abs, &[x]) => b.map(x, f64::abs),
        (Neg, &[x]) => b.map(x, |x| -x),
        (Min | Max, &[x, y]) => extreme(b, x, y),
        (Min | Max, &[x, y, z]) if !b.has("abs") => {
            let partial = extreme(b, x, y);
            extreme(b, partial, z)
        }
        (Sin | Cos | Lg2 | Ex2 | Tanh, &[x]) => {
            let function = match opcode {
                Sin => f64::sin,
                Cos => f64::cos,
                Lg2 => f64::log2,
                Ex2 => f64::exp2,
                _ => f64::tanh,
            };
            b.map(x, function)
        }
        _ => return unknown_form(),
    })
}

/// The seeds for double-precision division and roots read and write the upper 32 bits alone.
fn upper_word_only(b: &mut Builder, x: Value<f64>, function: fn(f64) -> f64) -> Value<f64> {
    let upper = |x: f64| f64::from_bits(x.to_bits() >> 32 << 32);
    b.map(x, move |x| upper(function(upper(x))))
}

fn extreme(b: &mut Builder, x: Value<f64>, y: Value<f64>) -> Value<f64> {
    let (wants_max, keeps_nan, by_magnitude) = (b.instruction.opcode == Opcode::Max, b.has("NaN"), b.has("xorsign"));
    let choose = move |x: f64, y: f64| {
        // Negative zero counts as the lesser.
        let x_is_less = x < y || (x == y && x.is_sign_negative());
        let ordered = if x_is_less == wants_max { y } else { x };
        let unordered = if x.is_nan() == keeps_nan { x } else { y };
        if x.is_nan() || y.is_nan() { unordered } else { ordered }
    };
    if by_magnitude {
        b.map2(x, y, move |x, y| choose(x.abs(), y.abs()).copysign(f64::from_bits(x.to_bits() ^ y.to_bits())))
    } else {
        b.map2(x, y, choose)
    }
}

/// An operand of a floating-point type as `f64`: both halves of a pair, the low one first. Applies `.ftz`.
pub fn widen(b: &mut Builder, operand: &Operand, ty: Type) -> Decoded<Vec<Value<f64>>> {
    let values = if ty == Type::F64 {
        vec![b.read(operand, ty)?]
    } else {
        let word = b.read::<u32>(operand, if ty == Type::F32 { ty } else { Type::B32 })?;
        (0..1 + u32::from(ty.is_pair())).map(|half| unpack(b, word, ty.element(), half)).collect::<Decoded<_>>()?
    };
    Ok(values.into_iter().map(|value| flush(b, value, ty)).collect())
}

/// One of the floating-point elements that a word holds.
pub fn unpack(b: &mut Builder, word: Value<u32>, element: Type, index: u32) -> Decoded<Value<f64>> {
    let Some(format) = FloatFormat::of(element) else { return unknown_form() };
    let shift = ieee::place_in_word(element, index);
    Ok(match element {
        Type::F32 => b.map(word.cast::<f32>(), f64::from),
        _ => b.map(word, move |word| format.decode(word.wrapping_shr(shift))),
    })
}

/// With `.ftz`, turns what is subnormal in `ty` into zero. In a conversion that applies to `f32` alone.
fn flush(b: &mut Builder, value: Value<f64>, ty: Type) -> Value<f64> {
    let converts = b.instruction.opcode == Opcode::Cvt;
    if !b.has("ftz") || (converts && ty != Type::F32) {
        return value;
    }
    let least = ieee::least_normal(ty);
    let flushed = b.map(value, move |value| if value.abs() < least { 0f64.copysign(value) } else { value });
    // Before a conversion the hardware flushes by multiplying by one, so a NaN loses its payload.
    // Its bits are spelled out, since the compiler may give a converted NaN any payload.
    let nan = f64::from_bits(0x7fff_ffff_e000_0000);
    if converts { b.map(flushed, move |value| if value.is_nan() { nan } else { value }) } else { flushed }
}

/// Rounds to `ty` and writes the result, two halves for a pair. Applies `.sat`, `.relu` and `.ftz`.
pub fn deliver(b: &mut Builder, halves: &[Value<f64>], ty: Type, rounding: Rounding) -> Decoded {
    let halves: Vec<_> = halves.iter().map(|&value| clamp(b, value, ty)).collect();
    match halves[..] {
        [value] if ty == Type::F64 => b.result(value),
        _ => {
            let word = pack(b, &halves, ty.element(), rounding)?;
            b.result(word)
        }
    }
}

pub fn clamp(b: &mut Builder, value: Value<f64>, ty: Type) -> Value<f64> {
    let value = flush(b, value, ty);
    match b.which(&["sat", "relu"]) {
        Some("sat") => b.map(value, |value| if value > 0.0 { value.min(1.0) } else { 0.0 }),
        Some(_) => b.map(value, |value| if value <= 0.0 { 0.0 } else { value }),
        None => value,
    }
}

/// Rounds values to a narrow type and joins them into a word, the first lowest.
pub fn pack(b: &mut Builder, values: &[Value<f64>], element: Type, rounding: Rounding) -> Decoded<Value<u32>> {
    let Some(format) = FloatFormat::of(element) else { return unknown_form() };
    let finite = b.has("satfinite");
    let mut word = None;
    for (&value, index) in values.iter().zip(0..) {
        let shift = ieee::place_in_word(element, index);
        let part = match (element, rounding, finite) {
            (Type::F32, Rounding::NearestEven, false) => b.map(value, |value| canonical(value as f32)).cast(),
            (_, Rounding::NearestEven, _) => {
                b.map(value, move |value| format.encode(value, Rounding::NearestEven, finite).wrapping_shl(shift))
            }
            _ => b.map(value, move |value| format.encode(value, rounding, finite).wrapping_shl(shift)),
        };
        word = Some(word.map_or(part, |word| b.map2(word, part, |low: u32, high| low | high)));
    }
    word.map_or_else(unknown_form, Ok)
}
