//! A file's rows as a mapping, which cores copy from up to twice as fast as they `pread`.
//!
//! Touching a page that the file has lost raises SIGBUS. During a copy, we then put zeros there and report failure.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, compiler_fence};
use std::{mem, ptr};

use memmap2::{Advice, Mmap, UncheckedAdvice};
use rayon::prelude::*;

use crate::units::MIB;

/// What one core takes out of the page tables at a time.
const TABLE_BYTES: usize = 16 * MIB as usize;

pub struct Mapped {
    pages: Mmap,
    has_zeros: AtomicBool,
}

impl Mapped {
    pub fn new(pages: Mmap) -> Self {
        HANDLING.get_or_init(Handling::install);
        Self { pages, has_zeros: AtomicBool::new(false) }
    }

    pub fn populate(&self, bytes: Range<usize>) {
        populate(&self.pages, bytes);
    }

    /// False if the file could not be read, now or before.
    pub fn copy(&self, offset: usize, to: &mut [u8]) -> bool {
        let from = self.pages[offset..offset + to.len()].as_ptr();
        COPYING.set(Some(Copying { start: from as usize, end: from as usize + to.len(), has_zeros: &self.has_zeros }));
        compiler_fence(SeqCst);
        // SAFETY: both ranges are mapped and apart, and any bytes will do if the file changes meanwhile.
        unsafe { from.copy_to_nonoverlapping(to.as_mut_ptr(), to.len()) };
        compiler_fence(SeqCst);
        COPYING.set(None);
        !self.has_zeros.load(SeqCst)
    }
}

impl Drop for Mapped {
    /// Unmapping would empty the page tables on one core.
    fn drop(&mut self) {
        (0..self.pages.len()).into_par_iter().step_by(TABLE_BYTES).for_each(|start| {
            let len = TABLE_BYTES.min(self.pages.len() - start);
            // SAFETY: nothing borrows the pages, and they hold nothing that the file does not.
            _ = unsafe { self.pages.unchecked_advise_range(UncheckedAdvice::DontNeed, start, len) };
        });
    }
}

/// Fills the page tables. Where that fails, the first touch of each page does it.
pub fn populate(pages: &Mmap, bytes: Range<usize>) {
    _ = pages.advise_range(Advice::PopulateRead, bytes.start, bytes.len());
}

#[derive(Clone, Copy)]
struct Copying {
    start: usize,
    end: usize,
    has_zeros: *const AtomicBool,
}

thread_local! {
    static COPYING: Cell<Option<Copying>> = const { Cell::new(None) };
}

static HANDLING: OnceLock<Handling> = OnceLock::new();

struct Handling {
    page_bytes: usize,
    earlier: libc::sigaction,
}

impl Handling {
    fn install() -> Self {
        // SAFETY: an action is plain data, valid when zeroed, and the handler has the form that SA_SIGINFO asks for.
        unsafe {
            let [mut ours, mut earlier] = [mem::zeroed::<libc::sigaction>(); 2];
            (ours.sa_sigaction, ours.sa_flags) = (on_bus_error as *const () as usize, libc::SA_SIGINFO);
            libc::sigaction(libc::SIGBUS, &ours, &mut earlier);
            Self { page_bytes: libc::sysconf(libc::_SC_PAGESIZE) as usize, earlier }
        }
    }
}

/// The access is made again when this returns. One that is not ours then meets the earlier handler.
extern "C" fn on_bus_error(_: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    let Some(Handling { page_bytes, earlier }) = HANDLING.get() else { return };
    // SAFETY: the system gives a valid `info`. While this thread is copying, the flag lives and the pages are ours.
    unsafe {
        let address = (*info).si_addr() as usize;
        let is_mended = COPYING.get().filter(|copy| (copy.start..copy.end).contains(&address)).is_some_and(|copy| {
            (*copy.has_zeros).store(true, SeqCst);
            let (page, flags) = (address - address % page_bytes, libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANON);
            libc::mmap(page as *mut c_void, copy.end - page, libc::PROT_READ, flags, -1, 0) != libc::MAP_FAILED
        });
        if !is_mended {
            libc::sigaction(libc::SIGBUS, earlier, ptr::null_mut());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_file_that_shrinks_fails_the_copies_and_not_the_process() {
        let bytes = Vec::from_iter((0..1 << 20).map(|at| (at % 251) as u8));
        let (mut file, mut copy) = (tempfile::tempfile().unwrap(), vec![0; 300_001]);
        file.write_all(&bytes).unwrap();
        // SAFETY: only `copy` reads the pages.
        let mapped = Mapped::new(unsafe { memmap2::MmapOptions::new().offset(128).map(&file) }.unwrap());
        mapped.populate(5..400_000);
        assert!(mapped.copy(500_003, &mut copy) && copy == bytes[500_131..][..copy.len()]);

        file.set_len(600_000).unwrap();
        assert!(!mapped.copy(500_003, &mut copy));
        assert!(!mapped.copy(700_000, &mut copy[..10]), "zeros must not pass for rows");
    }
}
