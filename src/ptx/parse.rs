//! Reads directives, declarations and function bodies.

use super::expression::Expression;
use super::instruction::SourcePosition;
use super::syntax::{Body, Declaration, Label, Module, Routine, Scope, Statement};
use super::tokens::{TokenKind, Tokens};
use super::{Space, Type};
use crate::error::Result;

const STORAGE: [&str; 6] = [".reg", ".global", ".const", ".shared", ".local", ".param"];

/// Tuning directives that may stand between a function's parameters and its body.
const TUNING: [&str; 13] = [
    ".maxntid",
    ".reqntid",
    ".maxnreg",
    ".minnctapersm",
    ".maxnctapersm",
    ".noreturn",
    ".explicitcluster",
    ".reqnctapercluster",
    ".maxclusterrank",
    ".blocksareclusters",
    ".abi_preserve",
    ".abi_preserve_control",
    ".local_maxnreg",
];

impl<'a> Module<'a> {
    /// An error gives the line and column.
    pub fn parse(text: &'a str) -> Result<Self> {
        let mut tokens = Tokens::new(text)?;
        if tokens.peek().text != ".version" {
            return Err(tokens.expected("`.version`, which starts a PTX file"));
        }
        let mut module = Self::default();
        while tokens.peek().kind != TokenKind::End {
            module.read_directive(&mut tokens)?;
        }
        Ok(module)
    }

    fn read_directive(&mut self, tokens: &mut Tokens<'a>) -> Result<()> {
        if STORAGE.contains(&tokens.peek().text) {
            self.variables.extend(declarations(tokens)?);
            return Ok(());
        }
        let directive = tokens.advance();
        match directive.text {
            ".visible" | ".extern" | ".weak" | ".common" | ";" => {}
            ".version" => drop(tokens.eat_kind(TokenKind::Number).ok_or_else(|| tokens.expected("a version"))?),
            ".target" => self.read_target(tokens)?,
            ".address_size" if tokens.eat("64") => {}
            ".address_size" => return Err(directive.at.error("only 64-bit addresses are supported")),
            ".file" => self.read_file(tokens)?,
            ".entry" | ".func" => {
                let routine = self.read_routine(tokens, directive.text == ".entry")?;
                self.routines.push(routine);
            }
            ".alias" => {
                if let [alias, original] = tokens.list(";", Tokens::name)?[..] {
                    self.aliases.insert(alias, original);
                }
            }
            ".section" => tokens.skip_past("}")?,
            ".pragma" => tokens.skip_past(";")?,
            _ => return Err(directive.at.error(format!("expected a directive, found {directive}"))),
        }
        Ok(())
    }

    fn read_target(&mut self, tokens: &mut Tokens) -> Result<()> {
        loop {
            let name = tokens.name()?;
            self.debug |= name == "debug";
            if let Some(number) = name.strip_prefix("sm_").or(name.strip_prefix("compute_")) {
                self.target = number.trim_end_matches(char::is_alphabetic).parse().unwrap_or_default();
            }
            if !tokens.eat(",") {
                return Ok(());
            }
        }
    }

    fn read_file(&mut self, tokens: &mut Tokens) -> Result<()> {
        let index = tokens.count()?;
        let parts: Vec<_> = std::iter::from_fn(|| tokens.eat_kind(TokenKind::Text)).map(unquoted).collect();
        self.files.insert(index, parts.join("/"));
        while tokens.eat(",") {
            tokens.count::<i64>()?;
        }
        Ok(())
    }

    fn read_routine(&mut self, tokens: &mut Tokens<'a>, is_kernel: bool) -> Result<Routine<'a>> {
        let parameters = |tokens: &mut Tokens<'a>| {
            if tokens.eat("(") { tokens.list(")", parameter) } else { Ok(Vec::new()) }
        };
        if tokens.eat(".attribute") {
            skip_attribute(tokens)?;
        }
        let results = parameters(tokens)?;
        let name = tokens.name()?;
        let mut routine = Routine { name, is_kernel, results, params: parameters(tokens)?, ..Routine::default() };
        loop {
            if tokens.eat(".pragma") {
                tokens.skip_past(";")?;
            } else if TUNING.contains(&tokens.peek().text) {
                let numbers = routine.tuning.entry(tokens.advance().text).or_default();
                while tokens.peek().kind == TokenKind::Number {
                    numbers.push(tokens.count()?);
                    tokens.eat(",");
                }
            } else if tokens.eat(";") {
                return Ok(routine);
            } else {
                tokens.expect("{")?;
                return Ok(Routine { body: Some(self.read_body(tokens)?), ..routine });
            }
        }
    }

