//! How work tells its caller what it is doing, and learns that it should stop. A [`Monitor`] is passed down.

use std::fmt::Display;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use crate::error::{Error, ErrorKind, Result};

/// How long a wait may go without a look at the [`CancelToken`].
pub const LOOK_EVERY: Duration = Duration::from_millis(50);

/// Something that a listener may want to show. Any thread may send it.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Event {
    /// Progress is counted from zero again, until [`Event::Ended`].
    Started(Activity, Amount),
    /// So much more of the amount is done.
    Advanced(u64),
    /// A run has reached this step, such as `seeding` or `iteration 3`.
    Step(String),
    /// The latest activity is over, whether or not it succeeded.
    Ended,
    /// Something that explains a wait.
    Note(String),
    /// The work goes on, but perhaps not as the user meant it.
    Warning(String),
}

/// A part of the work that may take long.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Activity {
    /// Opening and decoding files.
    Reading,
    /// Looking at every value once.
    #[strum(to_string = "checking the rows")]
    Checking,
    /// Pricing the passes and splitting the rows.
    Planning,
    /// The passes themselves.
    Running,
}

/// How much an activity has to do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Amount {
    /// This many bytes.
    Bytes(u64),
    /// In any unit, and it may end sooner.
    AtMost(u64),
    /// Bytes are counted, but their total is not known.
    UnknownBytes,
    /// Nothing is counted.
    Unknown,
}

/// Asks work to stop, from any thread. Clones share one flag, which stays set.
#[derive(Debug, Clone, Default)]
pub struct CancelToken {
    pub(crate) flag: Arc<AtomicBool>,
    /// Whether the command's signal handlers set it.
    pub(crate) by_signal: bool,
}

impl CancelToken {
    /// The work then fails with [`ErrorKind::Cancelled`]. A run on a stream ends with the result of its rows so far.
    pub fn cancel(&self) {
        self.flag.store(true, Relaxed);
    }

    /// Whether anyone has called [`cancel`](Self::cancel).
    pub fn is_cancelled(&self) -> bool {
        self.flag.load(Relaxed)
    }

    pub(crate) fn check(&self) -> Result<()> {
        let message = if self.by_signal { "stopped by a signal" } else { "cancelled" };
        if self.is_cancelled() { Err(Error::new(ErrorKind::Cancelled, message)) } else { Ok(()) }
    }
}

/// By default nobody listens, and nobody cancels.
#[derive(Clone, Default)]
pub struct Monitor {
    pub listener: Option<Arc<dyn Fn(Event) + Send + Sync>>,
    pub cancel: CancelToken,
}

/// An activity, which lasts until this is dropped.
pub struct Task<'a>(&'a Monitor);

impl Drop for Task<'_> {
    fn drop(&mut self) {
        self.0.send(Event::Ended);
    }
}

impl Monitor {
    fn send(&self, event: Event) {
        if let Some(listener) = &self.listener {
            listener(event);
        }
    }

    pub fn start(&self, activity: Activity, amount: Amount) -> Task<'_> {
        self.send(Event::Started(activity, amount));
        Task(self)
    }

    pub fn advance(&self, amount: u64) {
        self.send(Event::Advanced(amount));
    }

    pub fn step(&self, name: impl Display) {
        self.send(Event::Step(name.to_string()));
    }

    pub fn note(&self, note: impl Display) {
        self.send(Event::Note(note.to_string()));
    }

    pub fn warn(&self, warning: impl Display) {
        self.send(Event::Warning(warning.to_string()));
    }

    /// For a loop over blocks: advances, and fails if the work should stop.
    pub fn proceed(&self, amount: u64) -> Result<()> {
        self.advance(amount);
        self.cancel.check()
    }
}

/// Advances by the bytes that are read through it, and fails once the work should stop.
pub struct Counted<R>(pub R, pub Monitor);

impl<R: io::Read> io::Read for Counted<R> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.1.cancel.check().map_err(io::Error::other)?;
        self.0.read(bytes).inspect(|count| self.1.advance(*count as u64))
    }
}
