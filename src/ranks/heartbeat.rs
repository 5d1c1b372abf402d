//! Detects a frozen rank. Each rank sends heartbeats to the next from a separate thread, however busy it is.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, Destination, Source};
use parking_lot::Mutex;

use crate::error::Error;
use crate::units::Seconds;

const BEAT_EVERY: Duration = Duration::from_millis(250);
/// How often a finished rank polls for the previous rank's last heartbeat.
const LAST_BEAT_POLL: Duration = Duration::from_millis(1);
/// A busy machine can miss a few beats.
const LEAST_TIMEOUT: Seconds = Seconds(5.0);
const ALIVE: u8 = 1;
const DONE: u8 = 0;

/// Dropping this stops the heartbeats, and waits until the previous rank has stopped its own.
pub struct Heartbeat(Option<(Sender<()>, JoinHandle<()>)>);

impl Heartbeat {
    /// `timeout` is the silence after which all ranks are ended.
    pub fn start(timeout: Arc<Mutex<Seconds>>) -> Self {
        let (alive, ended) = mpsc::channel();
        let beat = move || {
            let world = SimpleCommunicator::world();
            let [before, next] =
                [world.size() - 1, 1].map(|step| world.process_at_rank((world.rank() + step) % world.size()));
            // Silence is counted in our own sleeps, so time in which the whole job is suspended does not count.
            let (mut silence, mut is_sending, mut is_listening) = (Duration::ZERO, true, true);
            while is_sending || is_listening {
                if is_sending {
                    is_sending = ended.recv_timeout(BEAT_EVERY) == Err(RecvTimeoutError::Timeout);
                    next.send(if is_sending { &ALIVE } else { &DONE });
                    silence += BEAT_EVERY;
                } else {
                    thread::sleep(LAST_BEAT_POLL);
                    silence += LAST_BEAT_POLL;
                }
                while is_listening && before.immediate_probe().is_some() {
                    (is_listening, silence) = (before.receive::<u8>().0 == ALIVE, Duration::ZERO);
                }
                let allowed = timeout.lock().max(LEAST_TIMEOUT);
                if is_listening && silence.as_secs_f64() > allowed.0 {
                    abort(&Error::failure(format!(
                        "rank {} has been silent for {allowed}; pass --resume to go on from the last checkpoint",
                        before.rank()
                    )));
                }
            }
        };
        Self(Some((alive, thread::spawn(beat))))
    }
}

impl Drop for Heartbeat {
    fn drop(&mut self) {
        if let Some((alive, thread)) = self.0.take() {
            drop(alive);
            let _ = thread.join();
        }
    }
}

/// Ends all ranks. Nothing returns to the caller, so the error is printed here.
pub fn abort(error: &Error) -> ! {
    let _ = writeln!(io::stderr(), "error: {error}");
    SimpleCommunicator::world().abort(error.exit_status().into())
}
