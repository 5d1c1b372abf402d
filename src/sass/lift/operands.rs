//! Reads an instruction's operands into PTX's terms, and writes its results.

use super::banks;
use super::writer::{Term, Writer, predicate_name, register_name, vector};
use crate::sass::instruction::{Operand, Value};

impl Writer<'_> {
    /// Word `word` of an operand, without its sign.
    pub fn word(&mut self, operand: &Operand, word: u32) -> Option<Term> {
        match &operand.value {
            Value::Register { .. } => register_name(operand, word),
            Value::Zero => Some("0".to_owned()),
            Value::Bits(bits) => Some((bits.wrapping_shr(32 * word) as u32).to_string()),
            Value::Float(value) => Some((*value as f32).to_bits().to_string()),
            Value::Constant { bank, address } => banks::constant(self, *bank, address, word),
            Value::Name(name) => banks::half_of_address(self, name),
            _ => None,
        }
    }

    /// A sum or a difference, so that a counter is still seen to advance by a constant.
    pub fn signed(&mut self, operand: &Operand, family: char, term: Term) -> Term {
        let subtract = if family == 'w' { "sub.u64" } else { "sub.u32" };
        match (operand.is_negated, operand.is_inverted) {
            (false, false) => term,
            (is_negated, _) => self.compute(family, subtract, &[if is_negated { "0" } else { "-1" }, &term]),
        }
    }

    pub fn integer(&mut self, operand: &Operand) -> Option<Term> {
        let word = self.word(operand, 0)?;
        Some(self.signed(operand, 't', word))
    }

    /// The 64 bits of an operand, without its sign.
    pub fn pair(&mut self, operand: &Operand) -> Option<Term> {
        Some(match operand.value {
            Value::Zero => "0".to_owned(),
            Value::Bits(bits) => bits.to_string(),
            Value::Float(value) => (value.to_bits() as i64).to_string(),
            _ => {
                let (low, high) = (self.word(operand, 0)?, self.word(operand, 1)?);
                self.pack(&low, &high)
            }
        })
    }

    /// An integer of the family `t` or `w`.
    pub fn sized(&mut self, operand: &Operand, family: char) -> Option<Term> {
        let bits = if family == 'w' { self.pair(operand) } else { self.word(operand, 0) }?;
        Some(self.signed(operand, family, bits))
    }

    /// A single in the family `t`, and a double in `w`.
    pub fn float(&mut self, operand: &Operand, family: char) -> Option<Term> {
        let (bits, ty) = if family == 'w' { (self.pair(operand)?, "f64") } else { (self.word(operand, 0)?, "f32") };
        let mut value = match bits.parse::<i64>() {
            Ok(bits) if family == 'w' => format!("0d{bits:016x}"),
            Ok(bits) => format!("0f{bits:08x}"),
            Err(_) => bits,
        };
        for (applies, name) in [(operand.is_absolute, "abs"), (operand.is_negated, "neg")] {
            if applies {
                value = self.compute(family, &format!("{name}.{ty}"), &[&value]);
            }
        }
        Some(value)
    }

    pub fn predicate(&mut self, operand: &Operand) -> Option<Term> {
        let name = predicate_name(operand)?;
        Some(if operand.is_inverted { self.compute('q', "not.pred", &[&name]) } else { name })
    }

    /// Word `word` of a result. Where it is discarded, a temporary.
    pub fn destination(&mut self, operand: &Operand, word: u32) -> Option<Term> {
        match operand.value {
            Value::Zero => Some(self.temporary('t')),
            Value::True => Some(self.temporary('q')),
            Value::Predicate { .. } => predicate_name(operand),
            _ => register_name(operand, word),
        }
    }

    pub fn destinations(&mut self, operand: &Operand, words: u32) -> Option<Term> {
        Some(vector((0..words).map(|word| self.destination(operand, word)).collect::<Option<_>>()?))
    }

    pub fn words(&mut self, operand: &Operand, words: u32) -> Option<Term> {
        Some(vector((0..words).map(|word| self.word(operand, word)).collect::<Option<_>>()?))
    }

    /// Writes the result of a statement to an operand: to one register or predicate, or in the family `w` to a pair.
    pub fn set(&mut self, operand: &Operand, family: char, mnemonic: &str, inputs: &[&str]) -> Option<()> {
        let statement = if family == 'w' {
            let wide = self.compute('w', mnemonic, inputs);
            format!("mov.b64 {}, {wide}", self.destinations(operand, 2)?)
        } else {
            format!("{mnemonic} {}, {}", self.destination(operand, 0)?, inputs.join(", "))
        };
        self.emit(&statement);
        Some(())
    }

    pub fn copy(&mut self, operand: &Operand, family: char, value: &str) -> Option<()> {
        let statement = match family {
            _ if matches!(operand.value, Value::True | Value::Zero) => return Some(()),
            'w' => format!("mov.b64 {}, {value}", self.destinations(operand, 2)?),
            'q' => format!("mov.pred {}, {value}", self.destination(operand, 0)?),
            _ => format!("mov.b32 {}, {value}", self.destination(operand, 0)?),
        };
        self.emit(&statement);
        Some(())
    }

    /// The first `results` operands get values that the interpreter cannot compute from the others.
    pub fn opaque(&mut self, results: usize) -> Option<()> {
        let (outputs, inputs) = self.operands().split_at_checked(results)?;
        let outputs = outputs.iter().map(|operand| self.destination(operand, 0)).collect::<Option<_>>()?;
        let inputs = inputs.iter().filter_map(|operand| register_name(operand, 0));
        self.emit(&format!("opaque {}", [vector(outputs)].into_iter().chain(inputs).collect::<Vec<_>>().join(", ")));
        Some(())
    }
}

/// Splits operands into the predicates at their start, the values, and the predicates at their end.
pub fn around_values(operands: &[Operand]) -> [&[Operand]; 3] {
    let (before, rest) = operands.split_at(operands.iter().take_while(|each| each.is_predicate()).count());
    let (values, after) = rest.split_at(rest.iter().take_while(|each| !each.is_predicate()).count());
    [before, values, after]
}
