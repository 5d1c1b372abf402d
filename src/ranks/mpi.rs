//! The collectives, over MPI. Only the main thread calls them.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use mpi::collective::SystemOperation;
use mpi::datatype::PartitionMut;
use mpi::environment::Universe;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives};
use mpi::{Count, Threading};
use parking_lot::Mutex;

use super::heartbeat::{Heartbeat, abort};
use super::{Transport, USUAL_TIMEOUT};
use crate::error::{Error, Result};
use crate::monitor::Monitor;
use crate::packed::Packed;
use crate::units::Seconds;

/// How long a rank that has failed waits for the others to hear of it, before it has them killed.
const FAILURE_GRACE: Duration = Duration::from_secs(4);
/// MPI spins while it waits, which would take a core from a slower rank on the same host. So after this long a rank
/// sleeps between polls, each time for a small fraction of its wait so far.
const SPINNING: Duration = Duration::from_micros(500);
const LONGEST_NAP: Duration = Duration::from_millis(2);

/// Dropping it finalises MPI.
pub struct Session {
    _heartbeat: Option<Heartbeat>,
    _universe: Universe,
}

impl Drop for Session {
    fn drop(&mut self) {
        // The others would wait for this rank for ever.
        if thread::panicking() {
            SimpleCommunicator::world().abort(1);
        }
    }
}

pub struct World {
    index: usize,
    count: usize,
    timeout: Arc<Mutex<Seconds>>,
}

pub fn start(monitor: &Monitor) -> Result<(Session, World)> {
    let started = mpi::initialize_with_threading(Threading::Multiple);
    let (universe, threading) = started.ok_or_else(|| Error::failure("MPI was started twice"))?;
    let (index, count) = (universe.world().rank() as usize, universe.world().size() as usize);
    let (timeout, has_threads) = (Arc::new(Mutex::new(USUAL_TIMEOUT)), threading == Threading::Multiple);
    if !has_threads && index == 0 {
        monitor.warn("this MPI allows no second thread, so a rank that freezes will not be noticed");
    }
    let _heartbeat = (has_threads && count > 1).then(|| Heartbeat::start(timeout.clone()));
    Ok((Session { _heartbeat, _universe: universe }, World { index, count, timeout }))
}

impl World {
    /// Gathers every rank's length. It absorbs the wait for slow ranks, so later collectives start together.
    fn lengths(&self, mine: u64, failure: Option<&Error>) -> Vec<u64> {
        let (world, start) = (SimpleCommunicator::world(), Instant::now());
        let mut lengths = vec![0; self.count];
        mpi::request::scope(|scope| {
            let mut request = world.immediate_all_gather_into(scope, &mine, &mut lengths[..]);
            while let Err(pending) = request.test() {
                request = pending;
                match (start.elapsed(), failure) {
                    (waited, Some(failure)) if waited > FAILURE_GRACE => abort(failure),
                    (waited, _) if waited > SPINNING => thread::sleep(LONGEST_NAP.min(waited / 50)),
                    _ => thread::yield_now(),
                }
            }
        });
        lengths
    }
}

impl Transport for World {
    fn index(&self) -> usize {
        self.index
    }

    fn count(&self) -> usize {
        self.count
    }

    fn gather(&self, mine: Packed, failure: Option<&Error>) -> Vec<Packed> {
        let lengths = self.lengths(mine.0.len() as u64, failure);
        let total: u64 = lengths.iter().sum();
        if Count::try_from(total).is_err() {
            abort(&Error::failure(format!("the ranks have {total} bytes to exchange, and MPI takes under 2 GiB")));
        }
        let counts = Vec::from_iter(lengths.iter().map(|length| *length as Count));
        let starts = Vec::from_iter(counts.iter().scan(0, |end, count| Some(std::mem::replace(end, *end + count))));
        let mut all = vec![0u8; total as usize];
        SimpleCommunicator::world()
            .all_gather_varcount_into(&mine.0[..], &mut PartitionMut::new(&mut all[..], &counts[..], &starts[..]));
        starts
            .iter()
            .zip(counts)
            .map(|(start, count)| Packed(all[*start as usize..][..count as usize].into()))
            .collect()
    }

    fn set_timeout(&self, timeout: Seconds) {
        *self.timeout.lock() = timeout;
    }

    fn add(&self, cells: &mut [u64]) {
        let mine = cells.to_vec();
        SimpleCommunicator::world().all_reduce_into(&mine[..], cells, SystemOperation::sum());
    }
}
