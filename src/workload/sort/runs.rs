//! Sorted runs, read as one column in which any stretch of rows holds just the keys that the sort will put there.
//!
//! So a device can take any rows, and sorting those finishes them. A cut falls between equal keys by their runs'
//! order, which keeps the sort stable and the ranges as long as planned, whatever the keys.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use rayon::prelude::*;

use super::sorting::Sorting;
use crate::data::{AlignedBytes, Origin, Room, Shape, Source, Spool};
use crate::error::{Error, Result};
use crate::units::MIB;
use crate::workload::{Collect, Sweep};

const REMEMBERED_CUTS: usize = 256;

pub struct Runs {
    unsorted: Sorting,
    /// In the order of the input, each with a spool for each column.
    runs: Vec<Vec<Spool>>,
    /// Neighbouring chunks share one, and so do keys and values.
    cuts: Mutex<BTreeMap<u64, Arc<[u64]>>>,
}

struct Keeper {
    room: Arc<Room>,
    runs: Mutex<BTreeMap<u64, Vec<Spool>>>,
}

impl Collect for Keeper {
    fn collect(&self, rows: Range<u64>, outputs: &[Bytes]) -> Result<()> {
        let run = outputs.iter().map(|bytes| Spool::of(bytes, &self.room)).collect::<Result<_>>()?;
        self.runs.lock().insert(rows.start, run);
        Ok(())
    }

    fn most_held(&self, outputs: u64, _: u64) -> u64 {
        outputs.min(self.room.left())
    }

    fn forget(&self) {
        self.runs.lock().clear();
    }
}

impl Runs {
    pub fn make(unsorted: &Sorting, room: Arc<Room>, devices: &mut dyn Sweep) -> Result<Arc<Self>> {
        let keeper = Arc::new(Keeper { room, runs: Mutex::default() });
        devices.sweep(Arc::new(unsorted.clone()), keeper.clone())?;
        let runs = std::mem::take(&mut *keeper.runs.lock());
        Ok(Arc::new(Self { unsorted: unsorted.clone(), runs: runs.into_values().collect(), cuts: Mutex::default() }))
    }

    /// Hands every row to `sink` in its final place.
    pub fn finish(self: &Arc<Self>, sink: Arc<dyn Collect>, devices: &mut dyn Sweep) -> Result<()> {
        let column = |index| Arc::new(Ranged { runs: self.clone(), index }) as Arc<dyn Source>;
        let columns = Vec::from_iter((0..self.unsorted.columns.len()).map(column));
        if self.runs.len() > 1 {
            return devices
                .sweep(Arc::new(Sorting { order: self.unsorted.order, columns, is_final: true }), sink)
                .map(drop);
        }
        let (all, step) = (columns[0].shape().rows, columns[0].shape().block_rows());
        (0..all.div_ceil(step)).into_par_iter().try_for_each(|block| {
            let rows = block * step..all.min((block + 1) * step);
            let read = |(spool, column): (&Spool, &Arc<dyn Source>)| {
                let mut bytes = AlignedBytes::zeroed(column.shape().bytes_of(&rows));
                read_at(spool, rows.start * column.shape().row_bytes(), &mut bytes).map(|()| bytes.into())
            };
            sink.collect(rows.clone(), &self.runs[0].iter().zip(&columns).map(read).collect::<Result<Vec<_>>>()?)
        })
    }

    /// How many rows each run has among the first `rank` of the whole.
    fn cut(&self, rank: u64) -> Result<Arc<[u64]>> {
        let cuts = || self.cuts.lock();
        if let Some(known) = cuts().get(&rank) {
            return Ok(known.clone());
        }
        // Bit by bit, finds the key at the cut. Each span narrows to the run's keys that start with those bits.
        let key_bytes = self.unsorted.order.key.bytes() as u64;
        let (mut spans, mut found) = (Vec::from_iter(self.runs.iter().map(|run| 0..run[0].len() / key_bytes)), 0);
        for bit in (0..8 * key_bytes).rev() {
            let search =
                |(run, span): (&Vec<Spool>, &Range<u64>)| self.count_below(&run[0], span.clone(), found | 1 << bit);
            let below = self.runs.iter().zip(&spans).map(search).collect::<Result<Vec<u64>>>()?;
            let is_set = below.iter().sum::<u64>() <= rank;
            found |= u64::from(is_set) << bit;
            for (span, below) in spans.iter_mut().zip(below) {
                *span = if is_set { below..span.end } else { span.start..below };
            }
        }
        let mut left = rank - spans.iter().map(|span| span.start).sum::<u64>();
        let cut = Arc::<[u64]>::from_iter(spans.into_iter().map(|equal| {
            let taken = left.min(equal.end - equal.start);
            left -= taken;
            equal.start + taken
        }));
        let mut cuts = cuts();
        if cuts.len() == REMEMBERED_CUTS {
            cuts.clear();
        }
        Ok(cuts.entry(rank).or_insert(cut).clone())
    }

    fn count_below(&self, keys: &Spool, mut span: Range<u64>, rank: u64) -> Result<u64> {
        let (order, mut key) = (self.unsorted.order, [0; 8]);
        while !span.is_empty() {
            let middle = span.start.midpoint(span.end);
            read_at(keys, middle * order.key.bytes() as u64, &mut key[..order.key.bytes()])?;
            span = if order.rank(u64::from_le_bytes(key)) < rank { middle + 1..span.end } else { span.start..middle };
        }
        Ok(span.start)
    }
}

/// One column of the runs.
struct Ranged {
    runs: Arc<Runs>,
    index: usize,
}

impl Ranged {
    /// Where the rows come from: a spool, an offset in it, and the bytes to fill.
    fn pieces<'a>(&'a self, rows: Range<u64>, mut bytes: &'a mut [u8]) -> Result<Vec<(&'a Spool, u64, &'a mut [u8])>> {
        let (shape, starts, ends) = (self.shape(), self.runs.cut(rows.start)?, self.runs.cut(rows.end)?);
        let mut pieces = Vec::new();
        for ((run, start), end) in self.runs.runs.iter().zip(&*starts).zip(&*ends) {
            let (own, rest) = bytes.split_at_mut(shape.bytes_of(&(*start..*end)));
            let offsets = (start * shape.row_bytes()..).step_by(MIB as usize);
            pieces.extend(offsets.zip(own.chunks_mut(MIB as usize)).map(|(at, bytes)| (&run[self.index], at, bytes)));
            bytes = rest;
        }
        Ok(pieces)
    }
}

impl Source for Ranged {
    fn name(&self) -> String {
        "the sorted runs".to_owned()
    }

    fn shape(&self) -> Shape {
        self.runs.unsorted.columns[self.index].shape()
    }

    fn origin(&self) -> Option<&Origin> {
        self.runs.unsorted.columns[self.index].origin()
    }

    fn read(&self, rows: Range<u64>, bytes: &mut [u8]) -> Result<()> {
        self.pieces(rows, bytes)?.into_iter().try_for_each(|(spool, offset, bytes)| read_at(spool, offset, bytes))
    }

    fn read_in_parallel(&self, rows: Range<u64>, bytes: &mut [u8]) -> Result<()> {
        self.pieces(rows, bytes)?.into_par_iter().try_for_each(|(spool, offset, bytes)| read_at(spool, offset, bytes))
    }
}

fn read_at(spool: &Spool, offset: u64, bytes: &mut [u8]) -> Result<()> {
    spool.read_at(offset, bytes).map_err(|cause| Error::disk(cause).at("reading a sorted run"))
}
