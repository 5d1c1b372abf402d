//! Branches, barriers, special registers, and instructions in which lanes read each other's values.

use super::operands::around_values;
use super::writer::{Attempt, Writer};
use super::{banks, targets};
use crate::sass::instruction::{Instruction, Operand, Value};

/// A slow path is called within this many instructions of the branch that chooses it.
const SLOW_CALL_SETUP: usize = 10;

/// Branches, calls and returns. `destination` is the copy of a function and the instruction in it.
pub fn flow(w: &mut Writer, destination: Option<(usize, usize)>) -> Attempt {
    Some(match w.current.opcode() {
        "BRA" if w.has("DIV") => gather(w),
        "BRX" | "BRXU" => switch(w),
        "CALL" if fails_assertion(w) => leave(w, "trap"),
        "BRA" | "CALL" | "RET" => destination
            .filter(|(_, index)| *index < w.code.instructions.len())
            .and_then(|(instance, index)| leave(w, &format!("bra{} L{instance}_{index}", likelihood(w, index)))),
        "EXIT" => leave(w, "exit"),
        _ => return None,
    })
}

pub fn lift(w: &mut Writer, opcode: &str) -> Attempt {
    Some(match opcode {
        "BPT" => leave(w, "trap"),
        "WARPSYNC" => gather(w),
        "BAR" => barrier(w),
        "B2R" => barrier_result(w),
        "UCGABAR_WAIT" => {
            w.emit_main("barrier.cluster.wait");
            Some(())
        }
        // It lasts until the barrier that the warp has just tried is ready, which is priced there.
        "NANOSLEEP" if w.has("SYNCS") => Some(()),
        "NANOSLEEP" => w
            .operands()
            .last()
            .and_then(|time| w.word(time, 0))
            .map(|time| w.emit_main(&format!("nanosleep.u32 {time}"))),
        "S2R" | "S2UR" | "CS2R" | "CS2UR" => special_register(w),
        "R2UR" => to_uniform(w),
        "SHFL" | "VOTE" | "VOTEU" | "MATCH" | "REDUX" | "CREDUX" | "ELECT" => across_lanes(w, opcode),
        "MOVM" | "LEPC" => w.opaque(1),
        "USETMAXREG" => {
            w.operands().iter().take_while(|each| each.is_predicate()).try_for_each(|granted| w.copy(granted, 'q', "1"))
        }
        // These order, hint or reconverge. They change no value that an address could depend on.
        "NOP" | "BSSY" | "BSYNC" | "BREAK" | "YIELD" | "MEMBAR" | "FENCE" | "ERRBAR" | "CGAERRBAR" | "CCTL"
        | "DEPBAR" | "LDGDEPBAR" | "WARPGROUP" | "UCGABAR_ARV" | "UTMACMDFLUSH" | "UTMACCTL" | "UTMAPF" | "UBLKPF"
        | "ACQBULK" | "PREEXIT" | "PMTRIG" | "ENDCOLLECTIVE" | "USETSHMSZ" => Some(()),
        "BMOV" => match w.operands().first().map(|first| &first.value) {
            Some(Value::Register { .. }) => w.opaque(1),
            _ => Some(()),
        },
        _ => return None,
    })
}

/// The suffix of a branch that chooses between ptxas' quick and slow code for a division or a root.
fn likelihood(w: &Writer, target: usize) -> &'static str {
    let calls_slow_path = |start: usize| {
        let is_jump = |each: &&Instruction| matches!(each.opcode(), "BRA" | "CALL" | "EXIT" | "RET" | "BSYNC");
        let call = w.code.instructions[start..].iter().take(SLOW_CALL_SETUP).find(is_jump);
        let callee = call.filter(|call| call.guard.is_none()).and_then(|call| call.operands.last()?.name());
        callee.is_some_and(|name| ["_slowpath", "_mediumpath", "_f64_full"].iter().any(|part| name.contains(part)))
    };
    match w.current.opcode() == "BRA" && w.current.guard.is_some() {
        true if calls_slow_path(w.index + 1) => ".likely",
        true if calls_slow_path(target) => ".unlikely",
        _ => "",
    }
}

