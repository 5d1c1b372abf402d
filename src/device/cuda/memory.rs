//! Memory on a card, and host memory that a card can copy from directly.

use std::ops::{Deref, DerefMut};

use cudarc::driver::{result, sys};
use memmap2::{Mmap, MmapMut};
use rayon::prelude::*;

use super::{Context, Doing};
use crate::error::{Error, Result};
use crate::units::{Bytes, MIB};

const HUGE_PAGE: usize = 2 * MIB as usize;

pub struct DeviceMemory {
    context: Context,
    address: u64,
}

impl DeviceMemory {
    /// Uninitialised.
    pub fn new(context: &Context, bytes: u64) -> Result<Self> {
        context.bind()?;
        // SAFETY: the host never reads this memory through a pointer.
        let address = unsafe { result::malloc_sync(bytes.max(1) as usize) };
        Ok(Self { context: context.clone(), address: address.doing(&format!("allocating {}", Bytes(bytes)))? })
    }

    pub fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        // SAFETY: the address is ours, and the driver waits for work that uses it.
        self.context.release(|| unsafe { result::free_sync(self.address) });
    }
}

/// Page-locked and portable between cards. Locking huge pages of our own is nine times as quick as asking the driver.
pub struct PinnedMemory {
    context: Context,
    pages: MmapMut,
}

impl PinnedMemory {
    /// At least `len` zeros.
    pub fn new(context: &Context, len: usize) -> Result<Self> {
        let doing = format!("pinning {} of host memory", Bytes(len as u64));
        let pages = MmapMut::map_anon(len.next_multiple_of(HUGE_PAGE).max(1));
        let mut pages = pages.map_err(|cause| Error::failure(cause).at(&doing))?;
        // Where the system has none, small pages do as well.
        #[cfg(target_os = "linux")]
        let _ = pages.advise(memmap2::Advice::HugePage);
        // On all cores, where locking would clear them on one.
        pages.par_chunks_mut(HUGE_PAGE).for_each(|page| page[0] = 0);
        // SAFETY: the pages stay mapped until `Drop` has unlocked them.
        unsafe { lock(context, &pages, 0, &doing) }?;
        Ok(Self { context: context.clone(), pages })
    }
}

impl Deref for PinnedMemory {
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

impl Drop for PinnedMemory {
    fn drop(&mut self) {
        unlock(&self.context, &self.pages);
    }
}

/// A file's own pages, locked so that a card can copy from them.
pub struct PinnedMapping {
    context: Context,
    pages: Mmap,
}

impl PinnedMapping {
    /// Some drivers and file systems refuse.
    pub fn new(context: &Context, pages: Mmap) -> Result<Self> {
        // SAFETY: the pages are only read, and stay mapped until `Drop` has unlocked them.
        unsafe { lock(context, &pages, sys::CU_MEMHOSTREGISTER_READ_ONLY, "pinning the file") }?;
        Ok(Self { context: context.clone(), pages })
    }
}

impl Deref for PinnedMapping {
    type Target = [u8];
    fn deref(&self) -> &[u8] {
        &self.pages
    }
}

impl Drop for PinnedMapping {
    fn drop(&mut self) {
        unlock(&self.context, &self.pages);
    }
}

/// # Safety
/// The pages must stay mapped until they are unlocked.
unsafe fn lock(context: &Context, pages: &[u8], flags: u32, doing: &str) -> Result<()> {
    context.bind()?;
    let (start, flags) = (pages.as_ptr().cast_mut().cast(), flags | sys::CU_MEMHOSTREGISTER_PORTABLE);
    // SAFETY: the caller vouches for the pages.
    unsafe { sys::cuMemHostRegister_v2(start, pages.len(), flags) }.doing(doing)
}

fn unlock(context: &Context, pages: &[u8]) {
    // SAFETY: the driver checks that it has locked this address.
    context.release(|| unsafe { sys::cuMemHostUnregister(pages.as_ptr().cast_mut().cast()) });
}
