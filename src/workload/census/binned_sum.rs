//! A sum of floats that does not depend on their order, and needs no bound on them in advance.
//!
//! The exponents fall in bins of 64. A sum has the three highest bins that its terms have reached, each as an integer.
//! What a term has below those is left out, whenever it came (Demmel and Nguyen, 2015).

const BINS: usize = 3;

#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, packed(8))]
pub struct BinnedSum {
    /// The highest first.
    bins: [i128; BINS],
    /// The number of that bin.
    top: u64,
}

impl BinnedSum {
    #[inline(always)]
    pub fn add(&mut self, term: f64) {
        if term == 0.0 {
            return;
        }
        let (exponent, fraction) = (term.to_bits() >> 52 & 0x7ff, term.to_bits() & ((1 << 52) - 1));
        let (exponent, digits) = if exponent == 0 { (1, fraction) } else { (exponent, fraction | 1 << 52) };
        let (wide, high_bin) = (u128::from(digits) << (exponent % 64), exponent / 64 + 1);
        self.raise(high_bin);
        let (first, sign) = ((self.top - high_bin) as usize, (term.to_bits() as i64 >> 63) as i128);
        for (bin, part) in [(first, (wide >> 64) as u64), (first + 1, wide as u64)] {
            if bin < BINS {
                self.bins[bin] += (i128::from(part) ^ sign) - sign;
            }
        }
    }

    /// With no rounding of the product.
    #[inline(always)]
    pub fn add_product(&mut self, one: f64, other: f64) {
        self.add(one * other);
        if one != 1.0 {
            self.add(one.mul_add(other, -(one * other)));
        }
    }

    pub fn merge(&mut self, mut other: Self) {
        self.raise(other.top);
        other.raise(self.top);
        self.bins = std::array::from_fn(|bin| self.bins[bin] + other.bins[bin]);
    }

    #[inline(always)]
    fn raise(&mut self, top: u64) {
        if top > self.top {
            let (bins, steps) = (self.bins, (top - self.top) as usize);
            (self.bins, self.top) =
                (std::array::from_fn(|bin| bin.checked_sub(steps).map_or(0, |from| bins[from])), top);
        }
    }

    pub fn total(self) -> f64 {
        let carried = |[high, middle, low]: [i128; BINS]| {
            let middle = middle + (low >> 64);
            (high + (middle >> 64), u128::from(middle as u64) << 64 | u128::from(low as u64))
        };
        let sign = if carried(self.bins).0 < 0 { -1 } else { 1 };
        let (whole, fraction) = carried({ self.bins }.map(|bin| bin * sign));
        sign as f64 * libm::scalbn(whole as f64 + libm::scalbn(fraction as f64, -128), 64 * self.top as i32 - 1075)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Draws;

    fn sum(terms: impl Iterator<Item = f64>) -> BinnedSum {
        let mut sum = BinnedSum::default();
        terms.for_each(|term| sum.add(term));
        sum
    }

    #[test]
    fn no_order_or_grouping_changes_a_bit() {
        let terms = Vec::from_iter((0..999).map(|at| Draws::new(0).bell(at) * 10f64.powi(at as i32 % 90 - 45)));
        let mut halves = sum(terms[..7].iter().copied());
        halves.merge(sum(terms[7..].iter().rev().copied()));
        assert_eq!(bytemuck::bytes_of(&halves), bytemuck::bytes_of(&sum(terms.iter().copied())));
        assert!((halves.total() / terms.iter().sum::<f64>() - 1.0).abs() < 1e-12);
    }

    #[test]
    fn what_cancels_leaves_the_rest() {
        assert_eq!(sum([1e17, -0.25, -1e17].into_iter()).total(), -0.25);
        assert_eq!(sum([5e-324, 5e-324].into_iter()).total(), 1e-323);
        assert_eq!(sum(std::iter::empty()).total(), 0.0);
    }
}
