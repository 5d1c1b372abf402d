//! A call works on a thread of its own. Python's thread waits without the interpreter's lock, and wakes now and then to
//! take Ctrl-C and to show progress.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{process, thread};

use parking_lot::Mutex;
use pyo3::prelude::*;

use super::exception;
use crate::error::{Error, Result};
use crate::monitor::{Amount, CancelToken, Event, LOOK_EVERY};
use crate::report::Terminal;
use crate::steps::{Call, Runtime};

/// As much as a main thread has.
const STACK_BYTES: usize = 8 << 20;
/// Work that has not stopped this long after Ctrl-C, such as an estimate, is left to end by itself.
const PARTING: Duration = Duration::from_secs(2);

/// The process that has made calls. Its threads and its CUDA contexts do not survive a fork.
static PROCESS: OnceLock<u32> = OnceLock::new();
/// It is never dropped at exit, when the driver may be gone already.
static RUNTIME: Mutex<Option<Runtime>> = Mutex::new(None);

fn check_process() -> PyResult<()> {
    const FORKED: &str = "this process was forked from one that had used warpplan, whose threads and cards do not survive \
        a fork; start workers with multiprocessing's `spawn` or `forkserver` method";
    if *PROCESS.get_or_init(process::id) == process::id() { Ok(()) } else { Err(exception("ForkError", FORKED)) }
}

/// The one that all calls share.
pub fn runtime(py: Python) -> PyResult<Runtime> {
    check_process().map(|()| py.detach(|| RUNTIME.lock().get_or_insert_default().clone()))
}

/// Closes the cards and stops the threads that are kept between calls. The next call opens them again.
#[pyfunction]
pub fn release(py: Python) -> PyResult<()> {
    check_process().map(|()| py.detach(|| drop(RUNTIME.lock().take())))
}

/// What the events have said so far.
#[derive(Default)]
struct Heard {
    doing: String,
    done: u64,
    total: Option<u64>,
    warnings: Vec<String>,
}

impl Heard {
    fn hear(&mut self, event: &Event) {
        match event {
            Event::Started(activity, amount) => {
                let total = if let Amount::Bytes(total) | Amount::AtMost(total) = amount { Some(*total) } else { None };
                (self.doing, self.done, self.total) = (activity.to_string(), 0, total);
            }
            Event::Advanced(amount) => self.done = self.done.saturating_add(*amount),
            Event::Step(text) | Event::Note(text) => self.doing.clone_from(text),
            Event::Warning(warning) => self.warnings.push(warning.clone()),
            Event::Ended => {}
        }
    }

    fn progress(&self) -> (String, Option<f64>) {
        (self.doing.clone(), self.total.map(|total| (self.done as f64 / total.max(1) as f64).min(1.0)))
    }
}

/// `watcher` is a `warpplan._progress.Watcher`.
pub fn wait_for<T: Send + 'static>(
    watcher: &Bound<PyAny>,
    work: impl FnOnce(&Call) -> Result<T> + Send + 'static,
) -> PyResult<T> {
    let (py, heard, cancel) = (watcher.py(), Arc::new(Mutex::new(Heard::default())), CancelToken::default());
    let (hearing, terminal) = (heard.clone(), watcher.getattr("uses_terminal")?.is_truthy()?.then(Terminal::default));
    let runtime = runtime(py)?.cancelled_by(&cancel).on_event(move |event| {
        hearing.lock().hear(&event);
        if let Some(terminal) = terminal.as_ref().filter(|_| !matches!(event, Event::Warning(_))) {
            terminal.show(event);
        }
    });
    let (finish, finished) = mpsc::channel();
    let spawned = thread::Builder::new().stack_size(STACK_BYTES).spawn(move || _ = finish.send(work(&runtime.call())));
    spawned.map_err(|cause| Error::failure(cause).at("starting a thread"))?;

    let finished = Mutex::new(finished);
    let wait = |time| py.detach(|| finished.lock().recv_timeout(time));
    let warn = || {
        let warnings = std::mem::take(&mut heard.lock().warnings);
        warnings.into_iter().try_for_each(|warning| watcher.call_method1("warn", (warning,)).map(drop))
    };
    loop {
        match wait(LOOK_EVERY) {
            Ok(outcome) => return warn().and_then(|()| Ok(outcome?)),
            Err(RecvTimeoutError::Disconnected) => {
                return Err(Error::failure("a bug in warpplan stopped the call").into());
            }
            Err(RecvTimeoutError::Timeout) => {}
        }
        let progress = heard.lock().progress();
        if let Err(raised) =
            py.check_signals().and_then(|()| warn()).and_then(|()| watcher.call_method1("show", progress))
        {
            cancel.cancel();
            let _ = wait(PARTING);
            return Err(raised);
        }
    }
}
