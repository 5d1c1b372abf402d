//! Tiles' float sums as integer limbs, so that the order in which tiles are added cannot matter.

use super::elementary::ROUNDER;

/// Mirrors `FixedPoint` in kernels/gmm/arithmetic.cuh.
#[derive(Debug, Clone, Copy, Default, bytemuck::NoUninit)]
#[repr(C)]
pub struct FixedPoint {
    /// A power of two. A term times this fits the first limb.
    scale: f64,
    radix: f64,
    limbs: u64,
}

impl FixedPoint {
    /// A format for summing `terms` values of size at most `largest`, with a resolution of at least `finest`.
    pub fn new(terms: u64, largest: f64, finest: f64) -> Self {
        let bits = (62 - terms.next_power_of_two().ilog2()).min(50);
        let top = libm::ilogb(largest) + 1;
        Self {
            scale: libm::scalbn(1.0, bits as i32 - top),
            radix: (1u64 << bits) as f64,
            limbs: top.abs_diff(libm::ilogb(finest)).div_ceil(bits).into(),
        }
    }

    pub fn limbs(self) -> usize {
        self.limbs as usize
    }

    /// The first limb is `cells[0]`.
    #[inline(always)]
    pub fn add_to(self, cells: &mut [i64], limb_stride: usize, value: f64) {
        let mut value = value * self.scale;
        for limb in 0..self.limbs() {
            let (rounded, cell) = (value + ROUNDER, &mut cells[limb * limb_stride]);
            *cell = cell.wrapping_add(rounded.to_bits().wrapping_sub(ROUNDER.to_bits()) as i64);
            value = (value - (rounded - ROUNDER)) * self.radix;
        }
    }

    pub fn total(self, cells: &[i64], limb_stride: usize) -> f64 {
        let limbs = (0..self.limbs()).map(|limb| cells[limb * limb_stride] as f64);
        limbs.rfold(0.0, |lower, limb| limb + lower / self.radix) / self.scale
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_terms_survive_beside_large_ones() {
        let format = FixedPoint::new(3, 1e30, 1e-30);
        let mut cells = vec![0; format.limbs()];
        [1e30, -3e-9, -1e30].into_iter().for_each(|term| format.add_to(&mut cells, 1, term));
        assert_eq!(format.total(&cells, 1), -3e-9);
    }
}
