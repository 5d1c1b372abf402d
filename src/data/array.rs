//! An array of a result that stays in memory.

use std::slice;

use memmap2::{Advice, MmapMut, MmapRaw};
use parking_lot::{Mutex, RwLock};

use crate::error::{Error, Result};
use crate::launch::Scalar;
use crate::units::{Bytes, MIB};

/// Threads fill an array side by side, but never the same stripe of it at once.
const STRIPE_BYTES: usize = MIB as usize / 4;

/// One of a result's arrays, row after row. Clones share their values.
#[derive(Debug, Clone)]
pub struct Array {
    pub(crate) element: Scalar,
    shape: Vec<u64>,
    pub(crate) bytes: bytes::Bytes,
}

impl Array {
    pub(crate) fn of_text(text: String) -> Self {
        Self { element: Scalar::U8, shape: vec![text.len() as u64], bytes: text.into() }
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[u64] {
        &self.shape
    }

    /// Its values in this machine's byte order. Text, such as `pairs.tsv`, is an array of bytes.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}

/// Pages that nothing writes to any more.
struct Finished(MmapRaw);

impl AsRef<[u8]> for Finished {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: the pages are private, and `Filling` has given them up.
        unsafe { slice::from_raw_parts(self.0.as_ptr(), self.0.len()) }
    }
}

/// An array that is being written.
pub struct Filling {
    element: Scalar,
    shape: Vec<u64>,
    /// None once it was taken. A device that was given up may still wake and write.
    pages: RwLock<Option<MmapRaw>>,
    stripes: Vec<Mutex<()>>,
}

impl Filling {
    pub fn zeroed(element: Scalar, shape: &[u64]) -> Result<Self> {
        let bytes = shape.iter().fold(element.bytes() as u64, |bytes, length| bytes.saturating_mul(*length));
        let refused = |cause| Error::out_of_memory(format!("cannot hold a result of {}: {cause}", Bytes(bytes)));
        let pages = MmapMut::map_anon(bytes as usize).map_err(refused)?;
        let _ = pages.advise(Advice::HugePage);
        let stripes = (0..pages.len().div_ceil(STRIPE_BYTES)).map(|_| Mutex::new(())).collect();
        Ok(Self { element, shape: shape.into(), pages: RwLock::new(Some(pages.into())), stripes })
    }

    pub fn write_at(&self, mut offset: usize, mut bytes: &[u8]) {
        let Some(pages) = &*self.pages.read() else { return };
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
        let bytes = bytes::Bytes::from_owner(Finished(self.pages.write().take()?));
        Some(Array { element: self.element, shape: self.shape.clone(), bytes })
    }
}
