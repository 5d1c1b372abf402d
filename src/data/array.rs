//! An array of a result that stays in memory.

use std::slice;

use memmap2::{Advice, MmapMut, MmapRaw};
use parking_lot::{Mutex, RwLock};

use crate::error::{Error, Result};
use crate::launch::Scalar;
use crate::units::{Bytes, MIB};

/// Threads fill an array side by side, but never the same stripe of it at once.
const STRIPE_BYTES: usize = MIB as usize / 4;

/// One of a result's arrays, row after row.
#[derive(Debug)]
pub struct Array {
    pub(crate) element: Scalar,
    shape: Vec<u64>,
    pages: MmapRaw,
}

impl Array {
    /// The length of each axis.
    pub fn shape(&self) -> &[u64] {
        &self.shape
    }

    /// Its values in this machine's byte order. Text, such as `pairs.tsv`, is an array of bytes.
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the pages are private to this array, and only `Filling` writes to them, while it still owns it.
        unsafe { slice::from_raw_parts(self.pages.as_ptr(), self.pages.len()) }
    }
}

/// An array that is being written.
pub struct Filling {
    /// None once it was taken. A device that was given up may still wake and write.
    array: RwLock<Option<Array>>,
    stripes: Vec<Mutex<()>>,
}

impl Filling {
    pub fn zeroed(element: Scalar, shape: &[u64]) -> Result<Self> {
        let bytes = shape.iter().fold(element.bytes() as u64, |bytes, length| bytes.saturating_mul(*length));
        let refused = |cause| Error::out_of_memory(format!("cannot hold a result of {}: {cause}", Bytes(bytes)));
        let pages = MmapMut::map_anon(bytes as usize).map_err(refused)?;
        let _ = pages.advise(Advice::HugePage);
        let stripes = (0..pages.len().div_ceil(STRIPE_BYTES)).map(|_| Mutex::new(())).collect();
        Ok(Self { array: Some(Array { element, shape: shape.into(), pages: pages.into() }).into(), stripes })
    }

    pub fn write_at(&self, mut offset: usize, mut bytes: &[u8]) {
        let Some(Array { pages, .. }) = &*self.array.read() else { return };
        assert!(offset <= pages.len() && bytes.len() <= pages.len() - offset, "rows lie beyond their array");
        while !bytes.is_empty() {
            let (piece, rest) = bytes.split_at(bytes.len().min(STRIPE_BYTES - offset % STRIPE_BYTES));
            let _alone = self.stripes[offset / STRIPE_BYTES].lock();
            // SAFETY: the piece lies within the pages and within the stripe that is locked, and nothing reads them yet.
            unsafe { pages.as_mut_ptr().add(offset).copy_from_nonoverlapping(piece.as_ptr(), piece.len()) };
            (offset, bytes) = (offset + piece.len(), rest);
        }
    }

    pub fn take(&self) -> Option<Array> {
        self.array.write().take()
    }
}
