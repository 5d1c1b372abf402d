//! The rows that a workload is planned for or run on.

use std::path::PathBuf;
use std::sync::Arc;

use super::Error;
use crate::data::{Shape, Table};

/// A workload's rows.
#[derive(Debug, Clone)]
pub struct Data(pub(super) Rows);

#[derive(Debug, Clone)]
pub(super) enum Rows {
    Files(PathBuf),
    Held(Arc<Table>),
    Sized { rows: u64, columns: u64 },
}

impl Data {
    /// A file, a folder of shards or a pattern, in any format that the command reads.
    pub fn from_path(path: impl Into<PathBuf>) -> Self {
        Self(Rows::Files(path.into()))
    }

    /// A copy of these values, row after row. They are not converted, so clustering needs `f32` or `f64`.
    pub fn from_values<T: Element>(values: &[T], columns: usize) -> Result<Self, Error> {
        if !values.len().is_multiple_of(columns) {
            return Err(Error::input(format!("{} values are no whole rows of {columns}", values.len())));
        }
        let rows = (values.len() / columns.max(1)) as u64;
        let shape = T::NAME.parse().and_then(|element| Shape::new(rows, columns as u64, element))?;
        Ok(Self(Rows::Held(Table::from_bytes("the values", shape, bytemuck::cast_slice(values)).into())))
    }

    /// A size alone, which is enough to plan. The type is `f32` unless the option `dtype` says otherwise.
    pub fn of_size(rows: u64, columns: u64) -> Self {
        Self(Rows::Sized { rows, columns })
    }
}

/// A number that [`Data::from_values`] takes.
pub trait Element: sealed::Named {}

mod sealed {
    pub trait Named: bytemuck::Pod {
        const NAME: &str;
    }
}

macro_rules! elements {
    ($($number:ty),*) => {$(
        impl Element for $number {}
        impl sealed::Named for $number {
            const NAME: &str = stringify!($number);
        }
    )*};
}
elements!(u8, i8, u16, i16, u32, i32, u64, i64, f32, f64);
