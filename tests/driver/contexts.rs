//! Primary contexts, and the context that is current to each thread.

use std::thread;

use cudarc::driver::sys::CUresult::*;

use crate::card::CONTEXT_BYTES;
use crate::description::Mode;
use crate::driver::{Driver, Handle};
use crate::refusal::{Result, misuse, require};

impl Driver {
    pub fn retain(&mut self, index: usize) -> Result<Handle> {
        let card = self.card(index)?;
        match card.description.mode {
            Mode::Taken => return Err(CUDA_ERROR_DEVICE_UNAVAILABLE.into()),
            Mode::Prohibited => return Err(CUDA_ERROR_UNKNOWN.into()),
            _ if card.retained == 0 && card.free_bytes() < CONTEXT_BYTES => return Err(CUDA_ERROR_OUT_OF_MEMORY.into()),
            _ => card.retained += 1,
        }
        Ok(index + 1)
    }

    pub fn is_open(&mut self, index: usize) -> Result<bool> {
        Ok(self.card(index)?.retained > 0)
    }

    /// With its last reference goes all that the context holds. This works on a card that has failed too.
    pub fn release(&mut self, index: usize) -> Result {
        let card = self.cards.get_mut(index).filter(|card| card.retained > 0);
        let card = card.ok_or_else(|| misuse(CUDA_ERROR_INVALID_CONTEXT, "the context is not retained"))?;
        card.retained -= 1;
        if card.retained > 0 {
            return Ok(());
        }
        std::mem::take(&mut card.buffers).into_keys().for_each(|address| card.memory.free(address));
        self.forget_objects(index + 1);
        let still_mapped = self.check_pinned_memory();
        self.pinned.retain(|(_, card)| *card != index);
        still_mapped
    }

    pub fn forget_objects(&mut self, context: Handle) {
        self.streams.0.retain(|_, (owner, _)| *owner != context);
        self.events.0.retain(|_, (owner, _)| *owner != context);
        self.modules.0.retain(|_, (owner, _)| *owner != context);
        self.functions.0.retain(|_, (owner, _)| *owner != context);
    }

    pub fn set_current(&mut self, handle: Handle) -> Result {
        let thread = thread::current().id();
        if handle == 0 {
            self.current.remove(&thread);
            return Ok(());
        }
        let context =
            self.contexts.get(&handle).ok_or_else(|| misuse(CUDA_ERROR_INVALID_CONTEXT, "no such context"))?;
        let is_elsewhere = self.current.iter().any(|(other, current)| *other != thread && *current == handle);
        let rule = "a green context may be current to only one thread";
        require(!(context.is_green && is_elsewhere), CUDA_ERROR_INVALID_CONTEXT, rule)?;
        self.current.insert(thread, handle);
        Ok(())
    }
}
