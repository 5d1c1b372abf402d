//! Counts the labels that differ from those of the pass before.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use parking_lot::Mutex;
use rangemap::RangeSet;
use serde::{Deserialize, Serialize};

use crate::data::{Room, SpillArray};
use crate::error::Result;
use crate::ranks::Ranks;
use crate::workload::Collect;

pub struct Changes {
    /// Zeroed pages take no memory, so a rank holds only the labels of its own rows.
    labels: SpillArray<AtomicI32>,
    tally: Mutex<Tally>,
}

#[derive(Default)]
struct Tally {
    /// The rows that this process collected in the last pass, and in this one.
    before: RangeSet<u64>,
    now: RangeSet<u64>,
    count: Count,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Count {
    pub changed: u64,
    /// Rows whose earlier label this process did not see.
    pub unknown: u64,
}

impl Changes {
    pub fn new(rows: u64, room: &Arc<Room>) -> Result<Self> {
        Ok(Self { labels: SpillArray::zeroed(rows as usize, room)?, tally: Mutex::default() })
    }

    /// Ends a pass and returns its count.
    pub fn take(&self) -> Count {
        let mut tally = self.tally.lock();
        let Tally { now, count, .. } = std::mem::take(&mut *tally);
        tally.before = now;
        count
    }
}

impl Collect for Changes {
    fn collect(&self, Range { start: first_row, .. }: Range<u64>, outputs: &[Bytes]) -> Result<()> {
        let labels: &[i32] = bytemuck::cast_slice(&outputs[0]);
        let rows = first_row..first_row + labels.len() as u64;
        let kept = &self.labels[rows.start as usize..rows.end as usize];
        let known = Vec::from_iter(self.tally.lock().before.overlapping(&rows).cloned());
        let (mut changed, mut unknown) = (0, labels.len());
        for run in known {
            let [from, to] = [run.start, run.end].map(|row| (row.clamp(rows.start, rows.end) - first_row) as usize);
            let pairs = kept[from..to].iter().zip(&labels[from..to]);
            changed += pairs.filter(|(before, now)| before.load(Relaxed) != **now).count();
            unknown -= to - from;
        }
        kept.iter().zip(labels).for_each(|(kept, now)| kept.store(*now, Relaxed));

        let mut tally = self.tally.lock();
        tally.now.insert(rows);
        tally.count.changed += changed as u64;
        tally.count.unknown += unknown as u64;
        Ok(())
    }

    fn meet(&self, ranks: &Ranks) -> Result<()> {
        let count = &mut self.tally.lock().count;
        let all = ranks.gather(*count)?;
        count.changed = all.iter().map(|count| count.changed).sum();
        count.unknown = all.iter().map(|count| count.unknown).sum();
        Ok(())
    }
}
