//! How a job is seen to be alive, and how it is called off.

use std::time::Duration;

use parking_lot::Mutex;

use crate::error::{Error, Result};

/// A card is silent while the host waits for it. Time that the host spends on the job is never held against it.
#[derive(Default)]
pub struct Watch(Mutex<State>);

#[derive(Default)]
struct State {
    is_on_host: bool,
    silence: Duration,
    is_called_off: bool,
}

impl Watch {
    /// Does the host's own work: reading, collecting, emulating. Once the job is called off, it refuses.
    pub fn on_host<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut state = self.0.lock();
        state.check()?;
        (state.is_on_host, state.silence) = (true, Duration::ZERO);
        drop(state);
        let done = work();
        self.0.lock().is_on_host = false;
        done
    }

    pub fn check(&self) -> Result<()> {
        self.0.lock().check()
    }

    pub fn call_off(&self) {
        self.0.lock().is_called_off = true;
    }

    /// Counts a `tick` of waiting, and calls the job off if the silence then passes `limit`. Such a job can hand
    /// nothing more to its collector. Ticks, unlike the clock, stand still while the process is suspended.
    pub fn expires(&self, tick: Duration, limit: Duration) -> bool {
        let mut state = self.0.lock();
        if !state.is_on_host {
            state.silence += tick;
        }
        state.is_called_off |= state.silence > limit;
        state.is_called_off
    }
}

impl State {
    fn check(&self) -> Result<()> {
        if self.is_called_off { Err(Error::failure("the job was called off")) } else { Ok(()) }
    }
}
