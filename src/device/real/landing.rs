//! The pinned memory that downloads land in. It is lent on with no copy, and comes back when its last user lets go.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rayon::prelude::*;

use super::spares::keep_first;
use crate::device::cuda::{Context, PinnedMemory};
use crate::error::Result;

type Spares = Mutex<Vec<PinnedMemory>>;

pub struct Landings {
    /// Smallest first.
    spares: Arc<Spares>,
    context: Context,
}

pub struct Landing {
    memory: Option<PinnedMemory>,
    len: usize,
    home: Weak<Spares>,
}

impl Landings {
    pub fn new(context: &Context) -> Self {
        Self { spares: Arc::default(), context: context.clone() }
    }

    /// The smallest spare that is large enough, or else a new one. Also says whether it is new.
    pub fn take(&self, len: usize) -> Result<(Landing, bool)> {
        let mut spares = self.spares.lock();
        let place = spares.partition_point(|spare| spare.len() < len);
        // One that is too small goes, or they would pile up as sizes grow.
        let spare = if place < spares.len() { Some(spares.remove(place)) } else { spares.pop() };
        drop(spares);
        let (memory, is_new) = match spare.filter(|spare| spare.len() >= len) {
            Some(spare) => (spare, false),
            None => (PinnedMemory::new(&self.context, len)?, true),
        };
        Ok((Landing { memory: Some(memory), len, home: Arc::downgrade(&self.spares) }, is_new))
    }

    /// The smallest spares, up to so many bytes in all.
    pub fn keep_only(&self, bytes: u64) {
        keep_first(&mut self.spares.lock(), bytes, |spare| spare.len() as u64);
    }

    /// Sees to it that so many can be taken with none to pin.
    pub fn stock(&self, count: usize, len: usize) -> Result<()> {
        (0..count).into_par_iter().map(|_| self.take(len)).collect::<Result<Vec<_>>>().map(drop)
    }
}

impl AsRef<[u8]> for Landing {
    fn as_ref(&self) -> &[u8] {
        self.memory.as_ref().map_or(&[], |memory| &memory[..self.len])
    }
}

impl AsMut<[u8]> for Landing {
    fn as_mut(&mut self) -> &mut [u8] {
        self.memory.as_mut().map_or(&mut [], |memory| &mut memory[..self.len])
    }
}

impl Drop for Landing {
    fn drop(&mut self) {
        let Some((memory, home)) = self.memory.take().zip(self.home.upgrade()) else { return };
        let mut spares = home.lock();
        let place = spares.partition_point(|spare| spare.len() < memory.len());
        spares.insert(place, memory);
    }
}
