//! Stands before a gatherer for one try of a pass, so that a card which was given up cannot add to the next.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use parking_lot::RwLock;

use crate::error::{Error, Result};
use crate::workload::Gather;

pub struct Gate {
    gatherer: RwLock<Option<Arc<dyn Gather>>>,
    /// The gatherer's own, for which no device is to blame.
    failure: OnceLock<Error>,
}

impl Gate {
    pub fn new(gatherer: Arc<dyn Gather>) -> Self {
        Self { gatherer: Some(gatherer).into(), failure: OnceLock::new() }
    }

    pub fn check(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// Waits for any batch that is passing.
    pub fn close(&self) {
        self.gatherer.write().take();
    }
}

impl Gather for Gate {
    fn gather(&self, rows: Range<u64>, outputs: &[bytes::Bytes]) -> Result<()> {
        let gatherer = self.gatherer.read();
        let gathered = gatherer.as_ref().map_or(Ok(()), |gatherer| gatherer.gather(rows, outputs));
        gathered.inspect_err(|error| _ = self.failure.set(error.clone()))
    }
}
