//! Atomics and reductions, applied lane by lane from the lowest.

use super::access::request;
use super::builder::{Builder, Decoded, unknown_form};
use super::operands::extend;
use crate::interp::ieee::{FloatFormat, least_normal, sum_to_odd};
use crate::ptx::{Opcode, Rounding, Space, Type};

const OPERATIONS: [&str; 10] = ["add", "min", "max", "and", "or", "xor", "inc", "dec", "exch", "cas"];

/// From the old value and the operands, to the new value.
type Update = Box<dyn Fn(u64, u64, u64, Space) -> u64 + Send + Sync>;

pub fn atomic(b: &mut Builder) -> Decoded {
    let Some(operation) = b.which(&OPERATIONS).filter(|_| (16..=64).contains(&b.ty().bits())) else {
        return unknown_form();
    };
    let sources = b.operand(1)?.elements();
    let (ty, request) = request(b, sources.len(), true)?;
    let (address, update) = (b.address(0, request.space)?, update(operation, ty)?);
    let replacement = if operation == "cas" { b.typed::<u64>(2)? } else { b.constant(0) };
    let elements = sources.iter().map(|source| Ok((b.read::<u64>(source, ty)?, b.temporary::<u64>())));
    let elements = elements.collect::<Decoded<Vec<_>>>()?;
    let olds: Vec<_> = elements.iter().map(|(_, old)| *old).collect();
    let bytes = ty.bytes() as usize;
    b.effect(move |registers, spaces, lanes| {
        for access in spaces.locate(request, &address.of_lanes(registers), lanes)? {
            let (space, lanes) = (spaces.accesses[access].space, spaces.accesses[access].lanes);
            for (&(operand, old), skip) in elements.iter().zip((0..).step_by(bytes)) {
                let (operands, replacements) = (operand.words(registers), replacement.words(registers));
                let change = |lane: usize, old| update(old, operands[lane], replacements[lane], space);
                let olds = match bytes {
                    ..=2 => spaces.update::<2>(access, skip, change),
                    4 => spaces.update::<4>(access, skip, change),
                    _ => spaces.update::<8>(access, skip, change),
                };
                registers.write(old.0, &olds, lanes);
            }
        }
        Ok(())
    });
    if b.instruction.opcode == Opcode::Red {
        return Ok(());
    }
    b.op.polls = b.instruction.writes().any(|register| b.is_read[register.index()]);
    let results = b.destination(0)?.elements();
    results.iter().zip(olds).try_for_each(|(result, old)| b.write(result, old))
}

fn update(operation: &str, ty: Type) -> Decoded<Update> {
    if ty.is_float() && operation != "exch" {
        return float_update(operation, ty);
    }
    let combine: fn(u64, u64, u64) -> u64 = match (operation, ty.is_signed()) {
        ("add", _) => |old, x, _| old.wrapping_add(x),
        ("min", false) => |old, x, _| old.min(x),
        ("max", false) => |old, x, _| old.max(x),
        ("min", true) => |old, x, _| (old as i64).min(x as i64) as u64,
        ("max", true) => |old, x, _| (old as i64).max(x as i64) as u64,
        ("and", _) => |old, x, _| old & x,
        ("or", _) => |old, x, _| old | x,
        ("xor", _) => |old, x, _| old ^ x,
        ("inc", _) => |old, limit, _| if old >= limit { 0 } else { old + 1 },
        ("dec", _) => |old, limit, _| if old == 0 || old > limit { limit } else { old - 1 },
        ("exch", _) => |_, x, _| x,
        _ => |old, expected, new| if old == expected { new } else { old },
    };
    Ok(Box::new(move |old, x, y, _| combine(extend(old, ty), x, y)))
}

fn float_update(operation: &str, ty: Type) -> Decoded<Update> {
    let combine: fn(f64, f64) -> f64 = match operation {
        "add" if ty == Type::F64 => {
            return Ok(Box::new(|old, x, _, _| (f64::from_bits(old) + f64::from_bits(x)).to_bits()));
        }
        "add" => |old, x| sum_to_odd(old, x, false),
        "min" => f64::min,
        "max" => f64::max,
        _ => return unknown_form(),
    };
    let Some(format) = FloatFormat::of(ty) else { return unknown_form() };
    // The adder in L2 flushes single-precision subnormals; that for shared memory does not.
    let least_in_l2 = if ty == Type::F32 { least_normal(ty) } else { 0.0 };
    Ok(Box::new(move |old, x, _, space| {
        let least = if space == Space::Global { least_in_l2 } else { 0.0 };
        let flush = |value: f64| if value.abs() < least { 0f64.copysign(value) } else { value };
        let part = |shift: u32| {
            let [old, x] = [old, x].map(|bits| flush(format.decode((bits >> shift) as u32)));
            u64::from(format.encode(flush(combine(old, x)), Rounding::NearestEven, false)) << shift
        };
        if ty.is_pair() { part(0) | part(16) } else { part(0) }
    }))
}