/// Whether a call through a register goes to the handler of `assert`, whose address comes from bank 4.
fn fails_assertion(w: &Writer) -> bool {
    let setter = |of: &Operand, before: usize| {
        w.code.instructions[..before]
            .iter()
            .rposition(|each| each.operands.first().is_some_and(|to| to.value == of.value))
    };
    let callee = || {
        let load = setter(w.operands().first().filter(|_| w.has("ABS"))?, w.index)?;
        let Value::Constant { bank: 4, address } = &w.code.instructions[load].operands.get(1)?.value else {
            return None;
        };
        let index = address.registers.first().map(|index| w.code.instructions[setter(index, load)?].last_immediate());
        let offset = address.offset.wrapping_add(index.map_or(0, |index| index.unwrap_or(0)));
        w.resources.addresses.iter().find(|(at, _)| *at as i64 == offset).map(|(_, name)| *name)
    };
    callee().or_else(|| w.operands().last()?.name()) == Some("__assertfail")
}

/// A jump may have a predicate among its operands, besides its guard.
fn leave(w: &mut Writer, statement: &str) -> Option<()> {
    for condition in w.operands().iter().filter(|operand| operand.is_predicate()) {
        let condition = w.predicate(condition)?;
        w.restrict(&condition);
    }
    w.emit_main(statement);
    Some(())
}

fn gather(w: &mut Writer) -> Option<()> {
    let mask = w.operands().first().filter(|first| first.name().is_none() && !first.is_predicate());
    let mask = mask.map_or(Some("-1".into()), |mask| w.integer(mask))?;
    w.emit(&format!("bar.warp.sync {mask}"));
    Some(())
}

/// The operands add up to the distance from the next instruction.
fn switch(w: &mut Writer) -> Option<()> {
    let [distance, bias @ ..] = w.operands() else { return None };
    let bias = if let Some(Value::Bits(bias)) = bias.first().map(|bias| &bias.value) { *bias } else { 0 };
    let (distance, cases) = (w.word(distance, 0)?, Vec::from_iter(targets(w.code, w.current)));
    if cases.is_empty() || w.current.guard.is_some() {
        return None;
    }
    for target in cases {
        let expected = (w.code.instructions[target].address as i64 - w.current.address as i64 - 16).wrapping_sub(bias);
        let is_taken = w.compute('q', "setp.eq.u32", &[&distance, &(expected as u32).to_string()]);
        w.always(&format!("@{is_taken} bra L{}_{target}", w.instance));
    }
    w.emit("trap");
    Some(())
}

fn barrier(w: &mut Writer) -> Option<()> {
    let [_, values @ ([_] | [_, _]), vote] = around_values(w.operands()) else { return None };
    let values = values.iter().map(|value| w.word(value, 0)).collect::<Option<Vec<_>>>()?.join(", ");
    let statement = match (w.which(&["POPC", "AND", "OR"]), vote) {
        (Some(kind), [vote]) if kind == "popc" => format!("bar.red.popc.u32 %count, {values}, {}", w.predicate(vote)?),
        (Some(kind), [vote]) => format!("bar.red.{kind}.pred %result, {values}, {}", w.predicate(vote)?),
        _ => format!("bar.{} {values}", if w.has("ARV") { "arrive" } else { "sync" }),
    };
    w.emit_main(&statement);
    Some(())
}

fn barrier_result(w: &mut Writer) -> Option<()> {
    w.which(&["RESULT"])?;
    w.operands().iter().try_for_each(|result| {
        if result.is_predicate() { w.copy(result, 'q', "%result") } else { w.copy(result, 't', "%count") }
    })
}

