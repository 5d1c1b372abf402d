//! Decides when to save a stream's result and state. A stream cannot be reread, so that is as often as time allows.

use std::time::Instant;

/// Saving takes at most this share of the time.
const SHARE: f64 = 0.05;

#[derive(Default)]
pub struct Saving {
    began: Option<Instant>,
    not_before: Option<Instant>,
    has_unsaved_rows: bool,
}

impl Saving {
    pub fn note_unsaved_rows(&mut self) {
        self.has_unsaved_rows = true;
    }

    /// None while there is nothing to save.
    pub fn due(&self) -> Option<Instant> {
        self.has_unsaved_rows.then(|| self.not_before.unwrap_or_else(Instant::now))
    }

    pub fn is_due(&self) -> bool {
        self.due().is_some_and(|due| due <= Instant::now())
    }

    pub fn begin(&mut self) {
        (self.began, self.has_unsaved_rows) = (Some(Instant::now()), false);
    }

    pub fn is_under_way(&self) -> bool {
        self.began.is_some()
    }

    pub fn end(&mut self) {
        if let Some(began) = self.began.take() {
            self.not_before = Some(began + began.elapsed().div_f64(SHARE));
        }
    }
}
