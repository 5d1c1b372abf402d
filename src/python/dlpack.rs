//! Tensors of other libraries, and results that stay on a card, through the DLPack protocol.

use std::ffi::{CStr, c_void};
use std::ptr::{self, NonNull};
use std::slice;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict};

use super::arrays::strided;
use super::waiting::runtime;
use crate::data::{CardArray, Operand};
use crate::error::{Error, Result};
use crate::launch::Scalar;

const CPU: i32 = 1;
const CUDA: i32 = 2;
const PINNED: i32 = 3;
const MANAGED: i32 = 13;
/// The prefix of our name for a type, by DLPack's code for it.
const KINDS: [&str; 5] = ["i", "u", "f", "opaque", "bf"];
const BOOL: u8 = 6;
const CAPSULE: &CStr = c"dltensor";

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
            (BOOL, 8, 1) => "bool".to_owned(),
            (code @ 0..=4, bits, 1) => format!("{}{bits}", KINDS[usize::from(code)]),
            _ => String::new(),
        };
        name.parse().map_err(|_| Error::input("the tensor does not hold real numbers of up to 64 bits"))
    }
}

/// The capsule is kept and not consumed, so its own destructor frees the tensor once the rows are dropped.
pub fn operand(name: &str, capsule: &Bound<PyCapsule>) -> PyResult<Operand> {
    // SAFETY: a capsule of this name points to a `DLManagedTensor`, which lives as long as the capsule.
    let tensor = unsafe { capsule.pointer_checked(Some(CAPSULE))?.cast::<Tensor>().as_ref() };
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
        CPU | PINNED => {
            // SAFETY: the tensor describes host memory that the capsule keeps, and users do not change it during a call.
            let array = unsafe { strided(address, element, lengths, strides, Arc::new(owner)) }?;
            Ok(Operand::array(name, array))
        }
        CUDA | MANAGED => {
            let strides =
                strides.and_then(|strides: Vec<isize>| Some([*strides.first()? as i64, *strides.last()? as i64]));
            let (card, runtime) = (tensor.device_id as u32, runtime(capsule.py())?);
            let memory = capsule.py().detach(|| runtime.card_memory(card, address as u64, Arc::new(owner)))?;
            Ok(Operand::on_card(name, CardArray { memory, element, lengths, strides }))
        }
        other => {
            Err(Error::input(format!("the tensor is on a device of DLPack's type {other}; move it to the host")).into())
        }
    }
}

/// One of a result's arrays that lies on a card. All work on it has finished, so any stream may use it at once.
#[pyclass(frozen, module = "warpplan._native")]
pub struct CardTensor(pub CardArray);

/// `DLManagedTensor`, and behind it what that points to.
#[repr(C)]
struct Exported {
    tensor: Tensor,
    context: *mut c_void,
    deleter: unsafe extern "C" fn(*mut Exported),
    _shape: Vec<i64>,
    _array: CardArray,
}

unsafe extern "C" fn delete(exported: *mut Exported) {
    // SAFETY: it is the box of `export`, whose owner calls this once.
    drop(unsafe { Box::from_raw(exported) });
}

/// A consumer renames the capsule, and then calls the deleter itself.
unsafe extern "C" fn delete_unless_consumed(capsule: *mut pyo3::ffi::PyObject) {
    // SAFETY: Python passes the capsule of `export`, whose pointer is still ours if it still has its name.
    unsafe {
        if pyo3::ffi::PyCapsule_IsValid(capsule, CAPSULE.as_ptr()) != 0 {
            delete(pyo3::ffi::PyCapsule_GetPointer(capsule, CAPSULE.as_ptr()).cast());
        }
    }
}

#[pymethods]
impl CardTensor {
    #[pyo3(name = "__dlpack_device__")]
    fn device(&self) -> (i32, u32) {
        (CUDA, self.0.memory.card())
    }

    #[pyo3(name = "__dlpack__", signature = (**_requests))]
    fn export<'py>(&self, py: Python<'py>, _requests: Option<Bound<PyDict>>) -> PyResult<Bound<'py, PyCapsule>> {
        let CardArray { memory, element, lengths, .. } = &self.0;
        let (shape, name) = (Vec::from_iter(lengths.iter().map(|length| *length as i64)), element.to_string());
        let tensor = Tensor {
            data: ptr::without_provenance_mut(memory.address() as usize),
            device_type: CUDA,
            device_id: memory.card() as i32,
            ndim: shape.len() as i32,
            code: KINDS.iter().position(|kind| name.starts_with(kind)).map_or(BOOL, |code| code as u8),
            bits: 8 * element.bytes() as u8,
            lanes: 1,
            shape: shape.as_ptr(),
            strides: ptr::null(),
            byte_offset: 0,
        };
        let exported = Box::new(Exported {
            tensor,
            context: ptr::null_mut(),
            deleter: delete,
            _shape: shape,
            _array: self.0.clone(),
        });
        let pointer = NonNull::from(Box::leak(exported)).cast();
        // SAFETY: the box lives until the capsule's destructor or its consumer deletes it.
        unsafe { PyCapsule::new_with_pointer_and_destructor(py, pointer, CAPSULE, Some(delete_unless_consumed)) }
    }
}
