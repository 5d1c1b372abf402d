//! How a matrix is spread over the registers of a warp.
//!
//! Every fragment is a sequence of tiles of eight rows. Four lanes share a row, each with a few adjacent elements.

use super::builder::{Builder, Decoded, Value, unknown_form};
use super::float;
use super::operands::extend;
use crate::interp::lanes::{LANES, Lanes, Mask, each_lane};
use crate::interp::registers::Registers;
use crate::ptx::{Operand, Rounding, Type};

/// In `D = A * B + C`. `D` is laid out as `C` is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MatrixOperand {
    A,
    B,
    C,
}

pub struct Fragment {
    pub element: Type,
    pub rows: usize,
    pub columns: usize,
    /// For each value that a lane holds, where it lies in the matrix, row by row.
    pub places: Vec<Lanes<u16>>,
}

impl Fragment {
    pub fn new(which_matrix: MatrixOperand, [m, n, k]: [usize; 3], element: Type) -> Decoded<Self> {
        let run = if which_matrix == MatrixOperand::C { 2 } else { per_register(element) };
        let (rows, columns) = match which_matrix {
            MatrixOperand::A => (m, k),
            MatrixOperand::B => (k, n),
            MatrixOperand::C => (m, n),
        };
        // `B` is tiled as its transpose.
        let (down, across) = if which_matrix == MatrixOperand::B { (columns, rows) } else { (rows, columns) };
        let fits = |side: usize, tile: usize| (1..=256).contains(&side) && side.is_multiple_of(tile);
        if !fits(down, 8) || !fits(across, 4 * run) || element.bits() > 64 || element.is_pair() {
            return unknown_form();
        }
        let (bands, strips) = (down / 8, across / (4 * run));
        let place = |value: usize, lane: usize| {
            let tile = value / run;
            let (band, strip) = if which_matrix == MatrixOperand::B {
                (tile / strips, tile % strips)
            } else {
                (tile % bands, tile / bands)
            };
            let (line, along) = (band * 8 + lane / 4, (strip * 4 + lane % 4) * run + value % run);
            (if which_matrix == MatrixOperand::B { along * columns + line } else { line * columns + along }) as u16
        };
        let places = (0..rows * columns / LANES).map(|value| each_lane(|lane| place(value, lane))).collect();
        Ok(Self { element, rows, columns, places })
    }

    /// The registers that hold one copy of it. `wmma` may list them several times over.
    pub fn registers(&self) -> usize {
        self.places.len().div_ceil(per_register(self.element))
    }

    /// Each value of an operand, as a number.
    pub fn unpack(&self, b: &mut Builder, operand: &Operand) -> Decoded<Vec<Value<f64>>> {
        let Some(registers) = operand.elements().get(..self.registers()) else { return unknown_form() };
        let (element, mut values) = (self.element, Vec::new());
        for register in registers {
            if element == Type::F64 {
                values.push(b.read(register, element)?);
                continue;
            }
            let word = b.read::<u32>(register, if element == Type::F32 { element } else { Type::B32 })?;
            for index in 0..per_register(element) as u32 {
                let part = move |word: u32| extend((word >> (index * element.bits())).into(), element);
                values.push(match element.is_float() {
                    true => float::unpack(b, word, element, index)?,
                    false => b.map(word, move |word| part(word) as i64 as f64),
                });
            }
        }
        Ok(values)
    }

    /// Rounds each value and writes it to the instruction's result.
    pub fn deliver(&self, b: &mut Builder, values: &[Value<f64>]) -> Decoded {
        let results = b.destination(0)?.elements();
        if results.len() != self.registers() {
            return unknown_form();
        }
        let saturates = b.has("satfinite");
        for (result, values) in results.iter().zip(values.chunks(per_register(self.element))) {
            let word = match self.element {
                Type::F64 => {
                    b.write(result, values[0])?;
                    continue;
                }
                Type::S32 => b.map(values[0], move |sum| if saturates { sum as i32 as u32 } else { sum as i64 as u32 }),
                element => float::pack(b, values, element, Rounding::NearestEven)?,
            };
            b.write(result, word)?;
        }
        Ok(())
    }

    #[inline(always)]
    pub fn gather(&self, registers: &Registers, values: &[Value<f64>]) -> Vec<f64> {
        let mut matrix = vec![0.0; self.rows * self.columns];
        for (places, value) in self.places.iter().zip(values) {
            for (place, bits) in places.iter().zip(value.words(registers)) {
                matrix[usize::from(*place)] = f64::from_bits(*bits);
            }
        }
        matrix
    }

    #[inline(always)]
    pub fn scatter(&self, matrix: &[f64], registers: &mut Registers, values: &[Value<f64>], lanes: Mask) {
        for (places, value) in self.places.iter().zip(values) {
            registers.write(value.0, &each_lane(|lane| matrix[usize::from(places[lane])].to_bits()), lanes);
        }
    }
}

pub fn per_register(element: Type) -> usize {
    (32 / element.bits()).max(1) as usize
}
