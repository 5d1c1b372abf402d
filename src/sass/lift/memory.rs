//! Loads, stores, atomics and asynchronous copies.

use super::banks;
use super::operands::around_values;
use super::writer::{Attempt, Term, Writer, register_name, vector};
use crate::sass::instruction::{Operand, Value};

pub fn lift(w: &mut Writer, opcode: &str) -> Attempt {
    Some(match opcode {
        "LDG" | "LDS" | "LDL" | "LD" => load(w, space_of(opcode)),
        "STG" | "STS" | "STL" | "ST" => store(w, space_of(opcode)),
        "ATOMG" | "ATOMS" | "ATOM" | "REDG" | "RED" => {
            atomic(w, if opcode == "RED" { ".global" } else { space_of(opcode) })
        }
        "LDC" | "LDCU" => constant(w),
        "LDGSTS" => copy(w),
        "LDSM" | "STSM" => matrix(w, opcode == "LDSM"),
        "QSPC" => query_space(w),
        "SYNCS" | "ARRIVES" => mbarrier(w),
        "UTMALDG" | "UTMASTG" => tensor_copy(w, opcode == "UTMALDG"),
        _ => return None,
    })
}

fn space_of(opcode: &str) -> &'static str {
    match opcode.as_bytes().last() {
        Some(b'G') => ".global",
        Some(b'S') => ".shared",
        Some(b'L') => ".local",
        _ => "",
    }
}

/// The type of each register that is moved, and how many there are.
fn size(w: &Writer) -> (String, u32) {
    let words = if w.has("128") {
        4
    } else if w.has("64") {
        2
    } else {
        1
    };
    (w.which(&["U8", "S8", "U16", "S16"]).unwrap_or("b32".into()), words)
}

fn access_type(w: &Writer) -> String {
    match size(w) {
        (ty, 1) => ty,
        (ty, words) => format!("v{words}.{ty}"),
    }
}

fn coherence(w: &Writer) -> &'static str {
    match w.has("STRONG") && (w.has("GPU") || w.has("SYS")) {
        true => ".relaxed.gpu",
        false => w.if_has("NA", ".L1::no_allocate"),
    }
}

/// The base and the offset. Global and generic addresses have 64 bits, unless a register is marked `.U32`.
fn base_and_offset(w: &mut Writer, operand: &Operand, space: &str) -> Option<(Term, i64)> {
    let Value::Memory(address) = &operand.value else { return None };
    let is_wide = matches!(space, ".global" | "");
    let mut sum: Option<Term> = None;
    for register in &address.registers {
        let mut term = if is_wide && !register.has("U32") { w.pair(register) } else { register_name(register, 0) }?;
        if let Some(scale) = ["4", "8", "16"].into_iter().find(|scale| register.has(&format!("X{scale}"))) {
            term = w.compute('t', "mul.lo.u32", &[&term, scale]);
        }
        sum = Some(match sum {
            Some(sum) if is_wide => w.compute('w', "add.u64", &[&sum, &term]),
            Some(sum) => w.compute('t', "add.u32", &[&sum, &term]),
            None => term,
        });
    }
    Some((sum.unwrap_or("0".into()), address.offset))
}

fn address(w: &mut Writer, operand: &Operand, space: &str) -> Option<Term> {
    base_and_offset(w, operand, space).map(|(base, offset)| format!("[{base}+{offset}]"))
}

/// The first word of a spill's place on the stack. A spilled value travels in a register, as it did in the PTX, so
/// that spills neither hide a loop's counter nor tie unrelated values together.
fn spill_slot(w: &Writer, operand: &Operand, space: &str) -> Option<i64> {
    let Value::Memory(address) = &operand.value else { return None };
    let [base] = &address.registers[..] else { return None };
    let is_spill = space == ".local" && (w.only_spills || (w.current.is_spill() && w.instance == 0));
    (is_spill && register_name(base, 0)? == "%R1" && (0..1 << 20).contains(&address.offset))
        .then_some(address.offset / 4)
}

fn load(w: &mut Writer, space: &str) -> Option<()> {
    let [_, [result, source], conditions] = around_values(w.operands()) else { return None };
    for condition in conditions {
        let condition = w.predicate(condition)?;
        w.restrict(&condition);
    }
    let (place, words) = (address(w, source, space)?, size(w).1);
    let mnemonic = format!("ld{}{space}", coherence(w));
    if let Some(slot) = spill_slot(w, source, space) {
        let unused = vector((0..words).map(|_| w.temporary('t')).collect());
        w.emit_main(&format!("{mnemonic}.{} {unused}, {place}", access_type(w)));
        for word in 0..words {
            let register = w.destination(result, word)?;
            w.emit(&format!("mov.b32 {register}, %slot{}", slot + i64::from(word)));
        }
    } else if words == 2 {
        // As one value, it is known to be a possible pointer.
        let wide = w.temporary('w');
        w.emit_main(&format!("{mnemonic}.b64 {wide}, {place}"));
        w.copy(result, 'w', &wide)?;
    } else {
        let results = w.destinations(result, words)?;
        w.emit_main(&format!("{mnemonic}.{} {results}, {place}", access_type(w)));
    }
    Some(())
}

