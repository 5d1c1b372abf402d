//! How many rows there are, how wide and of which type.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Precision;
use crate::error::{Error, Result};
use crate::launch::Scalar;
use crate::units::KIB;

/// Small enough to stay in a core's cache, large enough to hide a system call.
const BLOCK_BYTES: u64 = 256 * KIB;
const MOST_ROWS: u64 = 1 << 42;
const MOST_DIMS: u64 = 1 << 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    pub rows: u64,
    pub dims: usize,
    #[serde(rename = "precision")]
    pub element: Scalar,
}

impl Shape {
    pub fn new(rows: u64, dims: u64, element: Scalar) -> Result<Self> {
        if rows == 0 || dims == 0 {
            return Err(Error::input(format!("there are no values: {rows} rows of {dims} columns")));
        }
        if rows > MOST_ROWS || dims > MOST_DIMS {
            return Err(Error::input(format!(
                "{rows} rows of {dims} columns are too many: the limits are 2^42 rows and {MOST_DIMS} columns"
            )));
        }
        Ok(Self { rows, dims: dims as usize, element })
    }

    pub fn checked_dims(dims: u64) -> Result<usize> {
        match dims {
            1..=MOST_DIMS => Ok(dims as usize),
            0 => Err(Error::input("there are no values: a row has 0 columns")),
            _ => Err(Error::input(format!("{dims} columns are too many: the limit is {MOST_DIMS}"))),
        }
    }

    /// For rows that were read as [`Form::Floats`](super::Form).
    pub fn precision(self) -> Precision {
        Precision::holding(self.element)
    }

    pub fn row_bytes(self) -> u64 {
        (self.dims * self.element.bytes()) as u64
    }

    pub fn bytes(self) -> u64 {
        self.rows * self.row_bytes()
    }

    pub fn bytes_of(self, rows: &Range<u64>) -> usize {
        ((rows.end - rows.start) * self.row_bytes()) as usize
    }

    /// How many rows a thread should read at a time.
    pub fn block_rows(self) -> u64 {
        (BLOCK_BYTES / self.row_bytes()).max(1)
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} x {} {}", self.rows, self.dims, self.element)
    }
}