    fn read_body(&mut self, tokens: &mut Tokens<'a>) -> Result<Body<'a>> {
        let mut body = Body { parents: vec![None], ..Body::default() };
        let (mut innermost, mut source, mut no_unroll) = (Some(0), None, false);
        let mut locations = Locations::default();
        while let Some(scope) = innermost {
            body.end = tokens.peek().at;
            if tokens.eat("{") {
                innermost = Some(body.parents.len());
                body.parents.push(Some(scope));
            } else if tokens.eat("}") {
                innermost = body.parents[scope];
            } else if tokens.eat(".loc") {
                source = locations.read(tokens)?.or(source);
            } else if tokens.eat(".file") {
                self.read_file(tokens)?;
            } else if tokens.eat(".pragma") {
                no_unroll |= tokens.peek().text == "\"nounroll\"";
                tokens.skip_past(";")?;
            } else if tokens.eat(".extern") || STORAGE.contains(&tokens.peek().text) {
                body.declarations.extend(declarations(tokens)?.into_iter().map(|declaration| (scope, declaration)));
            } else if tokens.peek_second().text == ":" {
                let name = tokens.name()?;
                tokens.advance();
                body.labels.push((scope, name, label(tokens, body.statements.len())?));
            } else if !tokens.eat(";") {
                let no_unroll = std::mem::take(&mut no_unroll);
                body.statements.push(Statement { source, no_unroll, ..statement(tokens, scope)? });
            }
        }
        Ok(body)
    }
}

/// Follows `.loc` directives, charging inlined code to the outermost line that called it.
#[derive(Default)]
struct Locations {
    callers: std::collections::HashMap<[u32; 3], [u32; 3]>,
}

impl Locations {
    fn read(&mut self, tokens: &mut Tokens) -> Result<Option<SourcePosition>> {
        let place =
            |tokens: &mut Tokens| -> Result<[u32; 3]> { Ok([tokens.count()?, tokens.count()?, tokens.count()?]) };
        let here = place(tokens)?;
        let mut outermost = here;
        while tokens.eat(",") {
            if tokens.name()? == "inlined_at" {
                let caller = place(tokens)?;
                outermost = self.callers.get(&caller).copied().unwrap_or(caller);
            } else if tokens.eat_kind(TokenKind::Name).or_else(|| tokens.eat_kind(TokenKind::Dotted)).is_some()
                && tokens.eat("+")
            {
                tokens.count::<i64>()?;
            }
        }
        self.callers.insert(here, outermost);
        let [file, line, _] = outermost;
        Ok((line > 0).then_some(SourcePosition { file, line }))
    }
}

fn label<'a>(tokens: &mut Tokens<'a>, next_statement: usize) -> Result<Label<'a>> {
    if tokens.eat(".branchtargets") {
        Ok(Label::BranchTargets(tokens.list(";", Tokens::name)?))
    } else if tokens.eat(".callprototype") || tokens.eat(".calltargets") {
        tokens.skip_past(";").map(|()| Label::CallTargets)
    } else {
        Ok(Label::Statement(next_statement))
    }
}

fn statement<'a>(tokens: &mut Tokens<'a>, scope: Scope) -> Result<Statement<'a>> {
    let guard = if tokens.eat("@") { Some(tokens.expression()?) } else { None };
    let at = tokens.peek().at;
    let mut mnemonic =
        tokens.eat_kind(TokenKind::Name).ok_or_else(|| tokens.expected("an instruction or `}`"))?.to_owned();
    mnemonic.extend(std::iter::from_fn(|| tokens.eat_kind(TokenKind::Dotted)));
    let operands = tokens.list(";", Tokens::expression)?;
    Ok(Statement { guard, mnemonic, operands, scope, at, source: None, no_unroll: false })
}

