//! Writes an array in any order and from any thread, as devices finish their rows: as `.npy`, or into memory.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Dropped;
use super::array::Filling;
use super::{CardArray, CardMemory};
use crate::error::{Error, Result};
use crate::launch::Scalar;
use crate::units::MIB;

pub struct ArrayWriter {
    target: Target,
    element: Scalar,
    row_bytes: u64,
    /// The rows that it leaves room for, and how many of them it has.
    gaps: Option<(Arc<Dropped>, u64)>,
    rows: u64,
}

enum Target {
    File(File, PathBuf),
    Memory(Arc<Filling>),
    Card(Arc<dyn CardMemory>),
}

impl ArrayWriter {
    /// Where a file's values start.
    pub const HEADER_BYTES: u64 = 128;

    pub fn create(path: &Path, element: Scalar, shape: &[u64]) -> Result<Self> {
        let (kind, size) = (stored(element).to_string().remove(0), stored(element).bytes());
        let lengths: String = shape.iter().map(|length| format!("{length},")).collect();
        let fields = format!("{{'descr': '<{kind}{size}', 'fortran_order': False, 'shape': ({lengths})}}");
        let text_bytes = Self::HEADER_BYTES as usize - 10;
        let text = format!("{fields:0$}\n", text_bytes - 1);
        let header = [b"\x93NUMPY\x01\x00", &(text_bytes as u16).to_le_bytes()[..], text.as_bytes()].concat();
        std::fs::write(path, header).map_err(|cause| Error::writing(path, cause))?;
        Self::join(path, element, shape)
    }

    /// Opens a file that has been created, perhaps by another process.
    pub fn join(path: &Path, element: Scalar, shape: &[u64]) -> Result<Self> {
        let file = File::options().write(true).open(path).map_err(|cause| Error::writing(path, cause))?;
        Ok(Self::to(Target::File(file, path.to_owned()), element, shape))
    }

    pub(super) fn in_memory(element: Scalar, shape: &[u64]) -> Result<(Self, Arc<Filling>)> {
        let array = Arc::new(Filling::zeroed(stored(element), shape)?);
        Ok((Self::to(Target::Memory(array.clone()), element, shape), array))
    }

    pub(super) fn beside(other: &dyn CardMemory, element: Scalar, shape: &[u64]) -> Result<(Self, CardArray)> {
        let memory = other.beside(shape.iter().product::<u64>() * stored(element).bytes() as u64)?;
        let array =
            CardArray { memory: memory.clone(), element: stored(element), lengths: shape.into(), strides: None };
        Ok((Self::to(Target::Card(memory), element, shape), array))
    }

    /// Its memory, if that is a card's and holds the rows just as they are given.
    pub fn on_card(&self) -> Option<Arc<dyn CardMemory>> {
        let Target::Card(memory) = &self.target else { return None };
        (self.element == stored(self.element)).then(|| memory.clone())
    }

    fn to(target: Target, element: Scalar, shape: &[u64]) -> Self {
        Self {
            target,
            element,
            row_bytes: shape[1..].iter().product::<u64>() * stored(element).bytes() as u64,
            gaps: None,
            rows: shape[0],
        }
    }

    /// It is then given only the kept rows. The first `count` of the dropped ones get -1 or NaN, which is all bits set.
    pub fn with_gaps(self, dropped: Arc<Dropped>, count: u64) -> Self {
        Self { gaps: (count > 0).then_some((dropped, count)), ..self }
    }

    pub fn write(&self, first_row: u64, mut bytes: &[u8]) -> Result<()> {
        let Some((dropped, count)) = &self.gaps else { return self.write_in_place(first_row, bytes) };
        // Each gap is written with the kept row that follows it, or else with the last.
        let (end, size) = (first_row + bytes.len() as u64 / self.row_bytes, self.row_bytes as usize);
        let gaps_before = |row: u64| row.checked_sub(1).map_or(Ok(0), |earlier| dropped.before_kept(earlier));
        let gaps = gaps_before(first_row)?..if end + count == self.rows { *count } else { gaps_before(end)? };
        let (mut start, mut pending) = (first_row + gaps.start, Vec::new());
        dropped.for_each(gaps, |place| {
            let kept = bytes.split_off(..(place - start) as usize * size - pending.len()).unwrap_or_default();
            pending.extend_from_slice(kept);
            pending.resize(pending.len() + size, u8::MAX);
            if pending.len() >= MIB as usize {
                self.write_in_place(std::mem::replace(&mut start, place + 1), &std::mem::take(&mut pending))?;
            }
            Ok(())
        })?;
        self.write_in_place(start, &[&pending, bytes].concat())
    }

    fn write_in_place(&self, first_row: u64, bytes: &[u8]) -> Result<()> {
        let widened = || Vec::from_iter(bytes.as_chunks().0.iter().flat_map(|&[low, high]| [0, 0, low, high]));
        let (bytes, offset) =
            (if self.element == Scalar::Bf16 { &widened() } else { bytes }, first_row * self.row_bytes);
        match &self.target {
            Target::File(file, path) => {
                file.write_all_at(bytes, Self::HEADER_BYTES + offset).map_err(|cause| Error::writing(path, cause))?
            }
            Target::Memory(array) => array.write_at(offset as usize, bytes),
            Target::Card(memory) => memory.write(offset, bytes)?,
        }
        Ok(())
    }

    /// A network file system may report a full disk only now.
    pub fn flush(&self) -> Result<()> {
        let Target::File(file, path) = &self.target else { return Ok(()) };
        file.sync_data().map_err(|cause| Error::writing(path, cause))
    }
}

/// NumPy has no bfloat16, and float32 holds each such value exactly.
fn stored(element: Scalar) -> Scalar {
    if element == Scalar::Bf16 { Scalar::F32 } else { element }
}
