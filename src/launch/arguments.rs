//! Reads kernel arguments as they are typed: `i32=7`, `f32[1000]=uniform(0,1)`, `@points.npy`, `{f32=1, i64=2}`.

use std::num::NonZero;
use std::ops::Range;
use std::path::Path;

use super::{Arg, Buffer, Fill, Scalar};
use crate::error::{Error, Result};

const FORMS: &str =
    "the forms are i32=7, f32[N], f32[N]=0, f32[N]=uniform(0,1), i32[N]=iota(0,1), @file.npy and {ARG, ARG...}";

const LARGEST_STRUCT: usize = 32 << 10;

/// The deepest nesting of structs.
const DEEPEST: usize = 16;

/// Gives a file's element type and its little-endian bytes.
pub type ReadFile = fn(&Path) -> Result<(Scalar, Vec<u8>)>;

/// Collects the buffers that arguments describe.
pub struct Arguments {
    pub buffers: Vec<Buffer>,
    read_file: ReadFile,
}

impl Arguments {
    pub fn new(read_file: ReadFile) -> Self {
        Self { buffers: Vec::new(), read_file }
    }

    /// Errors and reports will call it `label`.
    pub fn parse(&mut self, label: &str, text: &str) -> Result<Arg> {
        self.field(label, text.trim(), 0).map(|(arg, _)| arg).map_err(|error| error.at(format!("{label} ({text})")))
    }

    /// An argument and its alignment.
    fn field(&mut self, label: &str, text: &str, depth: usize) -> Result<(Arg, usize)> {
        if let Some(fields) = text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).filter(|_| depth < DEEPEST)
        {
            return self.structure(label, fields, depth);
        }
        let name = format!("{label} ({text})");
        if let Some(path) = text.strip_prefix('@') {
            let (element, bytes) = (self.read_file)(Path::new(path))?;
            let len = (bytes.len() / element.bytes()) as u64;
            return Ok(self.add(Buffer { name, element, len, fill: Fill::Repeat(bytes.into()) }));
        }
        let (head, value) =
            text.split_once('=').map_or((text, None), |(head, value)| (head.trim(), Some(value.trim())));
        match (head.strip_suffix(']').and_then(|head| head.split_once('[')), value) {
            (Some((element, len)), _) => {
                let element = element.trim().parse()?;
                let fill = value.map_or(Ok(Fill::Unspecified), |value| fill(element, value))?;
                let len = whole(len).and_then(|len| len.try_into().ok());
                let len = len.ok_or_else(|| Error::input("a buffer's length must be a whole number"))?;
                Ok(self.add(Buffer { name, element, len, fill }))
            }
            (None, Some(value)) => {
                let element: Scalar = head.parse()?;
                Ok((Arg::Value(bytes_of(element, value)?), element.bytes()))
            }
            (None, None) => Err(Error::input(FORMS)),
        }
    }

    fn add(&mut self, buffer: Buffer) -> (Arg, usize) {
        self.buffers.push(buffer);
        (Arg::Buffer(self.buffers.len() - 1), size_of::<u64>())
    }

    /// Lays fields out as C does.
    fn structure(&mut self, label: &str, text: &str, depth: usize) -> Result<(Arg, usize)> {
        let (mut fields, mut end, mut align) = (Vec::new(), 0usize, 1);
        let padding = |end: usize, align| Arg::Value(vec![0; end.next_multiple_of(align) - end]);
        for (number, text) in (1..).zip(split_fields(text).flat_map(repetitions)) {
            if end > LARGEST_STRUCT {
                return Err(Error::input(format!("a kernel's parameters take at most {LARGEST_STRUCT} bytes")));
            }
            let (field, field_align) = self.field(&format!("field {number} of {label}"), text, depth + 1)?;
            let gap = padding(end, field_align);
            (end, align) = (end + gap.size() + field.size(), align.max(field_align));
            fields.extend([gap, field]);
        }
        // An empty struct takes one byte.
        fields.push(if end == 0 { Arg::Value(vec![0]) } else { padding(end, align) });
        Ok((Arg::Struct(fields), align))
    }
}

/// Splits at the commas that are in no brackets.
fn split_fields(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let is_separator = move |character| {
        depth += i32::from("({[".contains(character)) - i32::from(")}]".contains(character));
        character == ',' && depth == 0
    };
    text.split(is_separator).map(str::trim).filter(|field| !field.is_empty())
}

/// `3*f32=1` is an array within a struct.
fn repetitions(text: &str) -> impl Iterator<Item = &str> {
    let counted = text
        .split_once('*')
        .and_then(|(count, field)| Some((field.trim(), count.trim().parse::<NonZero<usize>>().ok()?.get())));
    let (field, count) = counted.unwrap_or((text, 1));
    std::iter::repeat_n(field, count)
}

fn fill(element: Scalar, text: &str) -> Result<Fill> {
    let Some((function, operands)) = text.strip_suffix(')').and_then(|call| call.split_once('(')) else {
        return Ok(Fill::Repeat(bytes_of(element, text)?.into()));
    };
    let number = |text: &str| match element.is_float() {
        true => real(text).filter(|value| value.is_finite()),
        false => whole(text).map(|value| value as f64),
    };
    let Some((Some(first), Some(second))) = operands.split_once(',').map(|(a, b)| (number(a), number(b))) else {
        let kind = if element.is_float() { "finite" } else { "whole" };
        return Err(Error::input(format!("`{text}` must have two {kind} numbers")));
    };
    let Range { start: least, end } = element.integers();
    match function.trim() {
        "iota" => Ok(Fill::Iota { start: first, step: second }),
        "uniform" if first >= second => Err(Error::input(format!("`{text}` is empty: the upper end is excluded"))),
        "uniform" if !element.is_float() && (first < least as f64 || second > end as f64) => {
            Err(Error::input(format!("`{text}` does not fit {element}, which is from {least} to {}", end - 1)))
        }
        "uniform" => Ok(Fill::Uniform { low: first, high: second }),
        other => Err(Error::input(format!("`{other}` is no way to fill a buffer; {FORMS}"))),
    }
}