fn store(w: &mut Writer, space: &str) -> Option<()> {
    let [target, source] = w.operands() else { return None };
    let (place, words) = (address(w, target, space)?, size(w).1);
    let mut values = w.words(source, words)?;
    if let Some(slot) = spill_slot(w, target, space) {
        for word in 0..words {
            let value = w.word(source, word)?;
            w.emit(&format!("mov.b32 %slot{}, {value}", slot + i64::from(word)));
        }
        values = vector(vec!["0".to_owned(); words as usize]);
    }
    w.emit_main(&format!("st{space}.{} {place}, {values}", access_type(w)));
    Some(())
}

fn atomic(w: &mut Writer, space: &str) -> Option<()> {
    let at = w.operands().iter().position(|operand| matches!(operand.value, Value::Memory(_)))?;
    let (results, [target, sources @ ..]) = w.operands().split_at(at) else { return None };
    if w.has("128") || w.current.modifiers().any(|word| matches!(word, "F32x2" | "F32x4" | "F16x4" | "F16x8")) {
        return None;
    }
    let named = w.which(&["F32", "F64", "F16x2", "BF16x2", "S32", "S64"]);
    let ty = named.unwrap_or(if w.has("64") { "u64" } else { "u32" }.into());
    let family = if ty.ends_with("64") { 'w' } else { 't' };
    let operation = match w
        .which(&["POPC", "CAST", "ADD", "MIN", "MAX", "INC", "DEC", "AND", "OR", "XOR", "EXCH", "CAS"])?
        .as_str()
    {
        "popc" => "add".to_owned(),
        "cast" => "cas".to_owned(),
        other => other.to_owned(),
    };
    let mut values = sources.iter().map(|source| w.sized(source, family)).collect::<Option<Vec<_>>>()?;
    values.extend(w.has("POPC").then(|| "1".to_owned()));
    if ty.starts_with('f') && values.iter().any(|value| !value.starts_with('%') && value != "0") {
        return None;
    }
    let (place, old) = (address(w, target, space)?, w.temporary(family));
    let result = results.iter().rfind(|result| !matches!(result.value, Value::True | Value::Zero));
    let (name, output) =
        if result.is_some() || operation == "cas" { ("atom", format!("{old}, ")) } else { ("red", String::new()) };
    w.emit_main(&format!("{name}{space}.{operation}.{ty} {output}{place}, {}", values.join(", ")));
    let Some(result) = result else { return Some(()) };
    if !w.has("CAST") {
        return w.copy(result, family, &old);
    }
    // It tells only whether it stored.
    let has_stored = w.compute('q', &format!("setp.eq.{ty}"), &[&old, values.first()?]);
    if result.is_predicate() {
        w.copy(result, 'q', &has_stored)
    } else {
        w.set(result, 't', "selp.b32", &["1", "0", &has_stored])
    }
}

fn constant(w: &mut Writer) -> Option<()> {
    let [result, source @ Operand { value: Value::Constant { bank, address }, .. }] = w.operands() else { return None };
    let (ty, words) = size(w);
    if address.registers.is_empty() && ty == "b32" {
        let (values, results) = (w.words(source, words)?, w.destinations(result, words)?);
        w.emit(&format!("mov.b32 {results}, {values}"));
    } else {
        let (place, results) = (banks::indexed(w, *bank, address, 0)?, w.destinations(result, words)?);
        w.emit_main(&format!(
            "ld.{}.{} {results}, {place}",
            if *bank == 0 { "param" } else { "const" },
            access_type(w)
        ));
    }
    Some(())
}

/// Where the predicate is false, nothing is read and zeros are written.
fn copy(w: &mut Writer) -> Option<()> {
    let [_, [to, from], conditions] = around_values(w.operands()) else { return None };
    let bytes = 4 * size(w).1;
    let (to, (mut base, offset)) = (address(w, to, ".shared")?, base_and_offset(w, from, ".global")?);
    // The low bits of the address then say how many bytes are zeros.
    if w.has("ZFILL") {
        base = w.compute('w', "and.b64", &[&base, &format!("-{bytes}")]);
    }
    let mut taken = bytes.to_string();
    for condition in conditions {
        let condition = w.predicate(condition)?;
        taken = w.compute('t', "selp.b32", &[&taken, "0", &condition]);
    }
    w.emit_main(&format!(
        "cp.async.{}.shared.global {to}, [{base}+{offset}], {bytes}, {taken}",
        if w.has("BYPASS") { "cg" } else { "ca" }
    ));
    Some(())
}

