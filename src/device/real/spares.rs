//! A card's buffers that outlast their run. Allocating and freeing them take longer than a short run's passes.

use crate::device::cuda::{Context, DeviceMemory};
use crate::error::Result;

#[derive(Default)]
pub struct Spares(Vec<DeviceMemory>);

impl Spares {
    /// One of just this size, or else a new one.
    pub fn take(&mut self, context: &Context, bytes: u64) -> Result<DeviceMemory> {
        if let Some(place) = self.0.iter().position(|spare| spare.bytes() == bytes) {
            return Ok(self.0.swap_remove(place));
        }
        match DeviceMemory::new(context, bytes) {
            Err(_) if !self.0.is_empty() => {
                self.0.clear();
                DeviceMemory::new(context, bytes)
            }
            new => new,
        }
    }

    /// The smallest of these, up to so many bytes in all.
    pub fn of(mut buffers: Vec<DeviceMemory>, bytes: u64) -> Self {
        buffers.sort_by_key(DeviceMemory::bytes);
        keep_first(&mut buffers, bytes, DeviceMemory::bytes);
        Self(buffers)
    }
}

/// As many as have at most `most` bytes together.
pub fn keep_first<T>(buffers: &mut Vec<T>, most: u64, bytes: impl Fn(&T) -> u64) {
    let mut kept = 0;
    buffers.retain(|buffer| {
        kept += bytes(buffer);
        kept <= most
    });
}
