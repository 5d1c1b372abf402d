//! A thread's mistake, before it is put into words with its line and block.

use super::lanes::{Mask, first};

/// What a thread did wrong, worded to follow its name: "reads past the end of ...".
#[derive(Debug)]
pub struct Fault {
    pub lane: usize,
    pub message: Box<str>,
}

impl Fault {
    /// Blames the lowest of `lanes`.
    #[cold]
    pub fn new(lanes: Mask, message: impl Into<Box<str>>) -> Self {
        Self { lane: first(lanes), message: message.into() }
    }
}
