//! Shows events on standard error: lines always, and on a terminal a bar for work that takes long.

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use parking_lot::RwLock;

use crate::monitor::{Activity, Amount, Event};

/// Work that is done sooner shows nothing.
const PATIENCE: Duration = Duration::from_millis(700);
const REDRAW_EVERY: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Terminal(RwLock<Option<Bar>>);

/// Its thread draws it until the sender is dropped.
struct Bar(ProgressBar, Sender<()>, JoinHandle<()>);

impl Terminal {
    pub fn show(&self, event: Event) {
        let bar = || self.0.read().as_ref().map(|bar| bar.0.clone());
        // If standard error is closed or full, the line is lost and the work goes on.
        let say = |line| _ = bar().unwrap_or_else(ProgressBar::hidden).suspend(|| writeln!(io::stderr(), "{line}"));
        match event {
            Event::Started(activity, amount) => {
                self.replace(io::stderr().is_terminal().then(|| Bar::new(activity, amount)))
            }
            Event::Advanced(amount) => self.0.read().iter().for_each(|bar| bar.0.inc(amount)),
            Event::Step(name) => bar().into_iter().for_each(|bar| bar.set_message(name.clone())),
            Event::Ended => self.replace(None),
            Event::Note(note) => say(note),
            Event::Warning(warning) => say(format!("warning: {warning}")),
        }
    }

    fn replace(&self, next: Option<Bar>) {
        let last = std::mem::replace(&mut *self.0.write(), next);
        if let Some(Bar(_, alive, drawer)) = last {
            drop(alive);
            let _ = drawer.join();
        }
    }
}

impl Bar {
    fn new(activity: Activity, amount: Amount) -> Self {
        let (total, template) = match amount {
            Amount::Bytes(total) => {
                (Some(total), "{wide_msg} {bar:24.cyan} {percent:>3}% of {total_bytes}, {eta} left")
            }
            Amount::AtMost(total) => (Some(total), "{wide_msg} {bar:24.cyan} {percent:>3}%, at most {eta} left"),
            Amount::UnknownBytes => (None, "{spinner:.cyan} {msg}: {bytes}"),
            Amount::Unknown => (None, "{spinner:.cyan} {msg}, for {elapsed}"),
        };
        let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::with_draw_target(total, ProgressDrawTarget::hidden());
        let (bar, (alive, ended)) = (bar.with_style(style).with_message(activity.to_string()), mpsc::channel());
        let drawn = bar.clone();
        let draw = move || {
            if ended.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
                drawn.set_draw_target(ProgressDrawTarget::stderr());
                while ended.recv_timeout(REDRAW_EVERY) == Err(RecvTimeoutError::Timeout) {
                    drawn.tick();
                }
            }
            drawn.finish_and_clear();
        };
        Self(bar, alive, thread::spawn(draw))
    }
}
