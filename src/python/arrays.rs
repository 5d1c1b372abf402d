//! Arrays in both directions, with no copy, through NumPy's array interface.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::data::{self, Column, HostArray};
use crate::error::{Error, Result};
use crate::launch::Scalar;

pub fn host_array(array: &Bound<PyAny>) -> PyResult<HostArray> {
    let interface = array.getattr("__array_interface__")?;
    let (address, _is_read_only): (usize, bool) = interface.get_item("data")?.extract()?;
    let element = element(&interface.get_item("typestr")?.extract::<String>()?)?;
    let (lengths, strides) = (interface.get_item("shape")?.extract()?, interface.get_item("strides")?.extract()?);
    // SAFETY: the interface describes memory that lives as long as its object. The package's manual tells users not to
    // change an array during a call.
    Ok(unsafe { strided(address, element, lengths, strides, Arc::new(array.clone().unbind())) }?)
}

/// `strides` are in bytes. An array with none lies row after row.
///
/// # Safety
/// As for [`HostArray::new`].
pub unsafe fn strided(
    address: usize,
    element: Scalar,
    lengths: Vec<u64>,
    strides: Option<Vec<isize>>,
    owner: data::Owner,
) -> Result<HostArray> {
    let size = element.bytes() as isize;
    let (dims, strides) = match (&lengths[..], strides.as_deref()) {
        (&[_, dims], None) => (dims, [dims as isize * size, size]),
        (&[_, dims], Some(&[down, across])) => (dims, [down, across]),
        ([_], Some(&[down])) => (1, [down, size]),
        (_, None) => (1, [size, size]),
        _ => return Err(Error::input(format!("the array has shape {lengths:?}; reshape it to rows x columns"))),
    };
    let first = std::ptr::with_exposed_provenance(address);
    let columns = Column::of_matrix(first, element, data::Shape::checked_dims(dims)?, strides);
    // SAFETY: the caller's promise.
    Ok(unsafe { HostArray::new(lengths, columns, owner) })
}

/// From NumPy's name for it, such as `<f4`.
fn element(typestr: &str) -> Result<Scalar> {
    let named = match typestr.as_bytes() {
        b"|b1" => Some(Scalar::Bool),
        &[b'<' | b'|', kind, size @ b'1'..=b'8'] => format!("{}{}", char::from(kind), 8 * (size - b'0')).parse().ok(),
        _ => None,
    };
    named.ok_or_else(|| Error::input(format!("an array of {typestr} does not hold real numbers of up to 64 bits")))
}

/// One of a result's arrays, for `numpy.asarray`. Rust never looks at it again, so NumPy may write to it.
#[pyclass(frozen, module = "warpplan._native")]
pub struct Array(pub data::Array);

#[pymethods]
impl Array {
    #[getter(__array_interface__)]
    fn interface<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (interface, element) = (PyDict::new(py), self.0.element);
        interface.set_item("version", 3)?;
        interface.set_item("shape", PyTuple::new(py, self.0.shape())?)?;
        interface.set_item("typestr", format!("<{}{}", element.to_string().remove(0), element.bytes()))?;
        interface.set_item("data", (self.0.bytes().as_ptr().expose_provenance(), false))?;
        Ok(interface)
    }
}
