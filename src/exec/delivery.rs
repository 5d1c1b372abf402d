//! Stands before a collector for one try of a pass. A card that was given up cannot add to the next try, and outputs by
//! row arrive once, however often the pass is tried.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use parking_lot::{Mutex, RwLock};
use rangemap::RangeSet;

use crate::data::CardMemory;
use crate::error::{Error, Result};
use crate::ranks::Ranks;
use crate::workload::{Collect, Retry};

pub struct Delivery {
    /// None once the try is over.
    collector: RwLock<Option<Arc<dyn Collect>>>,
    retry: Retry,
    delivered: Mutex<RangeSet<u64>>,
    /// The collector's own, for which no device is to blame.
    failure: OnceLock<Error>,
}

impl Delivery {
    pub fn new(collector: Arc<dyn Collect>, retry: Retry) -> Arc<Self> {
        Arc::new(Self {
            collector: Some(collector).into(),
            retry,
            delivered: Mutex::default(),
            failure: OnceLock::new(),
        })
    }

    pub fn check(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// Waits for any outputs that are passing.
    pub fn close(&self) {
        self.collector.write().take();
    }

    /// For the next try, in which rows may have changed hands between ranks too.
    pub fn again(&self, collector: Arc<dyn Collect>, ranks: &Ranks) -> Result<Arc<Self>> {
        if self.retry == Retry::StartAgain {
            collector.forget();
        }
        let (next, own) = (Self::new(collector, self.retry), Vec::from_iter(self.delivered.lock().iter().cloned()));
        next.delivered.lock().extend(ranks.gather(own)?.concat());
        Ok(next)
    }

    fn fresh_rows(&self, rows: &Range<u64>) -> Vec<Range<u64>> {
        let mut delivered = self.delivered.lock();
        let fresh = delivered.gaps(rows).collect();
        delivered.insert(rows.clone());
        fresh
    }
}

impl Collect for Delivery {
    fn collect(&self, rows: Range<u64>, outputs: &[Bytes]) -> Result<()> {
        // A collector that waits for other threads may be handed further outputs meanwhile.
        let collector = self.collector.read_recursive();
        let Some(collector) = &*collector else { return Ok(()) };
        let offset = |all: &Bytes, row: u64| all.len() / (rows.end - rows.start) as usize * (row - rows.start) as usize;
        let collected = match self.retry {
            Retry::StartAgain => collector.collect(rows.clone(), outputs),
            Retry::KeepRows => self.fresh_rows(&rows).into_iter().try_for_each(|run| {
                let parts = outputs.iter().map(|all| all.slice(offset(all, run.start)..offset(all, run.end)));
                collector.collect(run.clone(), &Vec::from_iter(parts))
            }),
        };
        collected.inspect_err(|error| _ = self.failure.set(error.clone()))
    }

    fn destination(&self) -> Option<Arc<dyn CardMemory>> {
        self.collector.read_recursive().as_ref()?.destination()
    }
}
