//! Turns a job's `args` into a kernel's. A number takes the type of its parameter.

use super::file::{JobFile, Text};
use super::formula::{Number, Scope};
use super::inputs::quoted;
use crate::error::{Error, Result};
use crate::launch::{Arg, Scalar};
use crate::ptx::{Program, Type, Variable};
use crate::suggest::did_you_mean;
use crate::workload::Buffers;

pub struct Binder<'a> {
    pub file: &'a JobFile,
    pub scope: &'a Scope,
    pub buffers: &'a Buffers,
}

impl Binder<'_> {
    /// `place` is that of the list, and `params` are those of `program` that it fills.
    pub fn bind(&self, place: &str, args: &[Text], program: &Program, params: &[&Variable]) -> Result<Vec<Arg>> {
        if args.len() != params.len() {
            let counts = format!("`args` has {}, and {} are needed", args.len(), params.len());
            return Err(program.with_signature(counts).at(place));
        }
        let bind = |(text, param): (&Text, &&Variable)| {
            let bound = self.bind_one(text.value.trim(), param, program.is_pointer(param));
            bound.map_err(|error| program.with_signature(error).at(self.file.place(text)))
        };
        args.iter().zip(params).map(bind).collect()
    }

    fn bind_one(&self, text: &str, param: &Variable, is_pointer: bool) -> Result<Arg> {
        let refuse = |given: &str| {
            let wanted = if is_pointer { "a pointer".to_owned() } else { param.description() };
            Err(Error::input(format!("`{text}` is {given}, and its parameter is {wanted}")))
        };
        if let Some(index) = self.buffers.index_of(&quoted(text)) {
            return if param.bytes == 8 && !param.ty.is_float() { Ok(Arg::Buffer(index)) } else { refuse("a buffer") };
        }
        let names = self.buffers.iter().filter_map(|buffer| buffer.name.strip_prefix('`')?.strip_suffix('`'));
        let number = match self.scope.number(text) {
            Ok(Number::Whole(0)) => Number::Whole(0),
            _ if is_pointer => return refuse(&format!("no buffer{}", did_you_mean(text, names))),
            number => number?,
        };
        let (bytes, width) = (param.bytes as usize, 8 * param.bytes);
        let bits = match (number, param.ty) {
            _ if param.bytes != u64::from(param.ty.bytes()) || bytes > 8 => return refuse("a number"),
            (Number::Whole(value), Type::F32) => Scalar::F32.encode(value as f64),
            (Number::Whole(value), Type::F64) => Scalar::F64.encode(value as f64),
            (Number::Real(value), Type::F32) if value.is_finite() == (value as f32).is_finite() => {
                Scalar::F32.encode(value)
            }
            (Number::Real(value), Type::F64) => Scalar::F64.encode(value),
            // PTX does not say whether an integer has a sign.
            (Number::Whole(value), _) if (-(1 << (width - 1))..1 << width).contains(&value) => value as u64,
            (Number::Whole(value), _) => return refuse(&value.to_string()),
            (Number::Real(value), _) => return refuse(&format!("{value:?}")),
        };
        Ok(Arg::Value(bits.to_le_bytes()[..bytes].to_vec()))
    }
}
