//! The declared type of a key or a value: how it is checked, ordered and printed.

use std::cmp::Ordering;
use std::io::Write;

use rayon::prelude::*;

use super::pairs::Pair;
use crate::error::{Error, Result};
use crate::launch::{Scalar, little_endian};
use crate::workload::job::declaration::Declaration;
use crate::workload::job::file::{PhaseEntry, Text};
use crate::workload::job::inputs::Job;
use crate::workload::sort::Order;

pub struct Field {
    /// `None` for text, whose length varies.
    numbers: Option<(Scalar, u64)>,
    /// Of its declaration.
    place: String,
}

/// Of one phase's pairs.
pub struct Fields {
    pub key: Field,
    pub value: Field,
}

impl Fields {
    pub fn of(job: &Job, phase: &PhaseEntry) -> Result<Self> {
        let field = |text: &Text| {
            let declared = Declaration::new(&job.file, text);
            let numbers = (declared.kind != "text").then(|| declared.array(&job.scope)).transpose()?;
            Ok::<_, Error>(Field { numbers, place: job.file.place(text) })
        };
        let key = field(&phase.key)?;
        let none = || Ok(Field { numbers: Some((Scalar::U8, 0)), place: key.place.clone() });
        Ok(Self { value: phase.value.as_ref().map_or_else(none, field)?, key })
    }

    /// Holds each pair against the declarations.
    pub fn check(&self, pairs: &[Pair]) -> Result<()> {
        let check = |pair: &Pair| self.key.check("key", pair.key()).and(self.value.check("value", pair.value()));
        pairs.par_iter().try_for_each(check)
    }
}

impl Field {
    fn check(&self, what: &str, bytes: &[u8]) -> Result<()> {
        match self.numbers.map(|(element, count)| element.bytes() * count as usize) {
            Some(declared) if declared != bytes.len() => {
                let fault = format!("a {what} of {} bytes was emitted, and the job declares {declared}", bytes.len());
                Err(Error::input(fault).at(&self.place))
            }
            _ => Ok(()),
        }
    }

    /// Numbers as the sort orders them, and then everything by its bytes.
    pub fn compare(&self, a: &[u8], b: &[u8]) -> Ordering {
        let by_number = self.numbers.map_or(Ordering::Equal, |(element, _)| {
            let rank = |number| Order::new(element, false).rank(little_endian(number));
            a.chunks(element.bytes()).map(rank).cmp(b.chunks(element.bytes()).map(rank))
        });
        by_number.then_with(|| a.cmp(b))
    }

    /// Adds its cells to a line, each with a tab before it.
    pub fn print(&self, bytes: &[u8], line: &mut Vec<u8>) {
        let Some((element, _)) = self.numbers else {
            line.push(b'\t');
            for byte in bytes {
                match byte {
                    b'\t' | b'\n' | b'\r' | b'\\' => line.extend(byte.escape_ascii()),
                    _ => line.push(*byte),
                }
            }
            return;
        };
        for bits in bytes.chunks(element.bytes()).map(little_endian) {
            // Writing to a vector cannot fail.
            _ = match element {
                Scalar::F64 => write!(line, "\t{:?}", element.decode(bits)),
                _ if element.is_float() => write!(line, "\t{:?}", element.decode(bits) as f32),
                _ => write!(line, "\t{}", element.integer(bits)),
            };
        }
    }
}
