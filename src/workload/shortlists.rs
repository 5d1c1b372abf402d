//! For each centre, the nearest of the rows that were offered to it. Ties go to the earlier row.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::error::Result;
use crate::ranks::Ranks;

pub struct Shortlists {
    pub length: usize,
    /// The bits of each row's squared distance, which sort like the distance, and the row.
    lists: Vec<Mutex<BTreeSet<(u64, u64)>>>,
    /// The bits of the greatest squared distance that may still enter each list.
    bounds: Vec<AtomicU64>,
}

impl Shortlists {
    /// What a row of a list takes, with its place in the result.
    pub const ROW_BYTES: u64 = 48;

    pub fn new(centres: usize, length: usize) -> Self {
        let bounds = (0..centres).map(|_| f64::INFINITY.to_bits().into()).collect();
        Self { length, lists: (0..centres).map(|_| Mutex::default()).collect(), bounds }
    }

    pub fn bound(&self, centre: usize) -> f64 {
        f64::from_bits(self.bounds[centre].load(Relaxed))
    }

    /// A row may be offered twice.
    pub fn offer(&self, centre: usize, squared_distance: f64, row: u64) {
        if squared_distance > self.bound(centre) {
            return;
        }
        let mut list = self.lists[centre].lock();
        list.insert((squared_distance.to_bits(), row));
        if list.len() > self.length {
            list.pop_last();
        }
        list.last()
            .filter(|_| list.len() == self.length)
            .inspect(|(bits, _)| self.bounds[centre].store(*bits, Relaxed));
    }

    /// The nearest first.
    pub fn rows(&self, centre: usize) -> Vec<u64> {
        self.lists[centre].lock().iter().map(|(_, row)| *row).collect()
    }

    pub fn meet(&self, ranks: &Ranks) -> Result<()> {
        for theirs in ranks.gather(Vec::from_iter(self.lists.iter().map(|list| list.lock().clone())))? {
            for (centre, list) in theirs.into_iter().enumerate() {
                list.into_iter().for_each(|(bits, row)| self.offer(centre, f64::from_bits(bits), row));
            }
        }
        Ok(())
    }
}
