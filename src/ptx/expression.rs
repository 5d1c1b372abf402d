//! Operands and initialisers as written, with constant arithmetic folded.

use super::tokens::{Position, Token, TokenKind, Tokens};
use crate::error::Result;

#[derive(Debug, Clone, PartialEq)]
pub enum Expression<'a> {
    Integer(i64),
    /// A `0f` literal, as bits.
    Single(u32),
    Double(f64),
    Name(Name<'a>),
    /// `!p`
    Not(Name<'a>),
    /// `[a + 4]`; textures and tensor maps have further items.
    Brackets(Vec<Self>),
    /// `{a, b}`
    Braces(Vec<Self>),
    /// `(a, b)`, in calls.
    Parentheses(Vec<Self>),
    /// `a|p`, two results.
    Pair(Box<[Self; 2]>),
    /// `generic(a)`, in initialisers.
    Generic(Name<'a>),
    /// `0xff00(a)`: one byte of an address, in initialisers.
    Masked(u64, Box<Self>),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Name<'a> {
    pub text: &'a str,
    /// The `x` of `%tid.x`.
    pub part: Option<&'a str>,
    pub offset: i64,
    pub at: Position,
}

use Expression::*;

/// Bounds the parser's recursion.
const DEEPEST: usize = 32;

/// Loosest first.
const OPERATORS: [&[&str]; 6] = [&["|"], &["^"], &["&"], &["<<", ">>"], &["+", "-"], &["*", "/"]];

impl<'a> Tokens<'a> {
    pub fn expression(&mut self) -> Result<Expression<'a>> {
        self.operation(0, 0)
    }

    pub fn count<T: TryFrom<i64>>(&mut self) -> Result<T> {
        let token = self.peek();
        match number(token) {
            Some(Integer(value)) => {
                self.advance();
                T::try_from(value).map_err(|_| token.at.error(format!("{token} is too large")))
            }
            _ => Err(self.expected("a whole number")),
        }
    }

    /// An expression whose operators all bind at least as tightly as `OPERATORS[loosest]`.
    fn operation(&mut self, loosest: usize, depth: usize) -> Result<Expression<'a>> {
        let mut left = self.term(depth)?;
        while let Some(level) = (loosest..OPERATORS.len()).find(|&level| OPERATORS[level].contains(&self.peek().text)) {
            let operator = self.advance();
            let right = self.operation(level + 1, depth + 1)?;
            left = combine(ungroup(left), operator.text, ungroup(right))
                .ok_or_else(|| operator.at.error(format!("{operator} cannot join these operands")))?;
        }
        Ok(left)
    }

    fn term(&mut self, depth: usize) -> Result<Expression<'a>> {
        let token = self.peek();
        if depth > DEEPEST {
            return Err(token.at.error("this operand is nested too deeply"));
        }
        let missing = || token.at.error(format!("expected an operand, found {token}"));
        let item = |tokens: &mut Self| tokens.operation(0, depth + 1);
        self.advance();
        Ok(match (token.kind, token.text) {
            (TokenKind::Name, "WARP_SZ") => Integer(32),
            (TokenKind::Name, "generic") if self.eat("(") => match self.list(")", item)?[..] {
                [Name(name)] => Generic(name),
                _ => return Err(missing()),
            },
            (TokenKind::Name, text) => {
                let part = self.eat_kind(TokenKind::Dotted).map(|part| &part[1..]);
                Name(self::Name { text, part, offset: 0, at: token.at })
            }
            (TokenKind::Number | TokenKind::Dotted, _) => match number(token).ok_or_else(missing)? {
                Integer(mask) if self.eat("(") => {
                    Masked(mask as u64, Box::new(self.list(")", item)?.pop().ok_or_else(missing)?))
                }
                value => value,
            },
            (_, "[") => Brackets(self.list("]", item)?),
            (_, "{") => Braces(self.list("}", item)?),
            (_, "(") => Parentheses(self.list(")", item)?),
            (_, "+" | "-" | "~" | "!") => match (token.text, ungroup(self.term(depth + 1)?)) {
                ("+", value) => value,
                ("-", Integer(value)) => Integer(value.wrapping_neg()),
                ("-", Single(bits)) => Single(bits ^ (1 << 31)),
                ("-", Double(value)) => Double(-value),
                ("~", Integer(value)) => Integer(!value),
                ("!", Integer(value)) => Integer(i64::from(value == 0)),
                ("!", Name(name)) => Not(name),
                _ => return Err(token.at.error(format!("{token} cannot apply to this operand"))),
            },
            _ => return Err(missing()),
        })
    }
}

/// The value of arithmetic on whole numbers, as in C.
pub fn integer(text: &str) -> Option<i64> {
    let mut tokens = Tokens::new(text).ok()?;
    let Integer(value) = ungroup(tokens.expression().ok()?) else { return None };
    (tokens.peek().kind == TokenKind::End).then_some(value)
}

/// Drops parentheses that only group.
pub fn ungroup(expression: Expression) -> Expression {
    match expression {
        Parentheses(mut items) if items.len() == 1 => ungroup(items.remove(0)),
        other => other,
    }
}

fn combine<'a>(left: Expression<'a>, operator: &str, right: Expression<'a>) -> Option<Expression<'a>> {
    let shifted = |name: self::Name<'a>, by: i64| self::Name { offset: name.offset.wrapping_add(by), ..name };
    Some(match (left, operator, right) {
        (Integer(a), _, Integer(b)) => Integer(match operator {
            "|" => a | b,
            "^" => a ^ b,
            "&" => a & b,
            "<<" => a.wrapping_shl(b as u32),
            ">>" => a.wrapping_shr(b as u32),
            "+" => a.wrapping_add(b),
            "-" => a.wrapping_sub(b),
            "*" => a.wrapping_mul(b),
            _ => a.checked_div(b)?,
        }),
        (Name(name), "+", Integer(by)) | (Integer(by), "+", Name(name)) => Name(shifted(name, by)),
        (Name(name), "-", Integer(by)) => Name(shifted(name, by.wrapping_neg())),
        (Generic(name), "+", Integer(by)) => Generic(shifted(name, by)),
        (first @ (Name(_) | Braces(_)), "|", second @ Name(_)) => Pair(Box::new([first, second])),
        _ => return None,
    })
}

fn number<'a>(token: Token) -> Option<Expression<'a>> {
    if !matches!(token.kind, TokenKind::Number | TokenKind::Dotted) {
        return None;
    }
    let text = token.text.to_ascii_lowercase();
    let integer = |digits: &str, radix| {
        u64::from_str_radix(digits.trim_end_matches('u'), radix).ok().map(|value| Integer(value as i64))
    };
    match text.split_at_checked(2) {
        Some(("0f", digits)) if digits.len() == 8 => u32::from_str_radix(digits, 16).ok().map(Single),
        Some(("0d", digits)) if digits.len() == 16 => {
            u64::from_str_radix(digits, 16).ok().map(|bits| Double(f64::from_bits(bits)))
        }
        Some(("0x", digits)) => integer(digits, 16),
        Some(("0b", digits)) => integer(digits, 2),
        _ if text.contains(['.', 'e']) => text.parse().ok().map(Double),
        _ => integer(&text, if text.starts_with('0') { 8 } else { 10 }),
    }
}
