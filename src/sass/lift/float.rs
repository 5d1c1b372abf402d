//! Floating-point arithmetic and conversions.

use super::integer::{choose_extreme, set_predicates};
use super::operands::around_values;
use super::writer::{Attempt, Writer};
use crate::sass::instruction::Value;

pub const TESTS: [&str; 14] =
    ["LT", "LE", "GT", "GE", "EQ", "NE", "LTU", "LEU", "GTU", "GEU", "EQU", "NEU", "NUM", "NAN"];
const INTEGERS: [&str; 8] = ["U8", "S8", "U16", "S16", "U32", "S32", "U64", "S64"];
const FLOATS: [&str; 4] = ["F16", "BF16", "F32", "F64"];

pub fn lift(w: &mut Writer, opcode: &str) -> Attempt {
    Some(match opcode {
        "FADD" | "FMUL" | "FFMA" => arithmetic(w, 't'),
        "DADD" | "DMUL" | "DFMA" => arithmetic(w, 'w'),
        "DSETP" if w.has("MIN") || w.has("MAX") => w.opaque(2),
        "FSETP" | "DSETP" | "FSET" => compare(w, if opcode == "DSETP" { 'w' } else { 't' }),
        "FSEL" | "FMNMX" | "FMNMX3" => select(w, opcode == "FSEL"),
        // It sends a division with extreme exponents down a slow path, which is left out.
        "FCHK" => w.operands().first().and_then(|result| w.copy(result, 'q', "0")),
        "MUFU" => special(w),
        "I2F" | "I2FP" | "F2I" | "F2F" | "FRND" => convert(w, opcode),
        "F2IP" => w.opaque(1),
        _ => return None,
    })
}

fn type_of(family: char) -> &'static str {
    if family == 'w' { "f64" } else { "f32" }
}

fn rounding(w: &Writer) -> String {
    w.which(&["RM", "RP", "RZ"]).unwrap_or("rn".into())
}

fn arithmetic(w: &mut Writer, family: char) -> Option<()> {
    let (result, sources) = w.operands().split_first()?;
    let mut terms = sources.iter().map(|source| w.float(source, family)).collect::<Option<Vec<_>>>()?;
    let scales = [("D2", "0.5"), ("D4", "0.25"), ("D8", "0.125"), ("M2", "2.0"), ("M4", "4.0"), ("M8", "8.0")];
    if let Some((_, factor)) = scales.into_iter().find(|(modifier, _)| w.has(modifier)) {
        terms[0] = w.compute('t', "mul.f32", &[terms.first()?, factor]);
    }
    let name = ["add", "mul", "fma"].into_iter().find(|name| w.current.opcode().contains(&name.to_uppercase()))?;
    let mnemonic =
        format!("{name}.{}{}{}.{}", rounding(w), w.if_has("FTZ", ".ftz"), w.if_has("SAT", ".sat"), type_of(family));
    w.set(result, family, &mnemonic, &Vec::from_iter(terms.iter().map(String::as_str)))
}

fn compare(w: &mut Writer, family: char) -> Option<()> {
    let [results, [sets @ .., a, b], [other]] = around_values(w.operands()) else { return None };
    let (x, y) = (w.float(a, family)?, w.float(b, family)?);
    let (test, ty) = (w.which(&TESTS)?, format!("{}{}", w.if_has("FTZ", "ftz."), type_of(family)));
    let [result] = sets else { return set_predicates(w, results, &test, &ty, [&x, &y], other) };
    let (join, other) = (w.which(&["AND", "OR", "XOR"])?, w.predicate(other)?);
    let holds = w.compute('q', &format!("setp.{test}.{join}.{ty}"), &[&x, &y, &other]);
    w.set(result, 't', "selp.b32", &[if w.has("BF") { "0x3f800000" } else { "-1" }, "0", &holds])
}

fn select(w: &mut Writer, is_by_predicate: bool) -> Option<()> {
    let [_, [result, values @ ..], [choice]] = around_values(w.operands()) else { return None };
    let terms = values.iter().map(|value| w.float(value, 't')).collect::<Option<Vec<_>>>()?;
    if let ([a, b], true) = (&terms[..], is_by_predicate) {
        let choice = w.predicate(choice)?;
        return w.set(result, 't', "selp.b32", &[a, b, &choice]);
    }
    let value = choose_extreme(w, 't', if w.has("NAN") { "NaN.f32" } else { "f32" }, terms, choice)?;
    w.copy(result, 't', &value)
}

fn special(w: &mut Writer) -> Option<()> {
    let [result, source] = w.operands() else { return None };
    let name = match w.current.mnemonic.strip_prefix("MUFU.")? {
        name @ ("RCP64H" | "RSQ64H") => {
            let high = match source.value {
                Value::Float(value) => (value.to_bits() >> 32).to_string(),
                _ => w.float(source, 't')?,
            };
            let value = w.pack("0", &high);
            let value = w.compute('w', if name == "RCP64H" { "rcp.rn.f64" } else { "rsqrt.approx.f64" }, &[&value]);
            let [_, high] = w.unpack(&value);
            return w.copy(result, 't', &high);
        }
        "RSQ" => "rsqrt".to_owned(),
        name @ ("RCP" | "SQRT" | "EX2" | "LG2" | "SIN" | "COS" | "TANH") => name.to_lowercase(),
        _ => return w.opaque(1),
    };
    let mut value = w.float(source, 't')?;
    // The unit takes angles in turns.
    if name == "sin" || name == "cos" {
        value = w.compute('t', "mul.f32", &[&value, &std::f64::consts::TAU.to_string()]);
    }
    w.set(result, 't', &format!("{name}.approx.f32"), &[&value])
}

fn convert(w: &mut Writer, opcode: &str) -> Option<()> {
    let [result, source] = w.operands() else { return None };
    let floats: Vec<String> =
        w.current.modifiers().filter(|word| FLOATS.contains(word)).map(str::to_lowercase).collect();
    let (float, integer) = (floats.first().map_or("f32", String::as_str), w.which(&INTEGERS).unwrap_or("s32".into()));
    let whole =
        [("TRUNC", ".rzi"), ("FLOOR", ".rmi"), ("CEIL", ".rpi")].into_iter().find(|(modifier, _)| w.has(modifier));
    let (whole, nearest) = (whole.map_or(".rni", |(_, suffix)| suffix), format!(".{}", rounding(w)));
    let (mode, to, from) = match (opcode, floats.get(1).map(String::as_str)) {
        ("F2I", _) => (whole, &*integer, float),
        ("FRND", _) => (whole, float, float),
        ("F2F", Some(from)) => (if float == "f64" { "" } else { &*nearest }, float, from),
        ("F2F", None) => return None,
        _ => (&*nearest, float, &*integer),
    };
    let [to_family, from_family] = [to, from].map(|ty| if ty.ends_with("64") { 'w' } else { 't' });
    let mut value =
        if matches!(from, "f32" | "f64") { w.float(source, from_family) } else { w.sized(source, from_family) }?;
    if let Some((_, places)) =
        [("B1", "8"), ("B2", "16"), ("H1", "16"), ("B3", "24")].into_iter().find(|(part, _)| source.has(part))
    {
        value = w.compute('t', "shr.u32", &[&value, places]);
    }
    w.set(result, to_family, &format!("cvt{mode}.{to}.{from}"), &[&value])
}
