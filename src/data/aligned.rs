//! Bytes that can be viewed as any number type.

use std::ops::{Deref, DerefMut};

use rayon::prelude::*;

use super::matrix::FILLED_PER_TASK;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct AlignedBytes {
    words: Vec<u64>,
    len: usize,
}

impl AlignedBytes {
    pub fn zeroed(len: usize) -> Self {
        Self { words: vec![0; len.div_ceil(8)], len }
    }

    /// For bytes that will all be written at once. All cores clear them, since that takes one core a long time.
    pub fn zeroed_in_parallel(len: usize) -> Self {
        Self { words: rayon::iter::repeat_n(0, len.div_ceil(8)).with_min_len(FILLED_PER_TASK).collect(), len }
    }

    /// Makes this `len` bytes long, for reuse. The contents are whatever they were.
    pub fn resized(&mut self, len: usize) -> &mut [u8] {
        if len > self.words.len() * 8 {
            *self = Self::zeroed(len);
        }
        self.len = len;
        self
    }
}

impl From<&[u8]> for AlignedBytes {
    fn from(bytes: &[u8]) -> Self {
        let mut copy = Self::zeroed(bytes.len());
        copy.copy_from_slice(bytes);
        copy
    }
}

impl From<AlignedBytes> for bytes::Bytes {
    fn from(bytes: AlignedBytes) -> Self {
        Self::from_owner(bytes)
    }
}

impl AsRef<[u8]> for AlignedBytes {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl Deref for AlignedBytes {
    type Target = [u8];
    fn deref(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.len]
    }
}

impl DerefMut for AlignedBytes {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.words)[..self.len]
    }
}
