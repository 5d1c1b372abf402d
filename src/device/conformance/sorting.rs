//! sort: awkward sizes and keys, beside the standard library's stable sort.

use std::cmp::Ordering;
use std::path::Path;
use std::sync::Arc;

use super::Trial;
use crate::data::{ArrayWriter, Shape, Table};
use crate::launch::Scalar::{self, *};
use crate::random::Draws;
use crate::workload::{Request, sort};

struct Case {
    key: Scalar,
    keys: Vec<u64>,
    /// The values are the rows' numbers, in this type and so many times over.
    values: Option<(Scalar, usize)>,
    descending: bool,
}

fn cases() -> Vec<Case> {
    let case = |key: Scalar, rows, mask: u64, values, descending| {
        let (draws, width) = (Draws::new(rows), u64::MAX >> (64 - 8 * key.bytes()));
        let special = [0.0, -0.0, f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 1e-40, -1.0];
        let bits = |row| match key.is_float() && row % 3 == 0 {
            true => key.encode(special[draws.below(row, 8) as usize]),
            false => draws.bits(row) & mask & width,
        };
        Case { key, keys: (0..rows).map(bits).collect(), values, descending }
    };
    vec![
        case(U32, 1, !0, None, false),
        case(I32, 7, !0, Some((U32, 1)), true),
        case(U32, 14_000, !0, None, false),
        case(U32, 6913, 0x0300_0f00, Some((F32, 1)), false),
        case(I32, 4225, 0xff_0303, Some((U64, 1)), false),
        case(U32, 7000, 0, Some((U16, 1)), true),
        case(F32, 7000, !0, Some((U32, 1)), false),
        case(F32, 65, !0, Some((U8, 3)), true),
        case(F32, 300, !0, None, true),
        case(F32, 33, !0, Some((U32, 2)), false),
        case(U64, 4224, !0, None, true),
        case(I64, 4300, 1 << 63 | 0x101, Some((U32, 1)), false),
        case(I64, 100, !0, Some((F64, 1)), true),
        case(F64, 500, !0, Some((I64, 1)), true),
        case(F64, 500, !0, Some((U32, 1)), false),
        case(F64, 31, !0, None, false),
    ]
}

fn packed(element: Scalar, bits: impl Iterator<Item = u64>) -> Vec<u8> {
    bits.flat_map(|bits| bits.to_le_bytes().into_iter().take(element.bytes())).collect()
}

impl Case {
    /// The keys and the values of these rows.
    fn columns(&self, rows: &[usize]) -> [Option<Vec<u8>>; 2] {
        let values = |(element, dims): (Scalar, usize)| {
            packed(element, rows.iter().flat_map(|row| vec![element.encode(*row as f64); dims]))
        };
        [Some(packed(self.key, rows.iter().map(|row| self.keys[*row]))), self.values.map(values)]
    }

    fn trial(&self) -> Trial {
        let [keys, values] = self.columns(&Vec::from_iter(0..self.keys.len()));
        let shape = Shape { rows: self.keys.len() as u64, dims: 1, element: self.key };
        let request = |folder: &Path| {
            let save = |((element, dims), bytes): ((Scalar, usize), Vec<u8>)| {
                let path = folder.join("values.npy");
                ArrayWriter::create(&path, element, &[shape.rows, dims as u64]).unwrap().write(0, &bytes).unwrap();
                path
            };
            Request::Sort(sort::Options {
                values: self.values.zip(values).map(save).map(Into::into),
                descending: self.descending,
            })
        };
        Trial::new(&format!("sort of {shape}"), Arc::new(Table::from_bytes("keys", shape, &keys.unwrap())), 1, request)
    }

    fn compare(&self, a: u64, b: u64) -> Ordering {
        let [x, y] = [a, b].map(|bits| self.key.decode(bits));
        let ascending =
            if self.key.is_float() { x.partial_cmp(&y) } else { Some(self.key.integer(a).cmp(&self.key.integer(b))) };
        let directed = ascending.map(|order| if self.descending { order.reverse() } else { order });
        directed.unwrap_or(x.is_nan().cmp(&y.is_nan()))
    }
}

pub fn trials() -> Vec<Trial> {
    cases().iter().map(Case::trial).collect()
}

#[test]
fn the_cpu_gives_the_reference() {
    for case in cases() {
        let (trial, mut rows) = (case.trial(), Vec::from_iter(0..case.keys.len()));
        rows.sort_by(|a, b| case.compare(case.keys[*a], case.keys[*b]));
        let outcome = trial.on_cpu();
        assert!(sort::FILES.map(|file| outcome.bytes(file)) == case.columns(&rows), "{}", trial.name);
    }
}
