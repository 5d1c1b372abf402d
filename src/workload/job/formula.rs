//! The numbers that a job works out: sizes, grids and arguments.

use std::collections::BTreeMap;

use crate::error::{Error, Result};
use crate::ptx;
use crate::suggest::did_you_mean;

/// Named values, each as it would be written.
#[derive(Clone, Default)]
pub struct Scope(BTreeMap<String, String>);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Number {
    Whole(i128),
    Real(f64),
}

impl Scope {
    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.0.insert(name.to_owned(), value.to_string());
    }

    /// That of a name, or else the text itself.
    pub fn value<'a>(&'a self, text: &'a str) -> &'a str {
        self.0.get(text.trim()).map_or(text, String::as_str).trim()
    }

    /// One value of any kind, or arithmetic on whole numbers as in C.
    pub fn number(&self, formula: &str) -> Result<Number> {
        let (formula, alone) = (formula.trim(), self.value(formula));
        if let Some(number) = alone.parse().map(Number::Whole).ok().or_else(|| alone.parse().map(Number::Real).ok()) {
            return Ok(number);
        }
        let is_of_name = |c: char| c.is_ascii_alphanumeric() || "_.".contains(c);
        let (mut rest, mut arithmetic) = (formula, String::new());
        while let Some(first) = rest.chars().next() {
            let (token, after) = rest.split_at(rest.find(|c| is_of_name(c) != is_of_name(first)).unwrap_or(rest.len()));
            let is_name = is_of_name(first) && !first.is_ascii_digit();
            arithmetic += &if is_name { format!("({})", self.whole_value(token)?) } else { token.to_owned() };
            rest = after;
        }
        let malformed = || Error::input(format!("`{formula}` is no formula of whole numbers, + - * / and brackets"));
        ptx::integer(&arithmetic).map(|value| Number::Whole(value.into())).ok_or_else(malformed)
    }

    pub fn count(&self, formula: &str) -> Result<u64> {
        match self.number(formula)? {
            Number::Whole(count @ 0..0x1_0000_0000_0000) => Ok(count as u64),
            Number::Whole(count) => Err(Error::input(format!("`{}` is {count}, which is no count", formula.trim()))),
            Number::Real(value) => Err(Error::input(format!("`{}` is {value}, which is no count", formula.trim()))),
        }
    }

    fn whole_value(&self, name: &str) -> Result<i64> {
        let Some(value) = self.0.get(name) else {
            let names = Vec::from_iter(self.0.keys().map(String::as_str));
            let hint = did_you_mean(name, &names);
            return Err(Error::input(format!(
                "`{name}` is not known here{hint}; the numbers are {}",
                names.join(", ")
            )));
        };
        value.trim().parse().map_err(|_| Error::input(format!("`{name}` is `{value}`, which is not a whole number")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stand_for_their_values() {
        let mut scope = Scope::default();
        for (name, value) in [("rows", "100"), ("b.rows", "-3"), ("scale", "2.5"), ("eight", "08")] {
            scope.set(name, value);
        }
        for (formula, value) in
            [("(rows + 63) / 64", 2), ("2 - b.rows*eight", 26), ("18446744073709551615", u64::MAX.into())]
        {
            assert_eq!(scope.number(formula), Ok(Number::Whole(value)));
        }
        assert_eq!(["scale", "1e-3"].map(|text| scope.number(text).unwrap()), [2.5, 1e-3].map(Number::Real));
        for (formula, fault) in
            [("row", "`rows`"), ("2 * scale", "not a whole"), ("rows / 0", "no formula"), ("b.rows", "no count")]
        {
            assert!(scope.count(formula).unwrap_err().to_string().contains(fault), "{formula}");
        }
    }
}
