//! Turns stored numbers into floats, many at a time.

use half::f16;
use half::slice::HalfFloatSliceExt;

use super::Precision;
use crate::launch::{Scalar, little_endian};

/// Float16 is converted through the stack, in runs of so many.
const HALVES_AT_ONCE: usize = 512;

impl Precision {
    /// Fills `bytes` with the little-endian values of `stored`, rounded to this precision.
    pub fn convert(self, element: Scalar, stored: &[u8], bytes: &mut [u8]) {
        // With the type a constant, the loop is vectorised.
        macro_rules! by_type {
            ($($element:ident),*) => {
                match element {
                    Scalar::F16 => self.convert_halves(stored, bytes),
                    $(Scalar::$element => {
                        let values = stored.chunks_exact(Scalar::$element.bytes());
                        self.encode(values.map(|value| Scalar::$element.decode(little_endian(value))), bytes);
                    })*
                }
            };
        }
        by_type!(Bool, I8, I16, I32, I64, U8, U16, U32, U64, Bf16, F32, F64);
    }

    fn convert_halves(self, stored: &[u8], bytes: &mut [u8]) {
        let (mut halves, mut floats) = ([f16::ZERO; HALVES_AT_ONCE], [0.0; HALVES_AT_ONCE]);
        for (stored, bytes) in stored.chunks(size_of_val(&halves)).zip(bytes.chunks_mut(HALVES_AT_ONCE * self.bytes()))
        {
            let count = stored.len() / size_of::<f16>();
            bytemuck::cast_slice_mut(&mut halves[..count]).copy_from_slice(stored);
            halves[..count].convert_to_f32_slice(&mut floats[..count]);
            self.encode(floats.iter().copied().map(f64::from), bytes);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Draws;

    #[test]
    fn many_values_convert_as_each_does_alone() {
        use Scalar::*;
        let stored = Vec::from_iter((0..8 * 1031).map(|index| Draws::new(0).bits(index) as u8));
        for element in [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, Bf16, F32, F64] {
            for precision in [Precision::F32, Precision::F64] {
                let mut bytes = vec![0; stored.len() / element.bytes() * precision.bytes()];
                precision.convert(element, &stored, &mut bytes);
                for (from, to) in stored.chunks(element.bytes()).zip(bytes.chunks(precision.bytes())) {
                    let expected = precision.rounded(element.decode(little_endian(from)));
                    let found = precision.scalar().decode(little_endian(to));
                    assert!(found.to_bits() == expected.to_bits() || found.is_nan() && expected.is_nan(), "{element}");
                }
            }
        }
    }
}
