//! Instructions in which the lanes of a warp read each other's values.

use super::builder::{Builder, Decoded, Value, unknown_form};
use crate::interp::lanes::{LANES, Mask, Word, each_lane, first, mask_where, members};
use crate::interp::op::Action;
use crate::interp::registers::OFFERED;
use crate::ptx::{Opcode, Operand, Special};

/// Publishes `value` to the lanes in the member mask, which is operand `mask_index`, and waits for them. Returns all
/// published values, and each lane's set of partners.
fn exchange<W: Word>(b: &mut Builder, value: Value<W>, mask_index: usize) -> Decoded<(Value<W>, Value<Mask>)> {
    let synchronises = b.has("sync");
    let named = if synchronises { b.input::<Mask>(mask_index)? } else { b.constant(Mask::MAX) };
    b.put(OFFERED.holding::<W>(), value, false);
    (b.op.action, b.op.gathers) = (Action::Exchange, synchronises.then_some(named.0));
    let partners = b.rows(move |registers| each_lane(|lane| named.words(registers)[lane] & registers.present));
    Ok((Value::at(OFFERED), partners))
}

pub fn shuffle(b: &mut Builder) -> Decoded {
    let [value, operand, packed] = b.inputs::<u32, 3>()?;
    let (offered, _) = exchange(b, value, 3)?;
    let Some(mode) = b.which(&["up", "down", "bfly", "idx"]) else { return unknown_form() };
    let [up, down, butterfly] = ["up", "down", "bfly"].map(|name| name == mode);
    let own = b.read::<i32>(&Operand::Special(Special::Laneid, 0), b.ty())?;
    // The lane to read, or -1 where that would leave the segment.
    let source = b.map3(own, operand.cast::<i32>(), packed.cast::<i32>(), move |own, operand, packed| {
        let (operand, segment) = (operand & 31, packed >> 8 & 31);
        let bound = own & segment | packed & 31 & !segment;
        let indexed = if butterfly { own ^ operand } else { own & segment | operand & !segment };
        let source = if up {
            own.wrapping_sub(operand)
        } else if down {
            own.wrapping_add(operand)
        } else {
            indexed
        };
        if (up && source >= bound) || (!up && source <= bound) { source } else { -1 }
    });
    let in_range = (b.instruction.outputs.len() > 1).then(|| b.map(source, |source| source >= 0));
    let result = b.rows::<u32>(move |registers| {
        let (offered, sources) = (offered.words(registers), source.words(registers));
        each_lane(|lane| offered[if (sources[lane] as i32) < 0 { lane } else { sources[lane] as usize % LANES }])
    });
    b.result(result)?;
    in_range.map_or(Ok(()), |in_range| b.second_result(in_range))
}

pub fn vote(b: &mut Builder) -> Decoded {
    let predicate = b.input::<bool>(0)?;
    let (offered, partners) = exchange::<u32>(b, predicate.cast(), 1)?;
    let ayes = b.rows::<Mask>(move |registers| [registers.mask(offered.0); LANES]);
    let ayes = b.map2(ayes, partners, |ayes, partners| ayes & partners);
    let result = match b.which(&["ballot", "all", "any", "uni"]) {
        Some("ballot") => ayes,
        Some("all") => b.map2(ayes, partners, |ayes, partners| ayes == partners).cast(),
        Some("any") => b.map(ayes, |ayes| ayes != 0).cast(),
        Some(_) => b.map2(ayes, partners, |ayes, partners| ayes == 0 || ayes == partners).cast(),
        None => return unknown_form(),
    };
    b.result(result)
}

pub fn matching(b: &mut Builder) -> Decoded {
    let value = b.typed::<u64>(0)?;
    let (offered, partners) = exchange(b, value, 1)?;
    let alike = b.rows::<Mask>(move |registers| {
        let (offered, partners) = (offered.words(registers), partners.words(registers));
        each_lane(|lane| partners[lane] & mask_where(|other| offered[other] == offered[lane]))
    });
    if b.has("any") {
        return b.result(alike);
    }
    let unanimous = b.map2(alike, partners, |alike, partners| alike == partners);
    let result = b.map2(unanimous, partners, |unanimous, partners| if unanimous { partners } else { 0 });
    b.result(result)?;
    b.second_result(unanimous)
}

pub fn reduce(b: &mut Builder) -> Decoded {
    let combine: fn(u32, u32) -> u32 = match (b.which(&["add", "min", "max", "and", "or", "xor"]), b.ty().is_signed()) {
        _ if b.ty().is_float() => return unknown_form(),
        (Some("add"), _) => u32::wrapping_add,
        (Some("min"), false) => u32::min,
        (Some("max"), false) => u32::max,
        (Some("min"), true) => |x, y| (x as i32).min(y as i32) as u32,
        (Some("max"), true) => |x, y| (x as i32).max(y as i32) as u32,
        (Some("and"), _) => |x, y| x & y,
        (Some("or"), _) => |x, y| x | y,
        (Some(_), _) => |x, y| x ^ y,
        (None, _) => return unknown_form(),
    };
    let value = b.typed::<u32>(0)?;
    let (offered, partners) = exchange(b, value, 1)?;
    let result = b.rows::<u32>(move |registers| {
        let (offered, partners) = (offered.words(registers), partners.words(registers));
        let mut last = (0, 0);
        each_lane(|lane| {
            if last.0 != partners[lane] {
                last =
                    (partners[lane], members(partners[lane]).map(|other| offered[other]).reduce(combine).unwrap_or(0));
            }
            last.1
        })
    });
    b.result(result)
}

/// `activemask` returns the active lanes, and `elect` picks one of them.
pub fn active_lanes(b: &mut Builder) -> Decoded {
    let nothing = b.constant(0u32);
    let (_, partners) = exchange(b, nothing, 0)?;
    if b.instruction.opcode == Opcode::Activemask {
        return b.result(partners);
    }
    let leader = b.map(partners, |partners| first(partners) as u32);
    let elected =
        b.rows::<bool>(move |registers| each_lane(|lane| u32::from(leader.words(registers)[lane] == lane as u32)));
    b.write(b.destination(0)?, leader)?;
    b.second_result(elected)
}