fn declarations<'a>(tokens: &mut Tokens<'a>) -> Result<Vec<Declaration<'a>>> {
    let common = qualifiers(tokens)?;
    tokens.list(";", |tokens| declarator(tokens, common.clone()))
}

fn parameter<'a>(tokens: &mut Tokens<'a>) -> Result<Declaration<'a>> {
    if ![".param", ".reg"].contains(&tokens.peek().text) {
        return Err(tokens.expected("`.param`"));
    }
    let common = qualifiers(tokens)?;
    declarator(tokens, common)
}

/// All that stands before a declaration's names.
fn qualifiers<'a>(tokens: &mut Tokens<'a>) -> Result<Declaration<'a>> {
    let storage = tokens.advance();
    let space: Option<Space> = storage.text.trim_start_matches('.').parse().ok();
    let (mut ty, mut vector, mut align, mut is_pointer) = (None, 1, None, false);
    while tokens.peek().kind == TokenKind::Dotted {
        let word = tokens.advance();
        match word.text {
            // After `.ptr`, a space and an alignment describe what is pointed to.
            ".align" if is_pointer => drop(tokens.count::<u32>()?),
            ".global" | ".shared" | ".const" | ".local" if is_pointer => {}
            ".align" => match tokens.count::<u32>()? {
                bytes if bytes.is_power_of_two() => align = Some(bytes),
                bytes => return Err(word.at.error(format!("an alignment must be a power of two, not {bytes}"))),
            },
            ".ptr" => is_pointer = true,
            ".attribute" => skip_attribute(tokens)?,
            ".v2" => vector = 2,
            ".v4" => vector = 4,
            ".texref" | ".samplerref" | ".surfref" => ty = Some(Type::B64),
            text => ty = Some(text[1..].parse().map_err(|_| word.at.error(format!("{word} is not a type")))?),
        }
    }
    let ty = ty.ok_or_else(|| tokens.expected("a type"))?;
    let at = storage.at;
    Ok(Declaration { name: "", space, ty, vector, align, numbered: None, extents: Vec::new(), initial: None, at })
}

fn declarator<'a>(tokens: &mut Tokens<'a>, mut declaration: Declaration<'a>) -> Result<Declaration<'a>> {
    declaration.at = tokens.peek().at;
    declaration.name = tokens.name()?;
    if tokens.eat("<") {
        declaration.numbered = Some(tokens.count()?);
        tokens.expect(">")?;
    }
    while tokens.eat("[") {
        declaration.extents.push(match tokens.list("]", Tokens::expression)?[..] {
            [] => 0,
            [Expression::Integer(extent @ 0..)] => extent as u64,
            _ => return Err(declaration.at.error("an array's extent must be a whole number")),
        });
    }
    if tokens.eat("=") {
        declaration.initial = Some(tokens.expression()?);
    }
    Ok(declaration)
}

fn skip_attribute(tokens: &mut Tokens) -> Result<()> {
    tokens.expect("(")?;
    while !tokens.eat(")") {
        match tokens.advance() {
            token if token.kind == TokenKind::End => return Err(tokens.expected("`)`")),
            token if token.text == "(" => tokens.skip_past(")")?,
            _ => {}
        }
    }
    Ok(())
}

/// A file's name as compilers quote it: with `\"`, `\\`, and three octal digits for a byte beyond ASCII.
fn unquoted(text: &str) -> String {
    let (mut rest, mut bytes) = (&text.as_bytes()[1..text.len() - 1], Vec::new());
    while let [first, after @ ..] = rest {
        let byte;
        (byte, rest) = match (first, after) {
            (b'\\', [high @ b'2'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', after @ ..]) => {
                ((high - b'0') << 6 | (middle - b'0') << 3 | (low - b'0'), after)
            }
            (b'\\', [escaped @ (b'\\' | b'"'), after @ ..]) => (*escaped, after),
            _ => (*first, after),
        };
        bytes.push(byte);
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