fn matrix(w: &mut Writer, loads: bool) -> Option<()> {
    let [first, second] = w.operands() else { return None };
    let count = if w.has("4") {
        4
    } else if w.has("2") {
        2
    } else {
        1
    };
    let suffixes = format!("sync.aligned.m8n8.x{count}{}.shared.b16", w.if_has("MT88", ".trans"));
    let statement = match loads {
        true => format!("ldmatrix.{suffixes} {}, {}", w.destinations(first, count)?, address(w, second, ".shared")?),
        false => format!("stmatrix.{suffixes} {}, {}", address(w, first, ".shared")?, w.words(second, count)?),
    };
    w.emit_main(&statement);
    Some(())
}

fn query_space(w: &mut Writer) -> Option<()> {
    let [result, _, place] = w.operands() else { return None };
    let space = space_of(w.current.modifiers().last()?);
    let (base, _) = base_and_offset(w, place, "")?;
    w.set(result, 'q', &format!("isspacep{space}"), &[&base])
}

fn mbarrier(w: &mut Writer) -> Option<()> {
    let at = w.operands().iter().position(|operand| matches!(operand.value, Value::Memory(_)))?;
    let (results, [barrier, values @ ..]) = w.operands().split_at(at) else { return None };
    let (place, value) =
        (address(w, barrier, ".shared")?, values.first().map_or(Some("0".into()), |value| w.word(value, 0))?);
    let token = w.temporary('w');
    let statement = match w.current.modifiers().next()? {
        "CCTL" => format!("mbarrier.inval.shared.b64 {place}"),
        "LDGSTSBAR" => format!("cp.async.mbarrier.arrive{}.shared.b64 {place}", w.if_has("ARVCNT", ".noinc")),
        // The lower word holds twice the complement of the count.
        "EXCH" => {
            let complement = w.compute('t', "shr.u32", &[&value, "1"]);
            let count = w.compute('t', "sub.u32", &["0x100000", &complement]);
            w.once_for_the_warp();
            format!("mbarrier.init.shared.b64 {place}, {count}")
        }
        "PHASECHK" => {
            let (parity, result) = (w.compute('t', "shr.u32", &[&value, "31"]), w.destination(results.first()?, 0)?);
            format!(
                "mbarrier.{}_wait.parity.shared.b64 {result}, {place}, {parity}",
                if w.has("TRYWAIT") { "try" } else { "test" }
            )
        }
        // A modifier such as `A1T0` gives the arrivals and the expected bytes: 0, 1 or the register.
        "ARRIVE" => {
            let (operation, amount) = match w.current.modifiers().last()? {
                "A1T0" => ("arrive", "1"),
                "ART0" => ("arrive", &*value),
                "A0TR" => ("expect_tx", &*value),
                "A0TX" => ("complete_tx", &*value),
                "TRANS64" | "RED" => ("arrive.expect_tx", &*value),
                _ => return None,
            };
            w.emit_main(&format!("mbarrier.{operation}.shared.b64 {token}, {place}, {amount}"));
            return w.copy(results.first()?, 'w', &token);
        }
        _ => return None,
    };
    w.emit_main(&statement);
    Some(())
}

/// The first operand names a run of uniform registers: the tile, for a load the barrier, and the coordinates.
fn tensor_copy(w: &mut Writer, loads: bool) -> Option<()> {
    let [Operand { value: Value::Memory(run), .. }, map, ..] = w.operands() else { return None };
    let rank = w.which(&["1D", "2D", "3D", "4D", "5D"]).filter(|_| w.current.modifiers().count() == 1)?;
    let register = |word: u32| register_name(run.registers.first()?, word);
    let first = 1 + u32::from(loads);
    let coordinates = vector((first..first + rank[..1].parse::<u32>().ok()?).map(register).collect::<Option<_>>()?);
    let (tile, barrier, (map, _)) = (register(0)?, register(1)?, base_and_offset(w, map, "")?);
    w.once_for_the_warp();
    w.emit_main(&match loads {
true => format!("cp.async.bulk.tensor.{rank}.shared::cluster.global.mbarrier::complete_tx::bytes [{tile}], [{map}, {coordinates}], [{barrier}]"),
false => format!("cp.async.bulk.tensor.{rank}.global.shared::cta.bulk_group [{map}, {coordinates}], [{tile}]"),
});
    Some(())
}
