//! The integers that a pass adds up. Those of one card are read where they landed, with no copy.

use std::ops::Deref;

use bytes::Bytes;
use rayon::prelude::*;

/// Fewer cells than this are quicker to add than to hand to another core.
const CELLS_A_TASK: usize = 1 << 14;

/// An empty list stands for zeros.
#[derive(Debug, Clone)]
pub enum Sums {
    Owned(Vec<i64>),
    /// Aligned for them.
    Lent(Bytes),
}

impl Sums {
    /// They wrap, like the cards' own: a partial sum may pass through any value on its way.
    pub fn plus(self, other: Self) -> Self {
        if self.is_empty() || other.is_empty() {
            return if self.is_empty() { other } else { self };
        }
        let (mut total, part) = match (self, other) {
            (Self::Owned(total), part) | (part, Self::Owned(total)) => (total, part),
            (one, other) => {
                let pairs = one.par_iter().zip(&*other).with_min_len(CELLS_A_TASK);
                return Self::Owned(pairs.map(|(one, other)| one.wrapping_add(*other)).collect());
            }
        };
        let pairs = total.par_iter_mut().zip(&*part).with_min_len(CELLS_A_TASK);
        pairs.for_each(|(total, part)| *total = total.wrapping_add(*part));
        Self::Owned(total)
    }

    pub fn into_vec(self) -> Vec<i64> {
        match self {
            Self::Owned(cells) => cells,
            lent => lent.par_iter().with_min_len(CELLS_A_TASK).copied().collect(),
        }
    }
}

impl Default for Sums {
    fn default() -> Self {
        Self::Owned(Vec::new())
    }
}

impl Deref for Sums {
    type Target = [i64];
    fn deref(&self) -> &[i64] {
        match self {
            Self::Owned(cells) => cells,
            Self::Lent(bytes) => bytemuck::cast_slice(bytes),
        }
    }
}
