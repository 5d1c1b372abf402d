//! What outlasts a call, and what belongs to one call.

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use crate::backend::{Catalogue, Resources};
use crate::data::{CardMemory, Owner};
use crate::device::RealMemory;
use crate::error::Result;
use crate::monitor::{CancelToken, Event, Monitor};
use crate::report::Terminal;

/// Holds what calls can share, and says who listens to them and who may cancel them.
///
/// A clone shares all of that, and can then be given a listener or a token of its own. Any thread may use it.
#[derive(Clone)]
pub struct Runtime {
    monitor: Monitor,
    resources: Resources,
}

impl Runtime {
    /// Its warnings, and on a terminal its progress bar, go to standard error.
    pub fn new() -> Self {
        let terminal = Terminal::default();
        Self { monitor: Monitor::default(), resources: Resources::of_user() }
            .on_event(move |event| terminal.show(event))
    }

    /// Sends all events to `listener`, and none to standard error. It is called on the threads that do the work.
    #[must_use]
    pub fn on_event(mut self, listener: impl Fn(Event) + Send + Sync + 'static) -> Self {
        self.monitor.listener = Some(Arc::new(listener));
        self
    }

    /// Its calls stop once `token` is cancelled.
    #[must_use]
    pub fn cancelled_by(mut self, token: &CancelToken) -> Self {
        self.monitor.cancel = token.clone();
        self
    }

    /// Memory of the program's own on a card, as [`RealMemory::borrow`] takes it.
    #[cfg_attr(not(feature = "python"), allow(dead_code))]
    pub(crate) fn card_memory(&self, card: u32, address: u64, owner: Owner) -> Result<Arc<dyn CardMemory>> {
        Ok(Arc::new(RealMemory::borrow(card, address, owner, &self.resources.devices)?))
    }

    pub(crate) fn call(&self) -> Call {
        Call {
            runtime: self.clone(),
            catalogue: Catalogue::new(&self.monitor, &self.resources),
            started: Instant::now(),
        }
    }
}

impl Default for Runtime {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Runtime").finish_non_exhaustive()
    }
}

pub struct Call {
    pub runtime: Runtime,
    pub catalogue: Catalogue,
    /// When the user began to wait.
    pub started: Instant,
}

impl Call {
    pub fn monitor(&self) -> &Monitor {
        &self.runtime.monitor
    }
}
