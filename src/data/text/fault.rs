//! Says what is wrong with a record, and which flag settles it.

use super::cells;
use super::number::{self, Decimal};
use super::parser::{CellUse, Fault, Parser};
use crate::data::Missing;
use crate::data::columns::quoted;
use crate::error::Error;
use crate::launch::Scalar;

impl Parser {
    pub fn explain(&self, fault: Fault, record: &[u8], line: u64, element: Scalar) -> Error {
        let (is_first, width) =
            (line == self.first_line, self.roles.iter().filter(|role| **role != CellUse::Blank).count());
        let found = cells::split(record, self.delimiter).count();
        let (column, cell) = match fault {
            Fault::Cell(column, cell) if (width..=self.roles.len()).contains(&found) => (column, cell),
            Fault::MayBeComment => {
                return Error::input(format!(
                    "line {line}, {}, may be a comment or a row; say --comment '{}' or --comment none",
                    quoted(&cells::text(record)),
                    char::from(record.trim_ascii_start()[0])
                ));
            }
            _ => {
                let title =
                    if is_first { format!("; if it is a title, say --skip-lines {line}") } else { String::new() };
                return Error::input(format!(
                    "the rows have {width} cells, and line {line}, {}, has {found}; mend it, or give the \
                     --delimiter{title}",
                    quoted(&cells::text(record))
                ));
            }
        };
        let (place, shown) = (format!("line {line}, {}", self.names.describe(column)), quoted(&cells::text(cell)));
        let fault = match number::parse(cell, self.decimal) {
            _ if cells::is_empty(cell) => "the cell is empty".to_owned(),
            Some(value) if value.is_finite() && self.conversions.len() > 1 => {
                return Error::input(format!(
                    "{place}: no type holds both {shown} and the other numbers with every digit; --dtype f64 rounds them"
                ));
            }
            Some(value) if value.is_finite() => format!("{shown} cannot be read as {element}"),
            Some(_) => format!("{shown} is not a finite number"),
            None if number::is_number(cell) && matches!(self.decimal, Decimal::Unseen | Decimal::Either) => {
                return Error::input(format!("{place}: {}", number::doubt_about(&shown)));
            }
            None if number::is_number(cell) => {
                let other = if self.decimal == Decimal::Comma { "point" } else { "comma" };
                return Error::input(format!(
                    "{place}: {shown} has another decimal mark than the rows above; mend it, or say --decimal {other}"
                ));
            }
            None => format!("{shown} is not a number"),
        };
        let way_on = self.names.ways_without(column, &self.comments.numeric);
        let error = Error::input(match self.comments.numeric.contains(&column) {
            true if is_first && self.above.is_empty() => {
                format!("{place}: {fault}; mend it, or say --header for names or --skip-lines {line} for a title")
            }
            true => format!("{place}: {fault}; mend it, or {way_on}"),
            false => format!("{place}: {fault}; {way_on}"),
        });
        match self.can_prepare {
            true if number::stands_for_nothing(cell) => error.followed_by(Missing::ADVICE),
            true if !self.comments.numeric.contains(&column) => {
                error.followed_by(format!("--one-hot {column} clusters it as categories"))
            }
            _ => error,
        }
    }
}
