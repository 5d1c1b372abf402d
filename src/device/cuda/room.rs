//! Whether a card can be used now, and how much of its memory.

use cudarc::driver::sys::{CUcomputemode, CUdevice_attribute};

use super::{Card, Context, Status};
use crate::error::{Error, Result};
use crate::units::{Bytes, GIB, MIB};

/// Left to the driver: its context, our kernels and their stacks.
const DRIVER_BYTES: u64 = GIB;
/// With this much free, the driver's part need not be known any better.
const AMPLE_BYTES: u64 = 4 * GIB;
/// With less room for our buffers, the driver may have none for the kernels.
const LEAST_BYTES: u64 = 64 * MIB;

/// What our buffers may take of so much free memory.
pub fn less_the_drivers(free: Bytes) -> Bytes {
    Bytes(free.0 - DRIVER_BYTES.min(free.0 / 4))
}

/// What our buffers may take, or why the card cannot be used. Opening a card is slow, so one that is not
/// `open` yet is opened only if it is in doubt.
pub fn usable_memory(card: &Card, open: Option<Context>) -> Result<Bytes> {
    card.check_generation()?;
    let mode = card.attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_MODE)?;
    if mode == CUcomputemode::CU_COMPUTEMODE_PROHIBITED as u32 {
        return Err(Error::device("the card's compute mode is `prohibited`"));
    }
    let is_open_to_us = |status: &Status| mode == CUcomputemode::CU_COMPUTEMODE_DEFAULT as u32 || status.processes == 0;
    let is_ample = |status: &Status| status.free_memory.0 >= AMPLE_BYTES && is_open_to_us(status);
    let free = match open.is_none().then(|| Status::of(card).ok().filter(is_ample)).flatten() {
        Some(status) => status.free_memory,
        None => open.map_or_else(|| Context::whole(card), Ok)?.free_memory()?,
    };
    match less_the_drivers(free) {
        usable if usable.0 >= LEAST_BYTES => Ok(usable),
        _ => Err(Error::out_of_memory(format!("the card is nearly full, with {free} of {} free", card.memory))),
    }
}