fn bytes_of(element: Scalar, text: &str) -> Result<Vec<u8>> {
    let Range { start: least, end } = element.integers();
    let bits = if element.is_float() {
        let value = real(text).ok_or_else(|| Error::input(format!("`{text}` is not a number")))?;
        let overflows = value.is_finite() && element.decode(element.encode(value)).is_infinite();
        if overflows {
            return Err(Error::input(format!("{text} is too large for {element}")));
        }
        element.encode(value)
    } else {
        let value = whole(text).filter(|value| (least..end).contains(value));
        value.ok_or_else(|| Error::input(format!("`{text}` is not a whole number from {least} to {}", end - 1)))? as u64
    };
    Ok(bits.to_le_bytes()[..element.bytes()].to_vec())
}

fn real(text: &str) -> Option<f64> {
    text.trim().replace('_', "").parse().ok()
}

/// Such as `1_000`, `0xff` or `1e6`.
fn whole(text: &str) -> Option<i128> {
    let digits = text.trim().replace('_', "");
    match digits.strip_prefix("0x") {
        Some(hexadecimal) => i128::from_str_radix(hexadecimal, 16).ok(),
        None => digits.parse().ok().or(real(text).filter(|value| value.fract() == 0.0).map(|value| value as i128)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::launch::little_endian;

    fn parse(text: &str) -> Result<(Vec<u8>, Vec<Buffer>)> {
        let mut arguments = Arguments::new(|_| Ok((Scalar::I16, vec![1, 0, 2, 0])));
        Ok((arguments.parse("argument 1", text)?.bytes(&[0x0807_0605_0403_0201]), arguments.buffers))
    }

    /// Each element of a buffer, generated from an odd offset on so that no batch is aligned.
    fn values(text: &str) -> Vec<f64> {
        let buffer = parse(text).unwrap().1.remove(0);
        let mut bytes = vec![0; buffer.bytes() as usize];
        let (head, tail) = bytes.split_at_mut(3);
        buffer.contents(0).fill(0, head);
        buffer.contents(0).fill(3, tail);
        bytes.chunks(buffer.element.bytes()).map(|element| buffer.element.decode(little_endian(element))).collect()
    }

    #[test]
    fn scalars_and_structs_have_the_bytes_that_c_gives_them() {
        for (text, bytes) in [
            ("i16=-2", vec![0xfe, 0xff]),
            (" u32 = 1e3", vec![0xe8, 3, 0, 0]),
            ("u64=0xffff_ffff_ffff_fffe", vec![0xfe, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff]),
            ("bf16=-inf", vec![0x80, 0xff]),
            ("{}", vec![0]),
            ("{3*u8=4, u16=1}", vec![4, 4, 4, 0, 1, 0]),
            ("{u8=9, {u16=7, u8=5}, u8=3}", vec![9, 0, 7, 0, 5, 0, 3, 0]),
            (
                "{u8=9, f32[4]=uniform(0,1), u8=3}",
                [[9, 0, 0, 0, 0, 0, 0, 0], [1, 2, 3, 4, 5, 6, 7, 8], [3, 0, 0, 0, 0, 0, 0, 0]].concat(),
            ),
        ] {
            assert_eq!(parse(text).unwrap().0, bytes, "{text}");
        }
    }

    #[test]
    fn buffers_are_filled_as_asked() {
        assert_eq!(values("f16[3]=2.5"), [2.5; 3]);
        assert_eq!(values("i64[40]=iota(5,-3)"), (0..40).map(|i| f64::from(5 - 3 * i)).collect::<Vec<_>>());
        assert_eq!(values("i32[2]"), [0.0; 2]);
        assert_eq!(values("@two.npy"), [1.0, 2.0]);
        for (text, least, most) in
            [("i8[5000]=uniform(-3,4)", -3.0, 3.0), ("bf16[5000]=uniform(1,2)", 1.0, 2.0 - 1.0 / 128.0)]
        {
            let extremes =
                values(text).into_iter().fold((f64::MAX, f64::MIN), |(low, high), x| (low.min(x), high.max(x)));
            assert_eq!(extremes, (least, most), "{text}");
        }
    }

    #[test]
    fn mistakes_are_named() {
        for (text, cause) in [
            ("{99999*{99999*u8=0}}", "at most 32768 bytes"),
            ("1024", "the forms are"),
            ("int=3", "not a number type"),
            ("u8=256", "from 0 to 255"),
            ("i32=1.5", "not a whole number"),
            ("f16=1e6", "too large for f16"),
            ("f32[-1]", "length must be a whole number"),
            ("u8[4]=uniform(0,257)", "does not fit u8"),
            ("f32[4]=uniform(1,1)", "is empty"),
            ("f32[4]=uniform(0,nan)", "two finite numbers"),
            ("f32[4]=normal(0,1)", "no way to fill"),
        ] {
            let message = parse(text).unwrap_err().to_string();
            assert!(message.starts_with(&format!("argument 1 ({text}): ")) && message.contains(cause), "{message}");
        }
    }
}
