//! An array that keeps to `--host-memory`: it is in memory while the room has space, and else a mapping of scratch.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::slice;
use std::sync::Arc;

use bytemuck::Zeroable;
use memmap2::MmapMut;

use super::spool::Room;
use crate::error::{Error, Result};
use crate::units::{Bytes, MIB};

/// A smaller array is not worth a file.
const ALWAYS_IN_MEMORY: usize = MIB as usize;

/// It is aligned for any number. Its elements are never dropped.
pub struct SpillArray<T> {
    place: Place,
    len: usize,
    elements: PhantomData<T>,
}

enum Place {
    /// With the room that it counts against.
    Memory(Vec<u64>, Option<Arc<Room>>),
    Scratch(MmapMut),
}

impl<T: Zeroable> SpillArray<T> {
    pub fn zeroed(len: usize, room: &Arc<Room>) -> Result<Self> {
        const { assert!(align_of::<T>() <= align_of::<u64>()) };
        let too_large = || {
            Error::out_of_memory(format!(
                "this machine has no room for {}",
                Bytes((len as u64).saturating_mul(size_of::<T>() as u64))
            ))
        };
        let bytes = len.checked_mul(size_of::<T>()).and_then(|bytes| bytes.checked_next_multiple_of(size_of::<u64>()));
        let bytes = bytes.ok_or_else(too_large)?;
        let words = || bytemuck::try_zeroed_vec(bytes / size_of::<u64>()).map_err(|()| too_large());
        let place = if bytes <= ALWAYS_IN_MEMORY {
            Place::Memory(words()?, None)
        } else if room.take(bytes) {
            Place::Memory(words().inspect_err(|_| room.give_back(bytes))?, Some(room.clone()))
        } else {
            Place::Scratch(room.map_scratch(bytes)?)
        };
        Ok(Self { place, len, elements: PhantomData })
    }
}

impl<T> SpillArray<T> {
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }
}

impl<T> Deref for SpillArray<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        let start = match &self.place {
            Place::Memory(words, _) => words.as_ptr().cast(),
            Place::Scratch(pages) => pages.as_ptr().cast(),
        };
        // SAFETY: `zeroed` made room for this many, aligned, and they were zeros, which are valid for `T`.
        unsafe { slice::from_raw_parts(start, self.len) }
    }
}

impl<T> DerefMut for SpillArray<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        let start = match &mut self.place {
            Place::Memory(words, _) => words.as_mut_ptr().cast(),
            Place::Scratch(pages) => pages.as_mut_ptr().cast(),
        };
        // SAFETY: as for `deref`, and the array is borrowed for as long.
        unsafe { slice::from_raw_parts_mut(start, self.len) }
    }
}

impl AsRef<[u8]> for SpillArray<u8> {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl From<SpillArray<u8>> for bytes::Bytes {
    fn from(array: SpillArray<u8>) -> Self {
        Self::from_owner(array)
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        if let Self::Memory(words, Some(room)) = self {
            room.give_back(size_of_val(&**words));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_array_is_in_memory_only_while_the_room_has_space() {
        let (room, len) = (Arc::new(Room::new(Bytes(3 * MIB), None).unwrap()), MIB as u32 / 2);
        let mut arrays = [(); 2].map(|()| SpillArray::<u32>::zeroed(len as usize, &room).unwrap());
        assert!(matches!(arrays.each_ref().map(|array| &array.place), [Place::Memory(..), Place::Scratch(_)]));
        for array in &mut arrays {
            array.iter_mut().zip(0..).for_each(|(element, index)| *element += index);
            assert!(array.iter().copied().eq(0..len));
        }
        assert_eq!(room.left(), MIB);
        drop(arrays);
        assert_eq!(room.left(), 3 * MIB);
    }
}
