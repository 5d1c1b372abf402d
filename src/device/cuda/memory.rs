//! Memory on a card, and host memory that a card can copy from directly.

use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};

use cudarc::driver::{result, sys};
use memmap2::{Mmap, MmapMut};
use rayon::prelude::*;

use super::Context;
use crate::error::{Error, Result};
use crate::units::{Bytes, MIB};

const HUGE_PAGE: usize = 2 * MIB as usize;

pub struct DeviceMemory {
    context: Context,
    address: u64,
    bytes: u64,
}

impl DeviceMemory {
    /// Uninitialised.
    pub fn new(context: &Context, bytes: u64) -> Result<Self> {
        // SAFETY: the host never reads this memory through a pointer.
        let allocate = || unsafe { result::malloc_sync(bytes.max(1) as usize) };
        let address = context.call(&format!("allocating {}", Bytes(bytes)), allocate)?;
        Ok(Self { context: context.clone(), address, bytes })
    }

    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }
}

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        // SAFETY: the address is ours, and the driver waits for work that uses it.
        self.context.release(|| unsafe { result::free_sync(self.address) });
    }
}

/// Page-locked, and portable between cards.
pub struct Pinned<P: Deref<Target = [u8]>> {
    /// The whole card's, since any thread may pin and unpin, and must not wait for a partition's turn.
    context: Context,
    pages: ManuallyDrop<P>,
}

/// Locking huge pages of our own is nine times as quick as asking the driver for memory.
pub type PinnedMemory = Pinned<MmapMut>;

/// A file's own pages, locked so that a card can copy from them.
pub type PinnedMapping = Pinned<Mmap>;

impl PinnedMemory {
    /// At least `len` zeros.
    pub fn new(context: &Context, len: usize) -> Result<Self> {
        let doing = format!("pinning {} of host memory", Bytes(len as u64));
        let pages = MmapMut::map_anon(len.next_multiple_of(HUGE_PAGE).max(1));
        let mut pages = pages.map_err(|cause| Error::out_of_memory(cause).at(&doing))?;
        // Where the system has none, small pages do as well.
        #[cfg(target_os = "linux")]
        let _ = pages.advise(memmap2::Advice::HugePage);
        // On all cores, where locking would clear them on one.
        pages.par_chunks_mut(HUGE_PAGE).for_each(|page| page[0] = 0);
        Self::lock(context, pages, 0, &doing)
    }
}

impl PinnedMapping {
    /// Some drivers and file systems refuse.
    pub fn new(context: &Context, pages: Mmap) -> Result<Self> {
        Self::lock(context, pages, sys::CU_MEMHOSTREGISTER_READ_ONLY, "pinning the file")
    }
}

impl<P: Deref<Target = [u8]>> Pinned<P> {
    fn lock(context: &Context, pages: P, flags: u32, doing: &str) -> Result<Self> {
        let (context, flags) = (context.primary().clone(), flags | sys::CU_MEMHOSTREGISTER_PORTABLE);
        let (start, len) = (pages.as_ptr().cast_mut().cast(), pages.len());
        // SAFETY: the pages are a mapping, which stays in place until `Drop` has unlocked it.
        context.call(doing, || unsafe { sys::cuMemHostRegister_v2(start, len, flags).result() })?;
        Ok(Self { context, pages: ManuallyDrop::new(pages) })
    }
}

impl<P: Deref<Target = [u8]>> Deref for Pinned<P> {
    type Target = [u8];
    fn deref(&self) -> &[u8] {
        &self.pages
    }
}

impl DerefMut for PinnedMemory {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.pages
    }
}

impl<P: Deref<Target = [u8]>> Drop for Pinned<P> {
    /// A card that has failed may not unlock its pages. They then stay mapped: the driver would take whatever came to
    /// lie at their address for them, and the other cards would copy the wrong bytes.
    fn drop(&mut self) {
        let start = self.pages.as_ptr().cast_mut().cast();
        // SAFETY: the driver checks that it has locked this address.
        if self.context.release(|| unsafe { sys::cuMemHostUnregister(start).result() }) {
            // SAFETY: nothing uses the pages after this.
            unsafe { ManuallyDrop::drop(&mut self.pages) };
        }
    }
}
