//! Ctrl-C and SIGTERM as a request to stop.

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::monitor::CancelToken;

/// From now on the signals only ask. A second Ctrl-C still ends the process at once.
pub fn listen(CancelToken { flag: requested, .. }: &CancelToken) {
    // Where a handler cannot be set, the signal ends the process as before.
    let _ = flag::register_conditional_default(SIGINT, requested.clone());
    let _ = [SIGINT, SIGTERM].map(|signal| flag::register(signal, requested.clone()));
}
