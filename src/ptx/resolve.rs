//! Turns one function's statements into instructions, resolving each name in its scope.

use std::collections::HashMap;

use super::expression::{Expression, Name, ungroup};
use super::instruction::Guard;
use super::link::{Linker, lay_out};
use super::program::Register;
use super::syntax::{Body, Declaration, Label, Routine, Scope, Statement};
use super::{Instruction, Opcode, Operand, Reg, Space, Special, Type};
use crate::error::Result;

#[derive(Clone, Copy)]
enum Meaning<'a> {
    Declared(&'a Declaration<'a>),
    Label(&'a Label<'a>),
}

pub struct Resolver<'a, 'l> {
    linker: &'l mut Linker<'a>,
    routine: &'a Routine<'a>,
    /// The index of the function's first instruction.
    start: usize,
    meanings: HashMap<(Scope, &'a str), Meaning<'a>>,
    /// The families such as `%r<8>`, by their stem.
    numbered: HashMap<(Scope, &'a str), &'a Declaration<'a>>,
    /// Registers and variables, which are created when they are first named.
    made: HashMap<(Scope, &'a str), Operand>,
    frame: Vec<usize>,
    carry: Option<Reg>,
}

impl<'a, 'l> Resolver<'a, 'l> {
    /// Appends the routine's instructions to the program, and completes `functions[index]`.
    pub fn run(linker: &'l mut Linker<'a>, routine: &'a Routine<'a>, index: usize) -> Result<()> {
        let (start, first_register) = (linker.program.instructions.len(), linker.program.registers.len());
        let (meanings, numbered, made) = Default::default();
        let mut resolver = Self { linker, routine, start, meanings, numbered, made, frame: Vec::new(), carry: None };
        let params = resolver.declare_parameters(&routine.params)?;
        let results = resolver.declare_parameters(&routine.results)?;
        if let Some(body) = &routine.body {
            resolver.resolve_body(body)?;
        }

        let Self { linker, frame, .. } = resolver;
        let program = &mut linker.program;
        let variables = program.variables.iter_mut().enumerate();
        let in_frame = variables.filter(|(index, _)| frame.binary_search(index).is_ok()).map(|(_, variable)| variable);
        let function = &mut program.functions[index];
        function.frame_bytes = lay_out(in_frame);
        function.instructions = start..program.instructions.len();
        function.registers = first_register..program.registers.len();
        (function.params, function.results) = (params, results);
        Ok(())
    }

    fn declare_parameters(&mut self, declarations: &'a [Declaration<'a>]) -> Result<Vec<Operand>> {
        let declare = |declaration: &'a Declaration<'a>| {
            self.meanings.insert((0, declaration.name), Meaning::Declared(declaration));
            let space = if self.routine.is_kernel { Some(Space::Param) } else { frame_space(declaration) };
            self.make(0, declaration.name, declaration, space)
        };
        declarations.iter().map(declare).collect()
    }

    fn resolve_body(&mut self, body: &'a Body<'a>) -> Result<()> {
        for (scope, declaration) in &body.declarations {
            match declaration.numbered {
                Some(_) => drop(self.numbered.insert((*scope, declaration.name), declaration)),
                None => drop(self.meanings.insert((*scope, declaration.name), Meaning::Declared(declaration))),
            }
        }
        self.meanings.extend(body.labels.iter().map(|(scope, name, label)| ((*scope, *name), Meaning::Label(label))));
        for statement in &body.statements {
            let instruction = self.instruction(statement)?;
            self.linker.program.instructions.push(instruction);
        }
        let instructions = &mut self.linker.program.instructions;
        let (own, end) = (&instructions[self.start..], instructions.len());
        let closed = own.last().is_some_and(|last| last.jumps() && last.guard.is_none());
        if !closed || own.iter().flat_map(Instruction::targets).any(|target| target == end) {
            instructions.push(Instruction::new("ret", body.end.line));
        }
        Ok(())
    }

    fn instruction(&mut self, statement: &'a Statement<'a>) -> Result<Instruction> {
        let Statement { source, no_unroll, .. } = *statement;
        let mut instruction =
            Instruction { source, no_unroll, ..Instruction::new(&statement.mnemonic, statement.at.line) };
        if let Some(guard) = &statement.guard {
            let operand = self.operand(guard, statement)?;
            instruction.guard = match operand {
                Operand::Register(register) | Operand::Negated(register)
                    if self.linker.program.registers[register.index()].ty == Type::Pred =>
                {
                    Some(Guard { register, negated: matches!(operand, Operand::Negated(_)) })
                }
                _ => return Err(statement.at.error("a guard must be a predicate register")),
            };
        }
        let (outputs, inputs) = split_operands(&instruction, &statement.operands);
        let mut resolve =
            |list: Vec<_>| list.into_iter().map(|item| self.operand(item, statement)).collect::<Result<_>>();
        (instruction.outputs, instruction.inputs) = (resolve(outputs)?, resolve(inputs)?);
        let takes_carry = matches!(instruction.opcode, Opcode::Addc | Opcode::Subc | Opcode::Madc);
        instruction.carry_in = takes_carry.then(|| self.carry());
        instruction.carry_out = instruction.has("cc").then(|| self.carry());
        let selects = |operand: &Expression| matches!(operand, Expression::Name(Name { part: Some(_), .. }));
        if instruction.opcode == Opcode::Video && statement.operands.iter().any(selects) {
            instruction.opcode = Opcode::Unknown;
        }
        if instruction.space == Space::Param && !self.names_kernel_parameter(&instruction) {
            instruction.space = Space::Argument;
        }
        Ok(instruction)
    }

    fn carry(&mut self) -> Reg {
        let registers = &mut self.linker.program.registers;
        *self.carry.get_or_insert_with(|| {
            registers.push(Register { ty: Type::Pred });
            Reg(registers.len() as u32 - 1)
        })
    }

    fn names_kernel_parameter(&self, instruction: &Instruction) -> bool {
        let Some(Operand::Address { base, .. }) = instruction.inputs.first() else { return true };
        match **base {
            Operand::Variable { index, .. } => self.linker.program.variables[index].space == Space::Param,
            _ => self.routine.is_kernel || instruction.has("param::entry"),
        }
    }

    fn operand(&mut self, expression: &Expression<'a>, statement: &Statement) -> Result<Operand> {
        let mut vector = |items: &[Expression<'a>]| {
            items.iter().map(|item| self.operand(item, statement)).collect::<Result<_>>().map(Operand::Vector)
        };
        let malformed = || statement.at.error(format!("`{}` has a malformed operand", statement.mnemonic));
        Ok(match ungroup(expression.clone()) {
            Expression::Integer(value) => Operand::Integer(value),
            Expression::Single(bits) => Operand::Single(bits),
            Expression::Double(value) => Operand::Double(value),
            Expression::Braces(items) => vector(&items)?,
            Expression::Brackets(items) => match items[..] {
                [Expression::Name(name)] => {
                    let base = self.named(Name { offset: 0, ..name }, statement.scope)?;
                    Operand::Address { base: Box::new(base), offset: name.offset }
                }
                [Expression::Integer(offset)] => Operand::Address { base: Box::new(Operand::Integer(0)), offset },
                _ => Operand::Address { base: Box::new(vector(&items)?), offset: 0 },
            },
            Expression::Name(name) => match self.named(name, statement.scope)? {
                Operand::Variable { index, .. } => Operand::Variable { index, offset: name.offset },
                operand if name.offset == 0 => operand,
                Operand::Register(register) => Operand::Sum(register, name.offset),
                _ => return Err(name.at.error("only an address or a register can have an offset")),
            },
            Expression::Not(name) => match self.named(name, statement.scope)? {
                Operand::Register(register) => Operand::Negated(register),
                _ => return Err(malformed()),
            },
            _ => return Err(malformed()),
        })
    }

    fn named(&mut self, name: Name<'a>, scope: Scope) -> Result<Operand> {
        let axis = name.part.and_then(|part| ["x", "y", "z", "w", "r", "g", "b", "a"].iter().position(|p| *p == part));
        let axis = axis.map(|axis| axis % 4);
        let undeclared = || name.at.error(format!("`{}` is not declared", name.text));
        match self.look_up(name.text, scope) {
            Some((scope, Meaning::Declared(declaration))) => {
                match (self.make(scope, name.text, declaration, frame_space(declaration))?, axis) {
                    (Operand::Vector(items), Some(axis)) => items.get(axis).cloned().ok_or_else(undeclared),
                    (operand, _) => Ok(operand),
                }
            }
            Some((_, Meaning::Label(Label::Statement(index)))) => Ok(Operand::Label(self.start + index)),
            Some((scope, Meaning::Label(Label::BranchTargets(labels)))) => {
                let target = |label: &&'a str| match self.look_up(label, scope) {
                    Some((_, Meaning::Label(Label::Statement(index)))) => Ok(Operand::Label(self.start + index)),
                    _ => Err(name.at.error(format!("`{}` lists `{label}`, which is not a label", name.text))),
                };
                labels.iter().map(target).collect::<Result<_>>().map(Operand::Vector)
            }
            Some((_, Meaning::Label(Label::CallTargets))) => Err(undeclared()),
            None if name.text == "_" => Ok(Operand::Sink),
            None => match Special::named(name.text) {
                Some(special) => Ok(Operand::Special(special, axis.unwrap_or(0) as u8)),
                None => self.linker.symbol(name.text)?.ok_or_else(undeclared),
            },
        }
    }

    fn look_up(&self, name: &'a str, innermost: Scope) -> Option<(Scope, Meaning<'a>)> {
        let parents = &self.routine.body.as_ref()?.parents;
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit()).len();
        std::iter::successors(Some(innermost), |scope| parents[*scope]).find_map(|scope| {
            let member = |split: usize| {
                let family = *self.numbered.get(&(scope, &name[..split]))?;
                (name[split..].parse::<u32>().ok()? < family.numbered?).then_some(Meaning::Declared(family))
            };
            let meaning = (stem..name.len()).find_map(member).or_else(|| self.meanings.get(&(scope, name)).copied());
            Some((scope, meaning?))
        })
    }

