//! Gathers a kernel, the functions that it can call and the variables that they use into one `Program`.

use std::collections::HashMap;

use super::expression::{Expression, Name, ungroup};
use super::flow::Flow;
use super::program::Initial;
use super::syntax::{Declaration, Module, Routine};
use super::{Function, Operand, Program, Space, Variable};
use crate::error::Result;

pub struct Linker<'a> {
    module: &'a Module<'a>,
    pub program: Program,
    /// The syntax of each of `program.functions`.
    routines: Vec<&'a Routine<'a>>,
    symbols: HashMap<&'a str, Operand>,
    uninitialised: Vec<(usize, &'a Declaration<'a>)>,
}

impl<'a> Linker<'a> {
    pub fn new(module: &'a Module<'a>) -> Self {
        let program =
            Program { target: module.target, debug: module.debug, files: module.files.clone(), ..Program::default() };
        Self { module, program, routines: Vec::new(), symbols: HashMap::new(), uninitialised: Vec::new() }
    }

    /// A function or variable of the module, which joins the program when it is first named.
    pub fn symbol(&mut self, name: &'a str) -> Result<Option<Operand>> {
        let module = self.module;
        let name = module.aliases.get(name).copied().unwrap_or(name);
        if let Some(known) = self.symbols.get(name) {
            return Ok(Some(known.clone()));
        }
        let routines = module.routines.iter().filter(|routine| routine.name == name);
        let operand = if let Some(routine) = routines.max_by_key(|routine| routine.body.is_some()) {
            self.routines.push(routine);
            self.program.functions.push(Function { name: name.to_owned(), ..Function::default() });
            Operand::Function(self.routines.len() - 1)
        } else if let Some(declaration @ Declaration { space: Some(space), .. }) =
            module.variables.iter().rfind(|variable| variable.name == name)
        {
            Operand::Variable { index: self.add_variable(declaration, *space)?, offset: 0 }
        } else {
            return Ok(None);
        };
        self.symbols.insert(name, operand.clone());
        Ok(Some(operand))
    }

    pub fn add_variable(&mut self, declaration: &'a Declaration<'a>, space: Space) -> Result<usize> {
        let index = self.program.variables.len();
        self.program.variables.push(Variable {
            name: declaration.name.to_owned(),
            space,
            ty: declaration.ty,
            bytes: size(declaration)?,
            align: declaration.align.unwrap_or(declaration.ty.bytes() * declaration.vector).into(),
            offset: 0,
            initial: Vec::new(),
        });
        self.uninitialised.extend(declaration.initial.is_some().then_some((index, declaration)));
        Ok(index)
    }

    /// The syntax of `program.functions[index]`, if the code and the initialisers so far name that many functions.
    pub fn routine(&mut self, index: usize) -> Result<Option<&'a Routine<'a>>> {
        while let Some((variable, declaration)) = self.uninitialised.pop() {
            self.initialise(variable, declaration)?;
        }
        Ok(self.routines.get(index).copied())
    }

    fn initialise(&mut self, index: usize, declaration: &'a Declaration<'a>) -> Result<()> {
        let element = u64::from(declaration.ty.bytes());
        let bytes = self.program.variables[index].bytes;
        let extents: Vec<u64> = declaration.extents.iter().copied().chain([declaration.vector.into()]).collect();
        let mut pending: Vec<_> = declaration.initial.iter().map(|initial| (initial, 0u64, 0)).collect();
        while let Some((expression, offset, depth)) = pending.pop() {
            if let Expression::Braces(items) = expression {
                let nested = matches!(items.first(), Some(Expression::Braces(_)));
                let inner = if nested { extents.get(depth + 1..).unwrap_or_default() } else { &[] };
                let stride = inner.iter().fold(element, |stride, extent| stride.saturating_mul(*extent));
                let place = |i: u64| offset.saturating_add(i.saturating_mul(stride));
                pending.extend(items.iter().zip(0..).map(|(item, i)| (item, place(i), depth + 1)));
            } else if offset.saturating_add(element) > bytes {
                return Err(declaration.at.error(format!("`{}` has more values than elements", declaration.name)));
            } else if *expression != Expression::Integer(0) {
                let value = self.initial(expression, declaration)?;
                self.program.variables[index].initial.push(Initial { offset, ..value });
            }
        }
        Ok(())
    }

