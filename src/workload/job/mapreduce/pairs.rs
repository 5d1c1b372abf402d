//! The pairs that a pass has emitted, in the heaps that they came in. `kernels/mapreduce/heap.cuh` has their layout.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use rayon::prelude::*;

use crate::error::Result;
use crate::launch::little_endian;
use crate::workload::{Batches, Gather, HEAP_UNIT, Sweep};

const HEADER_BYTES: usize = 16;
const VOID: u64 = u64::MAX;

/// From its header to its last unit.
#[derive(Clone, Copy)]
pub struct Pair<'a>(pub &'a [u8]);

impl<'a> Pair<'a> {
    /// The one that `heap` starts with.
    fn first(heap: &'a [u8]) -> Self {
        Self(&heap[..Self(heap).value_place().end.next_multiple_of(HEAP_UNIT as usize)])
    }

    pub fn key(self) -> &'a [u8] {
        &self.0[HEADER_BYTES..][..little_endian(&self.0[..4]) as usize]
    }

    pub fn value(self) -> &'a [u8] {
        &self.0[self.value_place()]
    }

    fn value_place(self) -> Range<usize> {
        let start = HEADER_BYTES + self.key().len().next_multiple_of(size_of::<u64>());
        start..start + little_endian(&self.0[4..8]) as usize
    }

    fn order(self) -> u64 {
        little_endian(&self.0[8..HEADER_BYTES])
    }
}

/// By their batches' first rows.
#[derive(Default)]
pub struct Heaps(BTreeMap<u64, Vec<Box<[u8]>>>);

impl Heaps {
    pub fn of_pass(stage: Arc<dyn Batches>, devices: &mut dyn Sweep) -> Result<Self> {
        let gathering = Arc::new(Gathering::default());
        devices.run_batches(stage, gathering.clone()).map(|()| gathering.take())
    }

    pub fn of_sample(stage: &dyn Batches, rows: Range<u64>) -> Result<Self> {
        let gathering = Gathering::default();
        stage.run_on_cpu(rows, &gathering).map(|()| gathering.take())
    }

    pub fn bytes(&self) -> u64 {
        self.0.values().flatten().map(|heap| heap.len() as u64).sum()
    }

    /// In the order of their records, and then of their emission.
    pub fn pairs(&self) -> Vec<Pair<'_>> {
        Vec::from_iter(self.0.values().flatten()).into_par_iter().flat_map(|heap| pairs_in(heap)).collect()
    }
}

fn pairs_in(mut heap: &[u8]) -> Vec<Pair<'_>> {
    let mut pairs = Vec::new();
    while !heap.is_empty() {
        let pair = Pair::first(heap);
        heap = &heap[pair.0.len()..];
        pairs.extend(Some(pair).filter(|pair| pair.order() != VOID));
    }
    pairs.par_sort_unstable_by_key(|pair| pair.order());
    pairs
}

#[derive(Default)]
struct Gathering(Mutex<Heaps>);

impl Gathering {
    fn take(&self) -> Heaps {
        std::mem::take(&mut self.0.lock())
    }
}

impl Gather for Gathering {
    fn gather(&self, rows: Range<u64>, outputs: &[bytes::Bytes]) -> Result<()> {
        let heap = outputs[0][..].into();
        self.0.lock().0.entry(rows.start).or_default().push(heap);
        Ok(())
    }

    fn forget(&self) {
        self.take();
    }
}
