//! The pairs that a pass has emitted, in the heaps that they came in: in memory up to the room, and then in scratch.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use rayon::prelude::*;

use super::field::Fields;
use super::pairs::{Pair, pairs_in, portion_bytes, portions};
use crate::data::{Room, SpillArray, Spool};
use crate::error::{Error, Result};
use crate::workload::{Collect, CpuThread, HEAP_UNIT, Pass, Sweep};

const UNIT: usize = HEAP_UNIT as usize;

pub struct Heaps {
    /// In the order of their chunks' rows.
    heaps: Vec<Spool>,
    pub room: Arc<Room>,
}

impl Heaps {
    pub fn of_pass(pass: Arc<dyn Pass>, room: &Arc<Room>, devices: &mut dyn Sweep) -> Result<Self> {
        let gathering = Arc::new(Gathering { heaps: Mutex::default(), room: room.clone() });
        devices.sweep(pass, gathering.clone()).map(|_| gathering.take())
    }

    /// They are few, and so are one portion.
    pub fn of_sample(pass: &dyn Pass, rows: Range<u64>) -> Result<Self> {
        let gathering = Gathering::default();
        pass.run_on_cpu(rows, &mut CpuThread::default(), &gathering).map(|()| gathering.take())
    }

    pub fn bytes(&self) -> u64 {
        self.heaps.iter().map(Spool::len).sum()
    }

    /// Hands over all pairs, a portion at a time, in the order of their records and then of their emission. Each is held
    /// against the declared `fields`.
    pub fn by_portions(&self, fields: &Fields, mut take: impl FnMut(Vec<Pair>) -> Result<()>) -> Result<()> {
        let most = portion_bytes(&self.room);
        let mut take =
            |pairs: Vec<Pair>| if pairs.is_empty() { Ok(()) } else { fields.check(&pairs).and_then(|()| take(pairs)) };
        portions(self.heaps.iter(), |heap| heap.len(), most).try_for_each(|heaps| {
            let heaps =
                heaps.into_par_iter().map(|heap| Ordered::read(heap, &self.room)).collect::<Result<Vec<_>>>()?;
            match &heaps[..] {
                [large] if large.bytes.len() as u64 > most => {
                    let pairs = large.starts.iter().map(|start| large.pair(*start));
                    portions(pairs, |pair| pair.0.len() as u64, most).try_for_each(&mut take)
                }
                _ => take(
                    heaps.par_iter().flat_map(|heap| heap.starts.par_iter().map(|start| heap.pair(*start))).collect(),
                ),
            }
        })
    }
}

/// A heap, and the units at which its pairs start, in their order.
struct Ordered {
    bytes: Bytes,
    starts: SpillArray<u32>,
}

impl Ordered {
    fn read(heap: &Spool, room: &Arc<Room>) -> Result<Self> {
        let from_scratch = || {
            let mut bytes = SpillArray::zeroed(heap.len() as usize, room)?;
            heap.read_at(0, &mut bytes).map_err(|cause| Error::disk(cause).at("reading pairs from scratch"))?;
            Ok::<_, Error>(bytes.into())
        };
        let bytes: Bytes = heap.in_memory().map_or_else(from_scratch, Ok)?;
        let (mut starts, mut count, mut unit) = (SpillArray::zeroed(bytes.len() / UNIT, room)?, 0, 0);
        for pair in pairs_in(&bytes) {
            starts[count] = unit;
            (count, unit) = (count + usize::from(!pair.is_void()), unit + (pair.0.len() / UNIT) as u32);
        }
        starts.truncate(count);
        starts.par_sort_unstable_by_key(|start| Pair(&bytes[*start as usize * UNIT..]).order());
        Ok(Self { bytes, starts })
    }

    fn pair(&self, start: u32) -> Pair<'_> {
        Pair::first(&self.bytes[start as usize * UNIT..])
    }
}

#[derive(Default)]
struct Gathering {
    /// By their chunks' first rows.
    heaps: Mutex<BTreeMap<u64, Vec<Spool>>>,
    room: Arc<Room>,
}

impl Gathering {
    fn take(&self) -> Heaps {
        let heaps = std::mem::take(&mut *self.heaps.lock());
        Heaps { heaps: heaps.into_values().flatten().collect(), room: self.room.clone() }
    }
}

impl Collect for Gathering {
    fn collect(&self, rows: Range<u64>, outputs: &[Bytes]) -> Result<()> {
        if !outputs[0].is_empty() {
            let heap = Spool::copy_of(&outputs[0], &self.room)?;
            self.heaps.lock().entry(rows.start).or_default().push(heap);
        }
        Ok(())
    }

    fn forget(&self) {
        self.take();
    }
}
