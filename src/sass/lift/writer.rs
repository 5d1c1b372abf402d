//! Writes the PTX of one instruction after another.

use std::fmt::Write;

use crate::sass::cubin::Resources;
use crate::sass::instruction::{Instruction, Operand, Value};
use crate::sass::listing::Code;

/// A register or a literal of PTX.
pub type Term = String;

/// `None` where an instruction is not of a family, and `Some(None)` where it is, but its form is unknown.
pub type Attempt = Option<Option<()>>;

/// Temporaries of 32 bits, of 64, and predicates. `carry` has the carry of each predicate as a number, and `low` the
/// operands of a comparison of lower words. `slot` has the words of the stack that only spills use.
pub const REGISTERS: &str = ".reg .b32 %R<1024>, %UR<1024>, %t<4096>, %carry<16>, %low<32>, %slot<1048576>, %count;\n\
    .reg .b64 %w<4096>; .reg .pred %P<8>, %UP<8>, %q<4096>, %PT, %result;";

pub struct Writer<'a> {
    pub code: &'a Code<'a>,
    pub resources: &'a Resources<'a>,
    pub current: &'a Instruction,
    /// The current instruction's index, and the copy of the function that it is in.
    pub index: usize,
    pub instance: usize,
    pub text: String,
    pub statements: usize,
    /// See `Lifted::main`.
    pub main: usize,
    /// Whether the stack is only ever addressed at fixed offsets, so that all of it holds spills.
    pub only_spills: bool,
    pub computes_products: bool,
    /// Such as `@!%P0 `.
    pub guard: String,
    has_main: bool,
    temporaries: usize,
}

impl<'a> Writer<'a> {
    pub fn new(code: &'a Code<'a>, resources: &'a Resources<'a>) -> Self {
        let is_stack_pointer = |operand: &Operand| operand.value == Value::Register { is_uniform: false, index: 1 };
        let uses = code.instructions.iter().flat_map(|each| &each.operands).filter(|operand| is_stack_pointer(operand));
        let is_narrow = |each: &Instruction| {
            matches!(each.opcode(), "LDL" | "STL")
                && each.modifiers().any(|word| matches!(word, "U8" | "S8" | "U16" | "S16"))
        };
        // The prologue names the stack pointer three times: it loads it, and then lowers it.
        let only_spills = uses.count() <= 3 && !code.instructions.iter().any(is_narrow);
        let (text, guard) = Default::default();
        Self {
            code,
            resources,
            current: &code.instructions[0],
            index: 0,
            instance: 0,
            text,
            statements: 0,
            main: 0,
            only_spills,
            computes_products: false,
            guard,
            has_main: false,
            temporaries: 0,
        }
    }

    /// A loop is fast-forwarded just after its first statement, so that one does nothing.
    pub fn label(&mut self, instance: usize, index: usize) {
        _ = write!(self.text, "L{instance}_{index}: ");
        self.always("pmevent 0");
    }

    /// Writes what `lift` makes of an instruction, and says whether it was known.
    pub fn instruction(&mut self, index: usize, instance: usize, lift: impl FnOnce(&mut Self) -> Option<()>) -> bool {
        (self.current, self.index, self.instance) = (&self.code.instructions[index], index, instance);
        (self.temporaries, self.has_main) = (0, false);
        self.guard = self
            .current
            .guard
            .as_ref()
            .and_then(|guard| Some(format!("@{}{} ", if guard.is_inverted { "!" } else { "" }, predicate_name(guard)?)))
            .unwrap_or_default();
        let (guard, length, statements) = (self.guard.clone(), self.text.len(), self.statements);
        let is_known = lift(self).is_some() && self.temporaries < 4096;
        if !is_known {
            self.text.truncate(length);
            (self.statements, self.has_main, self.guard) = (statements, false, guard);
            self.emit("unknown");
        } else if self.statements == statements {
            self.emit("pmevent 0");
        }
        if !self.has_main {
            self.main = self.statements - 1;
        }
        self.text.push('\n');
        is_known
    }

    /// A statement that runs whatever the instruction's guard.
    pub fn always(&mut self, statement: &str) {
        _ = write!(self.text, "{statement}; ");
        self.statements += 1;
    }

    pub fn emit(&mut self, statement: &str) {
        self.text += &self.guard;
        self.always(statement);
    }

    pub fn emit_main(&mut self, statement: &str) {
        (self.main, self.has_main) = (self.statements, true);
        self.emit(statement);
    }

    /// `family` is `t`, `w` or `q`.
    pub fn temporary(&mut self, family: char) -> Term {
        self.temporaries += 1;
        format!("%{family}{}", self.temporaries)
    }

    /// The result of a statement, in a temporary of that family.
    pub fn compute(&mut self, family: char, mnemonic: &str, inputs: &[&str]) -> Term {
        let result = self.temporary(family);
        self.emit(&format!("{mnemonic} {result}, {}", inputs.join(", ")));
        result
    }

    pub fn pack(&mut self, low: &str, high: &str) -> Term {
        self.compute('w', "mov.b64", &[&format!("{{{low}, {high}}}")])
    }

    pub fn unpack(&mut self, wide: &str) -> [Term; 2] {
        let halves = [self.temporary('t'), self.temporary('t')];
        self.emit(&format!("mov.b64 {{{}}}, {wide}", halves.join(", ")));
        halves
    }

    pub fn operands(&self) -> &'a [Operand] {
        &self.current.operands
    }

    pub fn has(&self, modifier: &str) -> bool {
        self.current.has(modifier)
    }

    /// `text` if the instruction has this modifier.
    pub fn if_has(&self, modifier: &str, text: &'static str) -> &'static str {
        if self.has(modifier) { text } else { "" }
    }

    /// Whichever of these modifiers the instruction has, as a suffix of PTX without its dot.
    pub fn which(&self, modifiers: &[&str]) -> Option<String> {
        self.current.modifiers().find(|word| modifiers.contains(word)).map(str::to_lowercase)
    }

    /// From here on, the instruction runs only in lanes where `condition` holds too.
    pub fn restrict(&mut self, condition: &str) {
        let both = self.temporary('q');
        self.always(&format!("mov.pred {both}, 0"));
        self.emit(&format!("mov.pred {both}, {condition}"));
        self.guard = format!("@{both} ");
    }

    /// From here on, it runs in one lane, as the uniform datapath runs once for the warp.
    pub fn once_for_the_warp(&mut self) {
        let active = self.compute('t', "activemask.b32", &["0"]);
        let below = self.compute('t', "and.b32", &[&active, "%lanemask_lt"]);
        let is_first = self.compute('q', "setp.eq.u32", &[&below, "0"]);
        self.restrict(&is_first);
    }
}

pub fn vector(terms: Vec<Term>) -> Term {
    if let [only] = &terms[..] { only.clone() } else { format!("{{{}}}", terms.join(", ")) }
}

pub fn register_name(operand: &Operand, word: u32) -> Option<Term> {
    let Value::Register { is_uniform, index } = operand.value else { return None };
    Some(format!("%{}R{}", if is_uniform { "U" } else { "" }, index + word))
}

pub fn predicate_name(operand: &Operand) -> Option<Term> {
    match operand.value {
        Value::Predicate { is_uniform, index } => Some(format!("%{}P{index}", if is_uniform { "U" } else { "" })),
        Value::True => Some("%PT".to_owned()),
        _ => None,
    }
}
