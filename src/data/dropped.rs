//! The rows that `--missing drop` leaves out. A workload sees only the others, and its outputs by row get gaps.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::RwLock;

use super::{Room, SpillArray, Spool};
use crate::error::{Error, Result};

const PLACE_BYTES: u64 = size_of::<u64>() as u64;
const PLACES_AT_ONCE: u64 = 1 << 14;
/// A stream adds a few places at a time. After this many they go to scratch, where the pieces join.
const PLACES_IN_MEMORY: u64 = 1 << 22;

pub struct Dropped {
    /// Their places among all rows, in order. A stream adds to them as it goes.
    places: RwLock<Spool>,
    room: Arc<Room>,
}

impl Dropped {
    pub(super) fn new(room: &Arc<Room>) -> Self {
        Self { places: RwLock::default(), room: room.clone() }
    }

    /// They follow all earlier ones.
    pub(super) fn add(&self, places: &[u64]) -> Result<()> {
        if !places.is_empty() {
            let bytes = bytemuck::cast_slice(places);
            let is_short = self.count() < PLACES_IN_MEMORY;
            let piece = if is_short { self.room.keep(bytes.to_vec()) } else { self.room.spill(bytes) }?;
            self.places.write().push(piece);
        }
        Ok(())
    }

    pub fn count(&self) -> u64 {
        self.places.read().len() / PLACE_BYTES
    }

    /// How many come before the kept row with this index.
    pub fn before_kept(&self, kept: u64) -> Result<u64> {
        self.count_while(|index, place| place - index <= kept)
    }

    /// How many come before this place among all rows.
    pub fn before_place(&self, row: u64) -> Result<u64> {
        self.count_while(|_, place| place < row)
    }

    fn count_while(&self, holds: impl Fn(u64, u64) -> bool) -> Result<u64> {
        let (places, mut place) = (self.places.read(), [0; PLACE_BYTES as usize]);
        let (mut low, mut high) = (0, places.len() / PLACE_BYTES);
        while low < high {
            let middle = low.midpoint(high);
            places.read_at(middle * PLACE_BYTES, &mut place).map_err(Error::disk)?;
            (low, high) = if holds(middle, u64::from_ne_bytes(place)) { (middle + 1, high) } else { (low, middle) };
        }
        Ok(low)
    }

    /// Visits the places of those with these indices.
    pub fn for_each(&self, indices: Range<u64>, mut visit: impl FnMut(u64) -> Result<()>) -> Result<()> {
        indices.clone().step_by(PLACES_AT_ONCE as usize).try_for_each(|first| {
            let mut places = vec![0u64; PLACES_AT_ONCE.min(indices.end - first) as usize];
            self.places
                .read()
                .read_at(first * PLACE_BYTES, bytemuck::cast_slice_mut(&mut places))
                .map_err(Error::disk)?;
            places.into_iter().try_for_each(&mut visit)
        })
    }

    /// Of a value for each of all rows, leaves those of the kept ones.
    pub(super) fn remove_from(&self, values: &mut SpillArray<f64>) -> Result<()> {
        let (mut kept, mut next, all) = (0, 0, values.len());
        let mut keep_until = |place: usize| {
            values.copy_within(next..place, kept);
            (kept, next) = (kept + place - next, place + 1);
            Ok(())
        };
        self.for_each(0..self.count(), |place| keep_until(place as usize))?;
        keep_until(all)?;
        values.truncate(kept);
        Ok(())
    }
}
