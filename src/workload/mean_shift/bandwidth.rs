//! The window's radius along each column.

use std::fmt;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::grid::Points;
use crate::data::{AlignedBytes, Matrix, Precision, Real, Source};
use crate::error::{Error, Result};

pub const WIDTHS: RangeInclusive<f64> = 1e-150..=1e150;
/// Beyond this many bandwidths from zero, float64 cannot place a row within its window.
pub const FARTHEST: f64 = (1u64 << 48) as f64;

/// One value for all columns, or one for each.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Bandwidth(pub Vec<f64>);

/// The factor for each column that converts its values to bandwidths.
#[derive(Debug, Clone, PartialEq)]
pub struct Scales(pub Vec<f64>);

impl Bandwidth {
    pub fn scales(&self, dims: usize) -> Result<Scales> {
        let fault = if let Some(width) = self.0.iter().find(|width| !WIDTHS.contains(*width)) {
            format!("--bandwidth must be from 1e-150 to 1e150, not {width}")
        } else if self.0.len() != 1 && self.0.len() != dims {
            format!(
                "--bandwidth has {} values, and the data has {dims} columns; give one, or one for each",
                self.0.len()
            )
        } else {
            return Ok(Scales(self.0.iter().cycle().take(dims).map(|width| 1.0 / width).collect()));
        };
        Err(Error::input(fault))
    }
}

impl Scales {
    /// A view of these rows in units of the bandwidth, which copies nothing.
    pub fn of<'a, R: ?Sized>(&'a self, rows: &'a R) -> Scaled<'a, R> {
        Scaled { scales: self, rows }
    }

    /// Visits each of these rows in units of the bandwidth.
    pub fn apply<T: Real>(&self, rows: &[T], mut visit: impl FnMut(&[f64])) -> Result<()> {
        let mut point = self.0.clone();
        for row in rows.chunks(point.len()) {
            point.iter_mut().zip(row).zip(&self.0).for_each(|((to, x), scale)| *to = (*x).into() * scale);
            if let Some(column) = point.iter().position(|x| x.abs() > FARTHEST) {
                let (width, value): (_, f64) = (1.0 / self.0[column], row[column].into());
                return Err(Error::input(format!(
                    "--bandwidth {width:e} is too small for float64 beside {value:e}, in column {column} (counted from 0)"
                )));
            }
            visit(&point);
        }
        Ok(())
    }

    /// Converts points back to the rows' own units.
    pub fn undo<'a>(&self, points: impl ExactSizeIterator<Item = &'a [f64]>) -> Matrix {
        let mut values = Vec::with_capacity(points.len() * self.0.len());
        points.for_each(|point| values.extend(point.iter().zip(&self.0).map(|(value, scale)| value / scale)));
        Matrix { dims: self.0.len(), values }
    }
}

pub struct Scaled<'a, R: ?Sized> {
    scales: &'a Scales,
    rows: &'a R,
}

impl Points for Scaled<'_, Matrix> {
    type Fault = Error;

    fn count(&self) -> usize {
        self.rows.len()
    }

    fn dims(&self) -> usize {
        self.rows.dims
    }

    fn each(&self, visit: impl FnMut(&[f64])) -> Result<()> {
        self.scales.apply(&self.rows.values, visit)
    }
}

impl Points for Scaled<'_, dyn Source> {
    type Fault = Error;

    fn count(&self) -> usize {
        self.rows.shape().rows as usize
    }

    fn dims(&self) -> usize {
        self.rows.shape().dims
    }

    fn each(&self, mut visit: impl FnMut(&[f64])) -> Result<()> {
        let (shape, mut buffer) = (self.rows.shape(), AlignedBytes::default());
        (0..shape.rows).step_by(shape.block_rows() as usize).try_for_each(|start| {
            let block = start..shape.rows.min(start + shape.block_rows());
            self.rows.read(block.clone(), buffer.resized(shape.bytes_of(&block)))?;
            match shape.precision() {
                Precision::F32 => self.scales.apply::<f32>(bytemuck::cast_slice(&buffer), &mut visit),
                Precision::F64 => self.scales.apply::<f64>(bytemuck::cast_slice(&buffer), &mut visit),
            }
        })
    }
}

impl fmt::Display for Bandwidth {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.0.iter().map(f64::to_string)).join(","))
    }
}
