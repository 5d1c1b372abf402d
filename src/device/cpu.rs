//! The CPU as a device: its threads take blocks of rows as they become free.

use std::sync::Arc;

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::open_devices::{Lease, OpenDevices};
use super::order::{Device, WorkDone, WorkOrder};
use super::{host, pieces};
use crate::error::{Error, Result};
use crate::units::Bytes;
use crate::workload::{CpuThread, Sums};

/// Threads beyond both the cores and this many would only wait for each other.
const MOST_CROWDED: usize = 64;

pub struct Cpu {
    threads: Lease<ThreadPool>,
    peak_memory: Bytes,
}

impl Cpu {
    pub fn new(threads: usize, open: &Arc<OpenDevices>) -> Result<Self> {
        let builder = || ThreadPoolBuilder::new().num_threads(threads.min(host::threads().max(MOST_CROWDED)));
        let threads = open.lease(&threads.to_string(), || builder().build().map_err(Error::failure))?;
        Ok(Self { threads, peak_memory: Bytes(0) })
    }
}

impl Device for Cpu {
    fn run(&mut self, order: &WorkOrder) -> Result<WorkDone> {
        let (outline, threads) = (order.pass.outline(), self.threads.current_num_threads() as u64);
        let block_rows = order.pass.cpu_rows(pieces::count(&order.rows), threads);
        self.peak_memory = self.peak_memory.max(outline.cpu_bytes(block_rows, threads));
        let work = || {
            let mut thread = CpuThread::default();
            while let Some(block) = order.claims.take(block_rows, threads) {
                order.watch.check()?;
                order.pass.run_on_cpu(block.clone(), &mut thread, &*order.collector)?;
                order.claims.finish(&block);
                order.show_progress(block.end - block.start);
            }
            Ok(Sums::Owned(thread.sums))
        };
        let parts =
            order.watch.on_host(|| self.threads.broadcast(|_| work()).into_iter().collect::<Result<Vec<_>>>())?;
        Ok(WorkDone {
            sums: parts.into_iter().fold(Sums::default(), Sums::plus),
            steady: outline.keeps_rows(),
            rows: Some(order.claims.finished_rows()),
            peak_memory: self.peak_memory,
            ..WorkDone::default()
        })
    }
}
