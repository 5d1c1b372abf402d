//! Python's arrays, tables and tensors as operands.

use std::collections::BTreeMap;

use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use super::arrays::host_array;
use super::dlpack;
use crate::data::{HostArray, Operand};

/// What a call takes in place of a path. It keeps its arrays alive.
#[pyclass(frozen, module = "warpplan._native")]
pub struct Rows(pub Operand);

#[pymethods]
impl Rows {
    #[staticmethod]
    fn array(name: &str, array: &Bound<PyAny>) -> PyResult<Self> {
        Ok(Self(Operand::array(name, host_array(array)?)))
    }

    /// Columns of one length, each of its own type. Those among `words` hold indices into theirs.
    #[staticmethod]
    fn table(
        name: &str,
        columns: Vec<Bound<PyAny>>,
        names: Vec<String>,
        words: BTreeMap<usize, Vec<String>>,
    ) -> PyResult<Self> {
        let columns = columns.iter().map(host_array).collect::<PyResult<_>>()?;
        let mut table = HostArray::side_by_side(columns, names)?;
        table.categories = words.into_iter().map(|(column, words)| (column, words.into())).collect();
        Ok(Self(Operand::array(name, table)))
    }

    /// A result's arrays, by the names of their files.
    #[staticmethod]
    fn folder(name: &str, arrays: BTreeMap<String, Bound<PyAny>>) -> PyResult<Self> {
        let arrays = arrays.into_iter().map(|(name, array)| Ok((name, host_array(&array)?)));
        Ok(Self(Operand::folder(name, arrays.collect::<PyResult<_>>()?)))
    }

    #[staticmethod]
    fn dlpack(name: &str, capsule: &Bound<PyCapsule>) -> PyResult<Self> {
        dlpack::operand(name, capsule).map(Self)
    }
}
