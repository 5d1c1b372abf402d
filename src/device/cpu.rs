//! The CPU as a device: its threads take blocks of rows as they become free.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::open_devices::{Lease, OpenDevices};
use super::order::{Device, WorkDone, WorkOrder};
use super::{host, pieces};
use crate::error::{Error, Result};
use crate::units::Bytes;
use crate::workload::{CpuThread, Outline, Sums};

/// Threads beyond both the cores and this many would only wait for each other.
const MOST_CROWDED: usize = 64;
/// A thread is worth waking for this much work.
const WORTH_WAKING: Duration = Duration::from_micros(100);
/// A pass with less than so many times that work is short.
const SHORT: usize = 32;
/// With fewer sums, one thread adds those of all.
const ADDED_BY_ONE: usize = 1 << 14;

pub struct Cpu {
    threads: Lease<ThreadPool>,
    peak_memory: Bytes,
    /// The last pass, and what it would have taken one thread.
    last: Option<(Outline, Duration)>,
    /// Those that it was last dealt. It has no bounds yet for any more.
    dealt_rows: u64,
}

impl Cpu {
    pub fn new(threads: usize, open: &Arc<OpenDevices>) -> Result<Self> {
        let builder = || ThreadPoolBuilder::new().num_threads(threads.min(host::threads().max(MOST_CROWDED)));
        let threads = open.lease(&threads.to_string(), || builder().build().map_err(Error::failure))?;
        Ok(Self { threads, peak_memory: Bytes(0), last: None, dealt_rows: u64::MAX })
    }

    /// On all threads, or on as many as are `useful`. The caller is then one of them, since it is awake.
    fn on_threads<T: Send>(&self, useful: Option<usize>, work: impl Fn() -> T + Sync) -> Vec<T> {
        let Some(useful) = useful else { return self.threads.broadcast(|_| work()) };
        let parts = Mutex::new(Vec::new());
        let take_part = || {
            let part = work();
            parts.lock().push(part);
        };
        self.threads.in_place_scope(|scope| {
            (1..useful.min(self.threads.current_num_threads())).for_each(|_| scope.spawn(|_| take_part()));
            take_part();
        });
        parts.into_inner()
    }
}

impl Device for Cpu {
    fn run(&mut self, order: &WorkOrder) -> Result<WorkDone> {
        let (outline, threads) = (order.pass.outline(), self.threads.current_num_threads() as u64);
        let block_rows = order.pass.cpu_rows(pieces::count(&order.rows), threads);
        self.peak_memory = self.peak_memory.max(outline.cpu_bytes(block_rows, threads));
        let busy = Mutex::new(Duration::ZERO);
        let work = || {
            let (mut thread, start) = (CpuThread::default(), Instant::now());
            while let Some(block) = order.claims.take(block_rows, threads) {
                order.watch.check()?;
                order.pass.run_on_cpu(block.clone(), &mut thread, &*order.collector)?;
                order.claims.finish(&block);
                order.show_progress(block.end - block.start);
            }
            *busy.lock() += start.elapsed();
            Ok(Sums::Owned(thread.sums))
        };
        let expected = self.last.filter(|(last, _)| *last == outline).map(|(_, busy)| busy);
        let useful = expected.map(|busy| busy.div_duration_f64(WORTH_WAKING) as usize).filter(|useful| *useful < SHORT);
        let parts = order.watch.on_host(|| self.on_threads(useful, work).into_iter().collect::<Result<Vec<_>>>())?;
        self.last = Some((outline, busy.into_inner()));
        let rows = pieces::count(&order.rows);
        let has_new_rows = order.recurring && rows > std::mem::replace(&mut self.dealt_rows, rows);
        let sums = match outline.sum_cells < ADDED_BY_ONE {
            true => parts.into_iter().fold(Sums::default(), Sums::plus),
            false => self.threads.install(|| parts.into_par_iter().reduce(Sums::default, Sums::plus)),
        };
        Ok(WorkDone {
            sums,
            steady: outline.keeps_rows() && !has_new_rows,
            rows: Some(order.claims.finished_rows()),
            peak_memory: self.peak_memory,
            ..WorkDone::default()
        })
    }
}
