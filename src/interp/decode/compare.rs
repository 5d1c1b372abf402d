//! Comparisons and selections.

use super::builder::{Builder, Decoded, Value, unknown_form};
use super::float::widen;
use super::integer::{with_integer, with_word};
use crate::interp::ieee::{FloatFormat, least_normal};
use crate::interp::lanes::Lane;
use crate::ptx::{Opcode, Rounding, Type};

const RELATIONS: [&str; 18] = [
    "eq", "ne", "lt", "le", "gt", "ge", "lo", "ls", "hi", "hs", "equ", "neu", "ltu", "leu", "gtu", "geu", "num", "nan",
];

pub fn compare(b: &mut Builder) -> Decoded {
    let (Some(&ty), Some(relation)) = (b.instruction.types.last(), b.which(&RELATIONS)) else { return unknown_form() };
    let (left, right) = (b.operand(0)?, b.operand(1)?);
    let mut outcomes = Vec::new();
    if ty == Type::F32 && !b.has("ftz") {
        let (x, y) = (b.read::<f32>(left, ty)?, b.read(right, ty)?);
        outcomes.push(relate(b, relation, x, y));
    } else if ty.is_float() {
        let halves = widen(b, left, ty)?.into_iter().zip(widen(b, right, ty)?);
        outcomes.extend(halves.map(|(x, y)| relate(b, relation, x, y)));
    } else {
        with_integer!(ty, T => {
            let (x, y) = (b.read::<T>(left, ty)?, b.read(right, ty)?);
            outcomes.push(relate(b, relation, x, y));
        });
    }
    if b.instruction.outputs.len() > outcomes.len() {
        outcomes.push(b.map(outcomes[0], |holds| !holds));
    }
    if let Some(operator) = b.which(&["and", "or", "xor"]) {
        let other = b.input::<bool>(2)?;
        for outcome in &mut outcomes {
            *outcome = match operator {
                "and" => b.map2(*outcome, other, |x, y| x & y),
                "or" => b.map2(*outcome, other, |x, y| x | y),
                _ => b.map2(*outcome, other, |x, y| x ^ y),
            };
        }
    }
    match (b.instruction.opcode, &outcomes[..]) {
        (Opcode::Set, _) => deliver_as_number(b, &outcomes),
        (_, &[only]) => b.result(only),
        _ => b.instruction.outputs.iter().zip(outcomes).try_for_each(|(operand, outcome)| b.write(operand, outcome)),
    }
}

/// Each relation is one of four tests, perhaps with its operands exchanged, perhaps negated.
fn relate<T: Lane + PartialOrd>(b: &mut Builder, relation: &str, x: Value<T>, y: Value<T>) -> Value<bool> {
    let (x, y) = if matches!(relation, "gt" | "hi" | "ge" | "hs" | "ltu" | "leu") { (y, x) } else { (x, y) };
    let negated = matches!(relation, "ne" | "ltu" | "leu" | "gtu" | "geu" | "neu" | "nan")
        && !(relation == "ne" && T::TYPE.is_float());
    match relation {
        "lt" | "lo" | "gt" | "hi" | "geu" | "leu" => b.map2(x, y, move |x, y| (x < y) != negated),
        "le" | "ls" | "ge" | "hs" | "gtu" | "ltu" => b.map2(x, y, move |x, y| (x <= y) != negated),
        "num" | "nan" => b.map2(x, y, move |x, y| x.partial_cmp(&y).is_some() != negated),
        "ne" | "equ" if T::TYPE.is_float() => {
            let unequal = relation == "ne";
            b.map2(x, y, move |x, y| ((x < y) | (x > y)) == unequal)
        }
        _ => b.map2(x, y, move |x, y| (x == y) != negated),
    }
}

/// `set` gives 1.0 or all ones for true, in each half if it compared pairs.
fn deliver_as_number(b: &mut Builder, outcomes: &[Value<bool>]) -> Decoded {
    let truth = FloatFormat::of(b.ty()).map_or(u32::MAX, |format| format.encode(1.0, Rounding::NearestEven, false));
    let result = match *outcomes {
        [low, high] => b.map2(low, high, move |low, high| (u32::from(high) << 16 | u32::from(low)) * (truth & 0xffff)),
        _ => b.map(outcomes[0], move |holds| if holds { truth } else { 0 }),
    };
    b.result(result)
}

pub fn select(b: &mut Builder) -> Decoded {
    let first = match (b.instruction.opcode, b.instruction.types.get(1)) {
        (Opcode::Selp, _) => b.input::<bool>(2)?,
        (_, Some(Type::F32)) => {
            let sign = widen(b, b.operand(2)?, Type::F32)?[0];
            b.map(sign, |sign| sign >= 0.0)
        }
        _ => {
            let sign = b.input::<i32>(2)?;
            b.map(sign, |sign| sign >= 0)
        }
    };
    with_word!(b.ty(), T => {
        let [x, y] = b.inputs::<T, 2>()?;
        let result = b.map3(first, x, y, |first, x, y| if first { x } else { y });
        b.result(result)
    })
}

pub fn classify(b: &mut Builder) -> Decoded {
    let value = widen(b, b.operand(0)?, b.ty())?[0];
    let least = least_normal(b.ty());
    let test: fn(f64, f64) -> bool = match b.instruction.suffixes().next() {
        Some("finite") => |value, _| value.is_finite(),
        Some("infinite") => |value, _| value.is_infinite(),
        Some("number") => |value, _| !value.is_nan(),
        Some("notanumber") => |value, _| value.is_nan(),
        // PTX counts zero as normal.
        Some("normal") => |value, least| value.is_finite() && (value == 0.0 || value.abs() >= least),
        Some("subnormal") => |value, least| value != 0.0 && value.abs() < least,
        _ => return unknown_form(),
    };
    let result = b.map(value, move |value| test(value, least));
    b.result(result)
}
