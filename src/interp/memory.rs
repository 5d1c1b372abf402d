//! A card's global memory.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::address::{FIRST_BUFFER, LARGEST_BUFFER, region_of, start_of};
use super::storage::Generated;
use crate::data::{Room, SpillArray};
use crate::error::{Error, Result};
use crate::launch::{Buffer, Fill};
use crate::units::{Bytes, KIB};

/// A generated buffer up to this size is faster to store than to recompute at each read.
const HELD_WHOLE: u64 = 256 * KIB;

const MOST_ALLOCATIONS: usize = 1 << 20;

#[derive(Default)]
pub struct Memory {
    /// By region.
    allocations: Vec<Option<Allocation>>,
    /// The gaps that freed allocations have left among them.
    gaps: Vec<usize>,
    /// The address of each global variable, by module and name.
    pub(super) variables: HashMap<(u64, String), u64>,
    /// The buffers with unspecified contents, and whether a branch or an address has depended on each.
    pub(super) unspecified: Vec<(usize, bool)>,
    /// The host memory limit for new allocations.
    pub room: Arc<Room>,
}

pub struct Allocation {
    pub name: String,
    /// The offsets that may be touched.
    pub bounds: Range<u64>,
    pub storage: Backing,
}

pub enum Backing {
    Held(SpillArray<u8>),
    Generated(Generated),
}

impl Memory {
    /// A memory that holds these buffers, however large, and their addresses.
    pub fn generated(buffers: &[Buffer]) -> Result<(Self, Vec<u64>)> {
        let mut memory = Self::default();
        let mut addresses = Vec::new();
        for (index, buffer) in buffers.iter().enumerate() {
            addresses.push(memory.generate(&buffer.placed(&addresses), index)?);
        }
        let unspecified = (0..buffers.len()).filter(|&index| buffers[index].fill == Fill::Unspecified);
        memory.unspecified = unspecified.map(|index| (index, false)).collect();
        Ok((memory, addresses))
    }

    /// Where `generated` puts the buffer with this index.
    pub fn address_of(index: usize) -> u64 {
        start_of(FIRST_BUFFER + index as u64)
    }

    /// Adds a launch's buffer number `place`.
    pub fn generate(&mut self, buffer: &Buffer, place: usize) -> Result<u64> {
        let (bytes, contents) = (buffer.bytes(), buffer.contents(place));
        if bytes > HELD_WHOLE || matches!(buffer.fill, Fill::Supplied(_)) {
            return self.add(&buffer.name, buffer.bounds(), Backing::Generated(Generated::new(contents)));
        }
        self.alloc_with(&buffer.name, bytes, |held| {
            contents.fill(0, held);
            Ok(())
        })
    }

    /// A kernel's `malloc`: zeroed bytes that take memory only when written. Null after too many allocations.
    pub(super) fn malloc(&mut self, bytes: u64) -> u64 {
        let block = Buffer::repeating("a block from malloc", bytes, [0]);
        let has_room = self.allocations.len() - self.gaps.len() < MOST_ALLOCATIONS;
        let storage = Backing::Generated(Generated::new(block.contents(0)));
        if has_room { self.add(&block.name, 0..bytes, storage).unwrap_or(0) } else { 0 }
    }

    /// Zeroed bytes, which errors will call `name`.
    pub fn alloc(&mut self, name: &str, bytes: u64) -> Result<u64> {
        self.alloc_with(name, bytes, |_| Ok(()))
    }

    /// Like `alloc`, with the contents that `fill` writes.
    pub fn alloc_with(&mut self, name: &str, bytes: u64, fill: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<u64> {
        let mut held =
            SpillArray::zeroed(bytes as usize, &self.room).map_err(|error| error.at(format!("emulating {name}")))?;
        fill(&mut held)?;
        self.add(name, 0..bytes, Backing::Held(held))
    }

    fn add(&mut self, name: &str, bounds: Range<u64>, storage: Backing) -> Result<u64> {
        if bounds.end > LARGEST_BUFFER {
            return Err(Error::input(format!(
                "{name} is larger than {}, the most we can address",
                Bytes(LARGEST_BUFFER)
            )));
        }
        let index = self.gaps.pop().unwrap_or_else(|| {
            self.allocations.push(None);
            self.allocations.len() - 1
        });
        self.allocations[index] = Some(Allocation { name: name.to_owned(), bounds, storage });
        Ok(Self::address_of(index))
    }

    pub fn free(&mut self, address: u64) {
        let freed = self.allocations.get_mut(index_of(address)).and_then(Option::take);
        self.gaps.extend(freed.map(|_| index_of(address)));
    }

    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        let offset =
            self.offset_of(address, bytes.len() as u64).map_err(|why| Error::failure(format!("a copy reads {why}")))?;
        match self.allocation(address).map(|allocation| &allocation.storage) {
            Some(Backing::Held(held)) => bytes.copy_from_slice(&held[offset as usize..][..bytes.len()]),
            Some(Backing::Generated(generated)) => generated.read(offset, bytes),
            None => {}
        }
        Ok(())
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<()> {
        let offset = self
            .offset_of(address, bytes.len() as u64)
            .map_err(|why| Error::failure(format!("a copy writes {why}")))?;
        match self.allocation_mut(address).map(|allocation| &mut allocation.storage) {
            Some(Backing::Held(held)) => held[offset as usize..][..bytes.len()].copy_from_slice(bytes),
            Some(Backing::Generated(generated)) => generated.write(offset, bytes),
            None => {}
        }
        Ok(())
    }

    /// Gives one allocation the contents of another of its size, without generating them.
    pub(super) fn copy_allocation(&mut self, from: u64, to: u64) {
        match self.allocation(from).map(|source| &source.storage) {
            Some(Backing::Held(held)) => _ = self.write(to, &Vec::from(&held[..])),
            Some(Backing::Generated(generated)) => {
                let copy = Backing::Generated(generated.clone());
                if let Some(target) = self.allocation_mut(to) {
                    target.storage = copy;
                }
            }
            None => {}
        }
    }

    /// The names of the buffers with unspecified contents on which a branch or an address has depended.
    pub fn relied_on(&self) -> Vec<&str> {
        let relied = self.unspecified.iter().filter(|(_, relied)| *relied);
        relied.filter_map(|(index, _)| Some(self.allocations[*index].as_ref()?.name.as_str())).collect()
    }

    #[inline(always)]
    pub(super) fn allocation(&self, address: u64) -> Option<&Allocation> {
        self.allocations.get(index_of(address))?.as_ref()
    }

    #[inline(always)]
    pub(super) fn allocation_mut(&mut self, address: u64) -> Option<&mut Allocation> {
        self.allocations.get_mut(index_of(address))?.as_mut()
    }

    /// The offset of these bytes in their buffer, or else an error phrase that says where they point.
    pub(super) fn offset_of(&self, address: u64, bytes: u64) -> Result<u64, String> {
        let Some(Allocation { name, bounds, .. }) = self.allocation(address) else {
            return Err(format!("address {address:#x}, which is in no buffer"));
        };
        let offset = address.wrapping_sub(start_of(region_of(address)));
        if offset >= bounds.start && offset.checked_add(bytes).is_some_and(|end| end <= bounds.end) {
            return Ok(offset);
        }
        let (offset, size) = (offset.wrapping_sub(bounds.start) as i64, bounds.end - bounds.start);
        Err(format!("out of bounds: {bytes} bytes at offset {offset} of {name}, which has {size} bytes"))
    }
}

#[inline(always)]
fn index_of(address: u64) -> usize {
    region_of(address).wrapping_sub(FIRST_BUFFER) as usize
}
