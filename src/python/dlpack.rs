//! Tensors of other libraries, through the DLPack protocol.

use std::ffi::c_void;
use std::slice;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use super::arrays::strided;
use crate::data::Operand;
use crate::error::{Error, Result};
use crate::launch::Scalar;

const CPU: i32 = 1;
const PINNED: i32 = 3;

/// `DLTensor`, with which the contents of a `dltensor` capsule start.
#[repr(C)]
struct Tensor {
    data: *mut c_void,
    device_type: i32,
    device_id: i32,
    ndim: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    /// In elements. Null for a tensor that lies row after row.
    strides: *const i64,
    byte_offset: u64,
}

impl Tensor {
    fn element(&self) -> Result<Scalar> {
        let name = match (self.code, self.bits, self.lanes) {
            (6, 8, 1) => "bool".to_owned(),
            (code @ (0..=2 | 4), bits, 1) => format!("{}{bits}", ["i", "u", "f", "", "bf"][usize::from(code)]),
            _ => String::new(),
        };
        name.parse().map_err(|_| Error::input("the tensor does not hold real numbers of up to 64 bits"))
    }
}

/// The capsule is kept and not consumed, so its own destructor frees the tensor once the rows are dropped.
pub fn operand(name: &str, capsule: &Bound<PyCapsule>) -> PyResult<Operand> {
    // SAFETY: a capsule of this name points to a `DLManagedTensor`, which lives as long as the capsule.
    let tensor = unsafe { capsule.pointer_checked(Some(c"dltensor"))?.cast::<Tensor>().as_ref() };
    let axes = |each: *const i64| {
        // SAFETY: where they are not null, the shape and the strides have a number for each axis.
        (!each.is_null() && tensor.ndim > 0).then(|| unsafe { slice::from_raw_parts(each, tensor.ndim as usize) })
    };
    let (element, lengths) = (tensor.element()?, axes(tensor.shape).unwrap_or_default());
    let lengths = Vec::from_iter(lengths.iter().map(|length| *length as u64));
    let in_bytes = |stride: &i64| *stride as isize * element.bytes() as isize;
    let strides = axes(tensor.strides).map(|strides| strides.iter().map(in_bytes).collect());
    let (address, owner) = (tensor.data.expose_provenance() + tensor.byte_offset as usize, capsule.clone().unbind());
    match tensor.device_type {
        // SAFETY: the tensor describes host memory that the capsule keeps, and users do not change it during a call.
        CPU | PINNED => {
            Ok(Operand::array(name, unsafe { strided(address, element, lengths, strides, Arc::new(owner)) }?))
        }
        other => {
            Err(Error::input(format!("the tensor is on a device of DLPack's type {other}; move it to the host")).into())
        }
    }
}
