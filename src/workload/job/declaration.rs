//! A buffer's type as a job writes it: `f32`, `u32[256]`, `text`.

use super::file::{JobFile, Text};
use super::formula::Scope;
use crate::data::Form;
use crate::error::{Error, Result};
use crate::launch::Scalar;

pub struct Declaration<'a> {
    pub kind: &'a str,
    /// The formula in brackets.
    pub count: Option<&'a str>,
    file: &'a JobFile,
    text: &'a Text,
}

impl<'a> Declaration<'a> {
    pub fn new(file: &'a JobFile, text: &'a Text) -> Self {
        let whole = text.value.trim();
        let parts = whole.strip_suffix(']').and_then(|open| open.split_once('['));
        let (kind, count) = parts.map_or((whole, None), |(kind, count)| (kind.trim(), Some(count)));
        Self { kind, count, file, text }
    }

    pub fn fault(&self, message: impl std::fmt::Display) -> Error {
        self.file.fault(self.text, message)
    }

    /// One, unless it says otherwise.
    pub fn count(&self, scope: &Scope) -> Result<u64> {
        match self.count.map_or(Ok(1), |formula| scope.count(formula)).map_err(|error| self.fault(error))? {
            0 => Err(self.fault(format!("`{}` has no elements", self.text.value))),
            count => Ok(count),
        }
    }

    pub fn array(&self, scope: &Scope) -> Result<(Scalar, u64)> {
        Ok((self.kind.parse().map_err(|error| self.fault(error))?, self.count(scope)?))
    }

    /// Of an input that is a file.
    pub fn form(&self, settings: &Scope) -> Result<Form> {
        match self.kind {
            "text" => Ok(Form::Text),
            "lines" => Ok(Form::Lines),
            "sequences" => Ok(Form::Sequences),
            "bytes" => Ok(Form::Bytes(self.count(settings)? as usize)),
            kind => kind
                .parse()
                .map(Form::Numbers)
                .map_err(|error| self.fault(format!("{error}, text, lines, sequences and bytes"))),
        }
    }
}
