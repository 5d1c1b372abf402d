//! A whole card, or some of its multiprocessors, ready for work.

use std::ptr;
use std::sync::Arc;

use cudarc::driver::{DriverError, result, sys};
use parking_lot::Mutex;

use super::{Card, Doing};
use crate::error::{Error, Result};
use crate::units::Bytes;

#[derive(Clone)]
pub struct Context(Arc<Handles>);

struct Handles {
    card: Card,
    context: sys::CUcontext,
    partition: Option<Partition>,
}

struct Partition {
    green: sys::CUgreenCtx,
    /// The context that it was split from.
    parent: Context,
    /// Held while it is current, which a green context may be to only one thread at a time.
    turn: Mutex<()>,
}

// SAFETY: a primary context may be used from several threads at once, and threads take turns at a green one.
unsafe impl Send for Handles {}
// SAFETY: as above.
unsafe impl Sync for Handles {}

impl Context {
    pub fn whole(card: &Card) -> Result<Self> {
        // SAFETY: the handle came from the driver, and `Drop` releases the context once.
        let context = match unsafe { result::primary_ctx::retain(card.handle) } {
            Err(DriverError(sys::CUresult::CUDA_ERROR_DEVICE_UNAVAILABLE)) => {
                return Err(Error::device("the card is in exclusive mode, and another process has it"));
            }
            Err(DriverError(sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY)) => {
                return Err(Error::out_of_memory("the card has too little free memory to be opened"));
            }
            opened => opened.doing("opening the card")?,
        };
        Ok(Self(Arc::new(Handles { card: card.clone(), context, partition: None })))
    }

    /// A green context with these multiprocessors, which must come from one split of this context's.
    pub(super) fn part(&self, groups: &mut [sys::CUdevResource]) -> Result<Self> {
        const WHAT: &str = "creating a partition";
        let (mut description, mut green, mut context) = (ptr::null_mut(), ptr::null_mut(), ptr::null_mut());
        let flags = sys::CUgreenCtxCreate_flags::CU_GREEN_CTX_DEFAULT_STREAM as u32;
        // SAFETY: the driver checks the groups, and each output outlives its call.
        unsafe {
            sys::cuDevResourceGenerateDesc(&mut description, groups.as_mut_ptr(), groups.len() as u32).doing(WHAT)?;
            sys::cuGreenCtxCreate(&mut green, description, self.card().handle, flags).doing(WHAT)?;
            sys::cuCtxFromGreenCtx(&mut context, green).doing(WHAT)?;
        }
        let partition = Some(Partition { green, parent: self.clone(), turn: Mutex::new(()) });
        Ok(Self(Arc::new(Handles { card: self.card().clone(), context, partition })))
    }

    /// Its multiprocessors, in the form that can be split.
    pub(super) fn resource(&self) -> Result<sys::CUdevResource> {
        let kind = sys::CUdevResourceType::CU_DEV_RESOURCE_TYPE_SM;
        // SAFETY: a resource is plain data, valid when zeroed, and the handles live as long as `self`.
        self.call("splitting the card into partitions", || unsafe {
            let mut resource = std::mem::zeroed();
            let status = match &self.0.partition {
                Some(partition) => sys::cuGreenCtxGetDevResource(partition.green, &mut resource, kind),
                None => sys::cuDeviceGetDevResource(self.card().handle, &mut resource, kind),
            };
            status.result().map(|()| resource)
        })
    }

    pub fn card(&self) -> &Card {
        &self.0.card
    }

    /// The whole card's context. What is allocated or pinned in it serves every partition.
    pub(super) fn primary(&self) -> &Self {
        self.0.partition.as_ref().map_or(self, |partition| partition.parent.primary())
    }

    /// The legacy one, which other libraries in this process use.
    pub fn wait_for_default_stream(&self) -> Result<()> {
        // SAFETY: a null handle names that stream.
        self.call("the program's own work on the card", || unsafe { result::stream::synchronize(ptr::null_mut()) })
    }

    /// What is free on the whole card.
    pub fn free_memory(&self) -> Result<Bytes> {
        self.primary().call("reading the free memory", result::mem_get_info).map(|(free, _)| Bytes(free as u64))
    }

    /// Calls the driver with this context current. An error says `what` was being done.
    pub(super) fn call<T>(&self, what: &str, call: impl FnOnce() -> Result<T, DriverError>) -> Result<T> {
        let turn = self.0.partition.as_ref().map(|partition| partition.turn.lock());
        // SAFETY: the context lives as long as `self`.
        let outcome = unsafe { result::ctx::set_current(self.0.context) }.and_then(|()| call());
        if turn.is_some() {
            // SAFETY: as above. This leaves the partition free for another thread.
            _ = unsafe { result::ctx::set_current(self.primary().0.context) };
        }
        outcome.doing(what)
    }

    /// Makes a `Drop`'s call, and says whether it succeeded. After a fault these fail too, and that has been reported.
    pub(super) fn release(&self, free: impl FnOnce() -> Result<(), DriverError>) -> bool {
        self.call("releasing", free).is_ok()
    }
}

impl Drop for Handles {
    fn drop(&mut self) {
        // SAFETY: every handle made in this context held a reference to it, so none is left.
        let _ = unsafe {
            match &self.partition {
                Some(partition) => sys::cuGreenCtxDestroy(partition.green).result(),
                None => result::primary_ctx::release(self.card.handle),
            }
        };
    }
}
