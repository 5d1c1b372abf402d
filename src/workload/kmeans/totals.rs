//! The inertia and the sizes of the clusters, as integer cells that no order of adding can change.
//!
//! The distances fall in 64 bins of 32 binary exponents each. A bin is an integer in four limbs of 24 bits, of which the
//! last takes all that is higher. That leaves room for 2^39 rows. The sizes follow the bins.

use crate::workload::Sums;

const BINS: usize = 64;
const LIMBS: usize = 4;
const LIMB_BITS: usize = 24;

pub struct Totals(pub Sums);

impl Totals {
    pub fn cells(clusters: usize) -> usize {
        BINS * LIMBS + clusters
    }

    /// The plain reference of kernels/kmeans/totals.cu. No distance is negative.
    pub fn add(cells: &mut [i64], label: usize, distance: f64) {
        let (exponent, fraction) = ((distance.to_bits() >> 52 & 0x7ff) as usize, distance.to_bits() & ((1 << 52) - 1));
        let (exponent, digits) = if exponent == 0 { (1, fraction) } else { (exponent, fraction | 1 << 52) };
        let shifted = u128::from(digits) << (exponent % 32);
        for (limb, cell) in cells[exponent / 32 * LIMBS..][..LIMBS].iter_mut().enumerate() {
            *cell += (shifted >> (limb * LIMB_BITS)) as i64 & ((1 << LIMB_BITS) - 1);
        }
        cells[BINS * LIMBS + label] += 1;
    }

    pub fn inertia(&self) -> f64 {
        let whole = |limbs: &[i64]| limbs.iter().rev().fold(0, |high, limb| (high << LIMB_BITS) + *limb as u128);
        let bins = self.0.chunks(LIMBS).take(BINS).zip(0..);
        bins.map(|(limbs, bin)| libm::scalbn(whole(limbs) as f64, 32 * bin - 1075)).sum()
    }

    pub fn sizes(&self) -> &[i64] {
        &self.0[BINS * LIMBS..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_terms_are_not_absorbed() {
        let mut cells = vec![0; Totals::cells(2)];
        Totals::add(&mut cells, 0, 2f64.powi(60));
        (0..4096).for_each(|_| Totals::add(&mut cells, 1, 0.25));
        Totals::add(&mut cells, 0, 5e-324);
        let totals = Totals(Sums::Owned(cells));
        assert_eq!((totals.inertia(), totals.sizes()), (2f64.powi(60) + 1024.0, &[2, 4096][..]));
    }
}
