//! A thread's fault, before its line and block are added to the message.

use super::lanes::{Mask, first};

/// What a thread did wrong, worded to follow its name: "reads past the end of ...".
#[derive(Debug)]
pub struct ThreadFault {
    pub lane: usize,
    pub message: Box<str>,
}

impl ThreadFault {
    /// Blames the lowest of `lanes`.
    #[cold]
    pub fn new(lanes: Mask, message: impl Into<Box<str>>) -> Self {
        Self { lane: first(lanes), message: message.into() }
    }
}
