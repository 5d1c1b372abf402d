//! The arrays of a result that have an entry for each row, read back in order.

use std::io::{BufReader, Read};
use std::path::Path;

use bytemuck::Pod;

use super::npy;
use super::stored::{Stored, unreadable};
use crate::error::Result;

pub const LABELS: &str = "labels.npy";
pub const DISTANCES: &str = "distances.npy";
pub const PROBABILITIES: &str = "probabilities.npy";

pub fn labels(folder: &Path) -> Result<impl Iterator<Item = Result<i32>> + use<>> {
    each_row(&folder.join(LABELS), |row: &[i32]| row[0])
}

/// The greatest value of each row.
pub fn greatest(path: &Path) -> Result<impl Iterator<Item = Result<f64>> + use<>> {
    each_row(path, |row: &[f64]| row.iter().copied().fold(f64::NAN, f64::max))
}

fn each_row<T: Pod>(path: &Path, pick: fn(&[T]) -> T) -> Result<impl Iterator<Item = Result<T>> + use<T>> {
    let mut file = BufReader::new(Stored::open(path)?.reader(0));
    let (dims, rows) = npy::Header::read(&mut file)?.width_and_rows();
    let mut row = vec![T::zeroed(); dims];
    Ok((0..rows)
        .map(move |_| file.read_exact(bytemuck::cast_slice_mut(&mut row)).map(|()| pick(&row)).map_err(unreadable)))
}
