//! A PTX file as written: names are not yet resolved, and every instruction has one form.

use std::collections::BTreeMap;

use super::expression::Expression;
use super::instruction::SourcePosition;
use super::tokens::Position;
use super::{Space, Type};

#[derive(Debug, Default)]
pub struct Module<'a> {
    /// The 90 of `sm_90a`.
    pub(super) target: u32,
    /// Whether the target carries `debug`, which makes ptxas optimise nothing.
    pub(super) debug: bool,
    pub(super) files: BTreeMap<u32, String>,
    pub(super) variables: Vec<Declaration<'a>>,
    pub(super) routines: Vec<Routine<'a>>,
    /// Other names for routines, from `.alias`.
    pub(super) aliases: BTreeMap<&'a str, &'a str>,
}

/// A kernel or a device function.
#[derive(Debug, Default)]
pub struct Routine<'a> {
    pub name: &'a str,
    pub is_kernel: bool,
    pub params: Vec<Declaration<'a>>,
    pub results: Vec<Declaration<'a>>,
    /// Directives such as `.maxntid`, with their numbers.
    pub tuning: BTreeMap<&'a str, Vec<u32>>,
    pub body: Option<Body<'a>>,
}

/// An index into `Body::parents`: one pair of braces.
pub type Scope = usize;

#[derive(Debug, Default)]
pub struct Body<'a> {
    pub parents: Vec<Option<Scope>>,
    pub declarations: Vec<(Scope, Declaration<'a>)>,
    pub labels: Vec<(Scope, &'a str, Label<'a>)>,
    pub statements: Vec<Statement<'a>>,
    pub end: Position,
}

#[derive(Debug)]
pub enum Label<'a> {
    /// A label before the statement with this index.
    Statement(usize),
    BranchTargets(Vec<&'a str>),
    /// Describes the functions that an indirect call may reach.
    CallTargets,
}

#[derive(Debug, Clone)]
pub struct Declaration<'a> {
    pub name: &'a str,
    /// `None` for a register.
    pub space: Option<Space>,
    pub ty: Type,
    pub vector: u32,
    pub align: Option<u32>,
    /// The 8 of `%r<8>`.
    pub numbered: Option<u32>,
    /// Array extents; an empty pair of brackets is 0.
    pub extents: Vec<u64>,
    pub initial: Option<Expression<'a>>,
    pub at: Position,
}

#[derive(Debug)]
pub struct Statement<'a> {
    pub guard: Option<Expression<'a>>,
    pub mnemonic: String,
    pub operands: Vec<Expression<'a>>,
    pub scope: Scope,
    pub at: Position,
    pub source: Option<SourcePosition>,
    /// Whether `.pragma "nounroll"` stands before it.
    pub no_unroll: bool,
}
