//! Splits PTX into tokens, and walks over them.

use std::fmt::{self, Display};

use logos::Logos;

use crate::error::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Logos)]
#[logos(skip r"[\s\x00\x1a\u{feff}]+")]
#[logos(skip(r"(//|#)[^\n\r]*", allow_greedy = true))]
#[logos(skip r"/\*([^*]|\*+[^*/])*\*+/")]
pub enum TokenKind {
    #[regex(r"[a-zA-Z_$%][a-zA-Z0-9_$]*")]
    Name,
    /// A directive or an instruction's suffix: `.reg`, `.f32`, `.L1::no_allocate`.
    #[regex(r"\.[a-zA-Z0-9_]+(::[a-zA-Z0-9_]+)*")]
    Dotted,
    #[regex(r"[0-9][0-9a-zA-Z]*")]
    #[regex(r"[0-9]+\.[0-9]*([eE][-+]?[0-9]+)?")]
    #[regex(r"[0-9]+[eE][-+][0-9]+")]
    Number,
    #[regex(r#""([^"\\\n]|\\[^\n])*""#)]
    Text,
    #[regex(r"<<|>>|[-+*/&|^~!@,;:=<>(){}\[\]]")]
    Mark,
    End,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

impl Position {
    pub fn error(self, message: impl Display) -> Error {
        Error::input(format!("line {}, column {}: {message}", self.line, self.column))
    }

    fn advance(&mut self, over: &str) {
        let mut characters = over.chars().peekable();
        while let Some(character) = characters.next() {
            if character == '\n' || (character == '\r' && characters.peek() != Some(&'\n')) {
                *self = Self { line: self.line + 1, column: 1 };
            } else {
                self.column += 1;
            }
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Token<'a> {
    pub kind: TokenKind,
    pub text: &'a str,
    pub at: Position,
}

impl Display for Token<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.kind {
            TokenKind::End => f.write_str("the end of the file"),
            _ => write!(f, "`{}`", self.text),
        }
    }
}

pub struct Tokens<'a> {
    /// Ends with one `TokenKind::End`, which is never passed.
    tokens: Vec<Token<'a>>,
    next: usize,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Result<Self> {
        let (mut tokens, mut at, mut offset) = (Vec::new(), Position { line: 1, column: 1 }, 0);
        for (kind, span) in TokenKind::lexer(text).spanned() {
            at.advance(&text[offset..span.start]);
            offset = span.start;
            let stray = || at.error(format!("unexpected {:?}", text[offset..].chars().next().unwrap_or_default()));
            tokens.push(Token { kind: kind.map_err(|()| stray())?, text: &text[span], at });
        }
        at.advance(&text[offset..]);
        tokens.push(Token { kind: TokenKind::End, text: "", at });
        Ok(Self { tokens, next: 0 })
    }

    pub fn into_vec(self) -> Vec<Token<'a>> {
        self.tokens
    }

    pub fn peek(&self) -> Token<'a> {
        self.tokens[self.next]
    }

    pub fn peek_second(&self) -> Token<'a> {
        self.tokens[(self.next + 1).min(self.tokens.len() - 1)]
    }

    pub fn advance(&mut self) -> Token<'a> {
        let token = self.peek();
        self.next += usize::from(token.kind != TokenKind::End);
        token
    }

    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.peek().text == text;
        self.next += usize::from(found);
        found
    }

    pub fn eat_kind(&mut self, kind: TokenKind) -> Option<&'a str> {
        (self.peek().kind == kind).then(|| self.advance().text)
    }

    pub fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { Err(self.expected(format!("`{text}`"))) }
    }

    pub fn name(&mut self) -> Result<&'a str> {
        self.eat_kind(TokenKind::Name).ok_or_else(|| self.expected("a name"))
    }

    pub fn expected(&self, what: impl Display) -> Error {
        self.peek().at.error(format!("expected {what}, found {}", self.peek()))
    }

    /// Items between commas, up to and including `close`.
    pub fn list<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() && !self.eat(",") {
                return Err(self.expected(format!("`,` or `{close}`")));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn skip_past(&mut self, text: &str) -> Result<()> {
        while !self.eat(text) {
            if self.advance().kind == TokenKind::End {
                return Err(self.expected(format!("`{text}`")));
            }
        }
        Ok(())
    }
}
