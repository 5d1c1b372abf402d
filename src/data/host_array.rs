//! An array or a table in a program's own memory, with any strides. It is read where it lies.

use std::any::Any;
use std::sync::Arc;
use std::{fmt, slice};

use super::Array;
use crate::launch::Scalar;

/// Whatever keeps the memory alive.
pub type Owner = Arc<dyn Any + Send + Sync>;

#[derive(Clone)]
pub struct HostArray {
    /// The length of each axis. An array with more than two has all its values in one column.
    pub lengths: Vec<u64>,
    /// One for each column, or none.
    pub names: Vec<String>,
    /// Columns of whole numbers that stand for these words, each with its index. Any other number is a missing cell.
    pub categories: Vec<(usize, Arc<[String]>)>,
    columns: Arc<[Column]>,
    owner: Owner,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Column {
    /// Of its first value, as `expose_provenance` gives it.
    pub address: usize,
    /// In bytes, from a row to the next.
    pub stride: isize,
    pub element: Scalar,
}

impl Column {
    /// Those of a matrix, whose strides are in bytes.
    pub fn of_matrix(first: *const u8, element: Scalar, dims: usize, [down, across]: [isize; 2]) -> Vec<Self> {
        let address = |column: usize| first.expose_provenance().wrapping_add_signed(column as isize * across);
        (0..dims).map(|column| Self { address: address(column), stride: down, element }).collect()
    }

    /// Whether `next` lies right behind it in every row.
    pub(super) fn is_followed_by(&self, next: &Self) -> bool {
        *next == Self { address: self.address + self.element.bytes(), ..*self }
    }

    pub(super) fn at(&self, row: u64) -> *const u8 {
        std::ptr::with_exposed_provenance(self.address.wrapping_add_signed(row as isize * self.stride))
    }
}

impl HostArray {
    /// # Safety
    /// Every value must be readable, and must not be written, for as long as `owner` lives.
    pub unsafe fn new(lengths: Vec<u64>, columns: Vec<Column>, owner: Owner) -> Self {
        Self { lengths, names: Vec::new(), categories: Vec::new(), columns: columns.into(), owner }
    }

    /// Whole rows, one after another.
    pub fn owning(bytes: bytes::Bytes, element: Scalar, lengths: Vec<u64>) -> Self {
        assert_eq!(bytes.len() as u64, lengths.iter().product::<u64>() * element.bytes() as u64);
        let (dims, size) = (if let [_, dims] = lengths[..] { dims as usize } else { 1 }, element.bytes() as isize);
        let columns = Column::of_matrix(bytes.as_ptr(), element, dims, [dims as isize * size, size]);
        // SAFETY: the values are those bytes, which neither move nor change.
        unsafe { Self::new(lengths, columns, Arc::new(bytes)) }
    }

    /// A table of these columns, with a name for each or with none. It has no categories yet.
    #[cfg(feature = "python")]
    pub fn side_by_side(parts: Vec<Self>, names: Vec<String>) -> crate::error::Result<Self> {
        let rows = parts.first().and_then(|first| first.lengths.first()).copied().unwrap_or(0);
        if parts.iter().any(|part| part.lengths != [rows]) || ![0, parts.len()].contains(&names.len()) {
            return Err(crate::error::Error::input("a table's columns must have one length, and a name each"));
        }
        let (lengths, columns) = (vec![rows, parts.len() as u64], parts.iter().map(|part| part.columns[0]).collect());
        Ok(Self { lengths, names, categories: Vec::new(), columns, owner: Arc::new(parts) })
    }

    pub fn of_result(array: &Array) -> Self {
        Self::owning(array.bytes.clone(), array.element, array.shape().into())
    }

    pub fn of_text(text: String) -> Self {
        let lengths = vec![text.len() as u64];
        Self::owning(text.into(), Scalar::U8, lengths)
    }

    /// `more` is dropped once nothing can read the values any more.
    pub fn also_keeping(self, more: Owner) -> Self {
        Self { owner: Arc::new((self.owner, more)), ..self }
    }

    pub(super) fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The type and the bytes of all values, if they are of one type and lie row after row.
    pub fn contiguous(&self) -> Option<(Scalar, &[u8])> {
        let (first, count) = (self.columns.first()?, self.lengths.iter().product::<u64>() as usize);
        let is_dense =
            first.stride == (self.columns.len() * first.element.bytes()) as isize || count == self.columns.len();
        if count == 0 {
            return Some((first.element, &[]));
        }
        // SAFETY: there is no gap between the values, all of which `new` was promised.
        let bytes = || unsafe { slice::from_raw_parts(first.at(0), count * first.element.bytes()) };
        (is_dense && self.columns.is_sorted_by(Column::is_followed_by)).then(|| (first.element, bytes()))
    }
}

impl fmt::Debug for HostArray {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "an array of shape {:?}", self.lengths)
    }
}