fn special_register(w: &mut Writer) -> Option<()> {
    let [result, source] = w.operands() else { return None };
    let family = if w.current.opcode().starts_with('C') && !w.has("32") { 'w' } else { 't' };
    let axis =
        source.suffixes.first().map(|axis| axis.to_lowercase()).filter(|axis| matches!(axis.as_str(), "x" | "y" | "z"));
    let value = match source.name() {
        None => w.sized(source, family)?,
        Some("SR_TID") => format!("%tid.{}", axis?),
        Some("SR_CTAID") => format!("%ctaid.{}", axis?),
        Some("SR_LANEID") => "%laneid".into(),
        Some("SR_CgaCtaId") => "%cluster_ctarank".into(),
        Some(name @ ("SR_CLOCKLO" | "SR_GLOBALTIMERLO")) => {
            let time = w.temporary(family);
            let (bits, clock) =
                (if family == 'w' { 64 } else { 32 }, if name == "SR_CLOCKLO" { "clock64" } else { "globaltimer" });
            w.emit_main(&format!("mov.u{bits} {time}, %{clock}"));
            time
        }
        Some("SR_VIRTUALSMID") => "%smid".into(),
        Some("SR_VIRTID") => w.compute('t', "shl.b32", &["%warpid", "8"]),
        Some("SR_SWINHI") => banks::window(w, "shared", 0, true),
        Some(name @ ("SR_EQMASK" | "SR_LTMASK" | "SR_LEMASK" | "SR_GTMASK" | "SR_GEMASK")) => {
            format!("%lanemask_{}", name[3..5].to_lowercase())
        }
        Some(_) => w.compute(family, "opaque", &["0"]),
    };
    w.copy(result, family, &value)
}

/// Under a guard, one lane's value goes to the whole warp. The flag tells a lane that its own is another, so that a
/// loop can give each value its turn.
fn to_uniform(w: &mut Writer) -> Option<()> {
    let [flags, [result, source], _] = around_values(w.operands()) else { return None };
    let own = w.word(source, 0)?;
    let mut value = own.clone();
    if w.current.guard.is_some() || !flags.is_empty() {
        w.guard.clear();
        let holds = w.current.guard.as_ref().map_or(Some("%PT".to_owned()), |guard| w.predicate(guard))?;
        let lanes = w.compute('t', "vote.ballot.b32", &[&holds]);
        let lane = w.compute('t', "bfind.u32", &[&lanes]);
        value = w.compute('t', "shfl.idx.b32", &[&own, &lane, "31"]);
        w.guard = format!("@{} ", w.compute('q', "setp.ne.u32", &[&lanes, "0"]));
    }
    w.copy(result, 't', &value)?;
    flags.iter().try_for_each(|differs| w.set(differs, 'q', "setp.ne.u32", &[&own, &value]))
}

/// The lanes that take part are those that are active: `WARPSYNC` has gathered them.
fn across_lanes(w: &mut Writer, opcode: &str) -> Option<()> {
    let mode = w.which(&["UP", "DOWN", "BFLY", "IDX", "ANY", "ALL", "EQ", "SUM", "MIN", "MAX", "OR", "XOR"]);
    match (opcode, w.operands()) {
        ("SHFL", [inside, result, value, lane, bounds]) => {
            let inputs = [w.word(value, 0)?, w.word(lane, 0)?, w.word(bounds, 0)?].join(", ");
            let (result, inside) = (w.destination(result, 0)?, w.destination(inside, 0)?);
            w.emit_main(&format!("shfl.{}.b32 {result}|{inside}, {inputs}", mode?));
        }
        ("VOTE" | "VOTEU", [ballots @ .., result, vote]) => {
            let vote = w.predicate(vote)?;
            ballots.iter().try_for_each(|ballot| w.set(ballot, 't', "vote.ballot.b32", &[&vote]))?;
            w.set(result, 'q', &format!("vote.{}.pred", mode?.replace("eq", "uni")), &[&vote])?;
        }
        ("MATCH", [all @ .., result, value]) => {
            let (family, ty) = if w.has("U64") { ('w', "b64") } else { ('t', "b32") };
            let (value, mut results) = (w.sized(value, family)?, w.destination(result, 0)?);
            if let [all] = all {
                results = results + "|" + &w.destination(all, 0)?;
            }
            w.emit_main(&format!("match.{}.{ty} {results}, {value}", mode?));
        }
        ("REDUX" | "CREDUX", [result, value]) if !w.has("F32") => {
            let (value, operation) = (w.word(value, 0)?, mode.map_or("and".into(), |mode| mode.replace("sum", "add")));
            w.set(result, 't', &format!("redux.{operation}.{}", if w.has("S32") { "s32" } else { "u32" }), &[&value])?;
        }
        ("ELECT", [elected, leader, ..]) => {
            let (leader, elected) = (w.destination(leader, 0)?, w.destination(elected, 0)?);
            w.emit(&format!("elect {leader}|{elected}"));
        }
        _ => return None,
    }
    Some(())
}
