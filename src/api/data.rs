//! The rows that a workload is planned for or run on.

use std::marker::PhantomData;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};

use crate::data::{Array, Column, HostArray, Operand, Shape};
use crate::error::{Error, Result};
use crate::launch::Scalar;

/// A workload's rows, which may be borrowed.
#[derive(Debug, Clone)]
pub struct DataView<'a>(Rows, PhantomData<&'a [u8]>);

/// Rows that borrow nothing.
pub type Data = DataView<'static>;

#[derive(Debug, Clone)]
enum Rows {
    Files(PathBuf),
    Owned(HostArray),
    /// Its owner keeps nothing alive, so it is only ever used with a lease in that place.
    Borrowed(HostArray),
    Sized {
        rows: u64,
        columns: u64,
    },
}

impl Data {
    /// A file, a folder of shards or a pattern, in any format that the command reads.
    pub fn from_path(path: impl Into<PathBuf>) -> Self {
        Self(Rows::Files(path.into()), PhantomData)
    }

    /// A copy of these values, row after row.
    pub fn from_values<T: Element>(values: &[T], columns: usize) -> Result<Self> {
        Self::from_vec(values.to_vec(), columns)
    }

    /// The same with no copy.
    pub fn from_vec<T: Element>(values: Vec<T>, columns: usize) -> Result<Self> {
        let lengths = vec![whole_rows::<T>(values.len(), columns)? as u64, columns as u64];
        let bytes = bytes::Bytes::from_owner(Values(values));
        Ok(Self(Rows::Owned(HostArray::owning(bytes, scalar::<T>()?, lengths)), PhantomData))
    }

    /// A size alone, which is enough to plan. The type is `f32` unless the option `dtype` says otherwise.
    pub fn of_size(rows: u64, columns: u64) -> Self {
        Self(Rows::Sized { rows, columns }, PhantomData)
    }

    /// The `state` of a model that has seen no rows yet.
    pub fn new_state() -> Self {
        Self(Rows::Owned(HostArray::of_text(String::new())), PhantomData)
    }
}

impl From<&Array> for Data {
    fn from(array: &Array) -> Self {
        Self(Rows::Owned(HostArray::of_result(array)), PhantomData)
    }
}

impl<'a> DataView<'a> {
    /// These values where they lie, row after row.
    pub fn borrowed<T: Element>(values: &'a [T], columns: usize) -> Result<Self> {
        Self::strided(values, [whole_rows::<T>(values.len(), columns)?, columns], [columns, 1])
    }

    /// So many rows and columns, whose value at `i` and `j` is `values[i * strides[0] + j * strides[1]]`.
    pub fn strided<T: Element>(values: &'a [T], [rows, columns]: [usize; 2], strides: [usize; 2]) -> Result<Self> {
        let shape = Shape::new(rows as u64, columns as u64, scalar::<T>()?)?;
        let last = (rows as u128 - 1) * strides[0] as u128 + (columns as u128 - 1) * strides[1] as u128;
        if last >= values.len() as u128 {
            return Err(Error::input(format!(
                "{shape} with strides {strides:?} needs more than {} values",
                values.len()
            )));
        }
        let strides = strides.map(|stride| stride.wrapping_mul(size_of::<T>()) as isize);
        let parts = Column::of_matrix(values.as_ptr().cast(), shape.element, columns, strides);
        // SAFETY: every value lies in the slice, and `lend` outwaits all that read it.
        let array = unsafe { HostArray::new(vec![rows as u64, columns as u64], parts, Arc::new(())) };
        Ok(Self(Rows::Borrowed(array), PhantomData))
    }

    /// Names the columns of values in memory. Reports then use the names, and stored models match columns by them.
    pub fn named(mut self, names: impl IntoIterator<Item = impl ToString>) -> Result<Self> {
        let names = Vec::from_iter(names.into_iter().map(|name| name.to_string()));
        match &mut self.0 {
            Rows::Owned(array) | Rows::Borrowed(array) if array.lengths.get(1) == Some(&(names.len() as u64)) => {
                array.names = names
            }
            _ => return Err(Error::input("names are for values in memory, and there must be one for each column")),
        }
        Ok(self)
    }

    /// Says that a column of values in memory holds indices into `words`, so that `one-hot` names its columns by those.
    /// Any other number, such as -1, is a missing cell.
    pub fn with_categories(mut self, column: usize, words: impl IntoIterator<Item = impl ToString>) -> Result<Self> {
        match &mut self.0 {
            Rows::Owned(array) | Rows::Borrowed(array) if array.lengths.get(1) > Some(&(column as u64)) => {
                array.categories.push((column, words.into_iter().map(|word| word.to_string()).collect()))
            }
            _ => return Err(Error::input(format!("categories are for values in memory that have a column {column}"))),
        }
        Ok(self)
    }

    pub(super) fn size(&self) -> Option<[(&str, u64); 2]> {
        if let Rows::Sized { rows, columns } = self.0 { Some([("rows", rows), ("dims", columns)]) } else { None }
    }

    /// Borrowed rows need a `lease`, unless they are borrowed for ever.
    pub(super) fn operand(&self, name: &str, lease: Option<mpsc::Sender<()>>) -> Option<Operand> {
        let array = match &self.0 {
            Rows::Files(path) => return Some(path.into()),
            Rows::Sized { .. } => return None,
            Rows::Owned(array) => array.clone(),
            Rows::Borrowed(array) => array.clone().also_keeping(Arc::new(lease)),
        };
        Some(Operand::array(name, array))
    }

    /// Returns, or unwinds, only once no thread can read borrowed rows any more.
    pub(super) fn lend<T>(&self, work: impl FnOnce(Option<&Operand>) -> T) -> T {
        struct Wait(Receiver<()>);
        impl Drop for Wait {
            fn drop(&mut self) {
                // Nothing is ever sent. This ends when the last holder of the lease drops it.
                let _ = self.0.recv();
            }
        }
        let (lease, returned) = mpsc::channel();
        let _wait = Wait(returned);
        let rows = self.operand("the rows", Some(lease));
        work(rows.as_ref())
    }
}

fn whole_rows<T: Element>(values: usize, columns: usize) -> Result<usize> {
    if !values.is_multiple_of(columns) {
        return Err(Error::input(format!("{values} values are no whole rows of {columns}")));
    }
    Shape::new((values / columns.max(1)) as u64, columns as u64, scalar::<T>()?).map(|shape| shape.rows as usize)
}

fn scalar<T: Element>() -> Result<Scalar> {
    T::NAME.parse()
}

struct Values<T>(Vec<T>);

impl<T: Element> AsRef<[u8]> for Values<T> {
    fn as_ref(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
    }
}

impl Array {
    /// Its values, if they are of this type. Labels are `i32`, and a model's arrays `f64`.
    pub fn values<T: Element>(&self) -> Option<&[T]> {
        bytemuck::try_cast_slice(self.bytes()).ok().filter(|_| scalar::<T>() == Ok(self.element))
    }
}

/// A number that rows and results can hold.
pub trait Element: sealed::Named {}

mod sealed {
    pub trait Named: bytemuck::Pod + Send + Sync {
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