    fn initial(&mut self, expression: &Expression<'a>, declaration: &Declaration) -> Result<Initial> {
        let plain = |value| Initial { offset: 0, value, generic: false, shift: 0 };
        Ok(match ungroup(expression.clone()) {
            Expression::Integer(value) => plain(Operand::Integer(value)),
            Expression::Single(bits) => plain(Operand::Single(bits)),
            Expression::Double(value) => plain(Operand::Double(value)),
            Expression::Name(name) => plain(self.address_of(name)?),
            Expression::Generic(name) => Initial { generic: true, ..plain(self.address_of(name)?) },
            Expression::Masked(mask, value) => {
                Initial { shift: mask.trailing_zeros() % 64, ..self.initial(&value, declaration)? }
            }
            _ => return Err(declaration.at.error(format!("`{}` has a value that is no constant", declaration.name))),
        })
    }

    fn address_of(&mut self, name: Name<'a>) -> Result<Operand> {
        match self.symbol(name.text)? {
            Some(Operand::Variable { index, .. }) => Ok(Operand::Variable { index, offset: name.offset }),
            Some(function) => Ok(function),
            None => Err(name.at.error(format!("`{}` is not declared", name.text))),
        }
    }

    pub fn finish(self) -> Program {
        let mut program = self.program;
        for space in [Space::Param, Space::Const] {
            lay_out(program.variables.iter_mut().filter(|variable| variable.space == space));
        }
        let shared = program.variables.iter_mut().filter(|variable| variable.space == Space::Shared);
        let (dynamic, fixed): (Vec<_>, Vec<_>) = shared.partition(|variable| variable.bytes == 0);
        let align = dynamic.iter().map(|variable| variable.align).max().unwrap_or(1);
        let shared_bytes = lay_out(fixed).next_multiple_of(align);
        dynamic.into_iter().for_each(|variable| variable.offset = shared_bytes);
        program.shared_bytes = shared_bytes.try_into().unwrap_or(u32::MAX);

        let tuning = |directive: &str| self.routines[0].tuning.get(directive);
        let first = |directive: &str| tuning(directive)?.first().copied();
        program.max_threads =
            tuning(".maxntid").map(|sides| sides.iter().fold(1, |n, &side| u64::from(side).saturating_mul(n)));
        let shape =
            |directive| tuning(directive).map(|sides| [0, 1, 2].map(|axis| sides.get(axis).copied().unwrap_or(1)));
        (program.required_block, program.cluster) = (shape(".reqntid"), shape(".reqnctapercluster"));
        program.max_registers = first(".maxnreg");
        program.min_blocks = first(".minnctapersm");
        let entries = program.functions.iter().filter_map(|function| function.instructions.clone().next());
        program.flow = Flow::new(&program.instructions, entries);
        program
    }
}

/// Places variables one after another, and returns where the last one ends.
pub fn lay_out<'v>(variables: impl IntoIterator<Item = &'v mut Variable>) -> u64 {
    variables.into_iter().fold(0, |end: u64, variable| {
        variable.offset = end.next_multiple_of(variable.align);
        variable.offset + variable.bytes
    })
}

pub fn size(declaration: &Declaration) -> Result<u64> {
    const LARGEST: u64 = 1 << 40;
    let listed = match &declaration.initial {
        Some(Expression::Braces(items)) => items.len() as u64,
        _ => 0,
    };
    let mut extents = declaration.extents.iter().map(|&extent| if extent == 0 { listed } else { extent });
    let bytes = extents.try_fold(u64::from(declaration.ty.bytes() * declaration.vector), u64::checked_mul);
    let too_large = || declaration.at.error(format!("`{}` is larger than any GPU's memory", declaration.name));
    bytes.filter(|bytes| *bytes <= LARGEST).ok_or_else(too_large)
}
