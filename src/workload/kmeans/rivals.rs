//! Which other centres a row lies within the bounds of. It is the plain reference of kernels/kmeans/rivals.cu.

use crate::data::{Matrix, Real};
use crate::workload::distance::distance;

pub const NO_RIVAL: i32 = -1;
pub const SEVERAL_RIVALS: i32 = -2;

/// `bounds` are squared distances. No centre is nearer than the row's `own`, which rules most of them out.
pub fn rival_of<T: Real>(row: &[T], own: usize, centres: &Matrix, bounds: &[f64]) -> i32 {
    let least = distance(row, centres.row(own));
    let is_rival = |centre: &usize| {
        *centre != own && least <= bounds[*centre] && distance(row, centres.row(*centre)) <= bounds[*centre]
    };
    let mut rivals = (0..centres.len()).filter(is_rival);
    rivals.next().map_or(NO_RIVAL, |first| if rivals.next().is_some() { SEVERAL_RIVALS } else { first as i32 })
}
