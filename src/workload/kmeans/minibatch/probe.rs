//! Has the devices find the nearest centres of a few rows.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;

use crate::data::{Matrix, Source};
use crate::error::Result;
use crate::ranks::Ranks;
use crate::workload::kmeans::assign::{Assign, Purpose};
use crate::workload::kmeans::collectors::measured;
use crate::workload::{Collect, Sweep};

/// Every row's label and squared distance.
pub fn nearest(rows: &Arc<dyn Source>, centres: &Arc<Matrix>, devices: &mut dyn Sweep) -> Result<Vec<(usize, f64)>> {
    let found = Arc::<Found>::default();
    devices.sweep(Arc::new(Assign::new(rows, centres, Purpose::Measure)), found.clone())?;
    let mut all = vec![(0, 0.0); rows.shape().rows as usize];
    found.0.lock().iter().for_each(|(first_row, run)| all[*first_row as usize..][..run.len()].copy_from_slice(run));
    Ok(all)
}

type Run = Vec<(usize, f64)>;

/// Each with its first row.
#[derive(Default)]
struct Found(Mutex<Vec<(u64, Run)>>);

impl Collect for Found {
    fn collect(&self, rows: Range<u64>, outputs: &[Bytes]) -> Result<()> {
        let run = measured(outputs).collect();
        self.0.lock().push((rows.start, run));
        Ok(())
    }

    fn meet(&self, ranks: &Ranks) -> Result<()> {
        let mut runs = self.0.lock();
        *runs = ranks.gather(std::mem::take(&mut *runs))?.into_iter().flatten().collect();
        Ok(())
    }
}