    /// The register or variable that a declaration gives this name.
    fn make(
        &mut self,
        scope: Scope,
        name: &'a str,
        declaration: &'a Declaration<'a>,
        space: Option<Space>,
    ) -> Result<Operand> {
        if let Some(known) = self.made.get(&(scope, name)) {
            return Ok(known.clone());
        }
        let registers = &mut self.linker.program.registers;
        let mut register = |ty| {
            registers.push(Register { ty });
            Operand::Register(Reg(registers.len() as u32 - 1))
        };
        let operand = match (space, declaration.ty, declaration.vector) {
            (None, Type::B128, _) => Operand::Vector(vec![register(Type::B64), register(Type::B64)]),
            (None, ty, 1) => register(ty),
            (None, ty, length) => Operand::Vector((0..length).map(|_| register(ty)).collect()),
            (Some(space), ..) => {
                let index = self.linker.add_variable(declaration, space)?;
                self.frame.extend(matches!(space, Space::Local | Space::Argument).then_some(index));
                Operand::Variable { index, offset: 0 }
            }
        };
        self.made.insert((scope, name), operand.clone());
        Ok(operand)
    }
}

/// The space of something declared in a function; `None` for a register.
fn frame_space(declaration: &Declaration) -> Option<Space> {
    declaration.space.map(|space| if space == Space::Param { Space::Argument } else { space })
}

type Operands<'e, 'a> = Vec<&'e Expression<'a>>;

/// An instruction's outputs and its inputs.
fn split_operands<'e, 'a>(
    instruction: &Instruction,
    operands: &'e [Expression<'a>],
) -> (Operands<'e, 'a>, Operands<'e, 'a>) {
    use Expression::{Brackets, Pair, Parentheses};
    let call_inputs = |rest: &'e [Expression<'a>]| match rest {
        [target, Parentheses(arguments), ..] => std::iter::once(target).chain(arguments).collect(),
        _ => rest.iter().take(1).collect(),
    };
    match operands {
        [Parentheses(results), rest @ ..] if instruction.opcode == Opcode::Call => {
            (results.iter().collect(), call_inputs(rest))
        }
        all if instruction.opcode == Opcode::Call => (Vec::new(), call_inputs(all)),
        [Pair(pair), rest @ ..] => (pair.iter().collect(), rest.iter().collect()),
        [first, rest @ ..] if instruction.has_result() && !matches!(first, Brackets(_)) => {
            (vec![first], rest.iter().collect())
        }
        all => (Vec::new(), all.iter().collect()),
    }
}
