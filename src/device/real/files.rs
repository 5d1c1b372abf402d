//! The quicker ways from a file's pages to a card: straight from them, or through the host's mapping of them.

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock, OnceLock};

use parking_lot::Mutex;
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::data::{self, Mapped, Source};
use crate::device::cuda::{Context, PinnedMapping};
use crate::device::host;
use crate::units::MIB;

/// A file is pinned in about so many windows, whose bytes lie within these bounds.
const WINDOWS: u64 = 128;
const WINDOW_BYTES: (u64, u64) = (32 * MIB, 256 * MIB);

/// More threads only hold each other up in the page tables: 16 take over twice as long as 4.
static MAPPERS: LazyLock<Option<ThreadPool>> =
    LazyLock::new(|| ThreadPoolBuilder::new().num_threads(host::threads().min(4)).build().ok());

/// The most that host memory allows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum FileAccess {
    Read,
    Map,
    Pin,
}

/// All cards of a run share them, so that rows which change hands are not pinned again.
#[derive(Clone, Default)]
pub struct Files(Arc<Mutex<Vec<Arc<File>>>>);

/// A source that can be mapped.
pub struct File {
    source: Arc<dyn Source>,
    pub mapped: Mapped,
    may_pin: bool,
    window_rows: u64,
    windows: Vec<Window>,
}

/// Whoever sets a flag does that work. Nobody waits for it, since that card may hang.
#[derive(Default)]
struct Window {
    is_entered: AtomicBool,
    is_pin_tried: AtomicBool,
    pinned: OnceLock<PinnedMapping>,
}

/// Rows that lie in one window, or in several that are not pinned.
pub struct Part<'a> {
    pub rows: Range<u64>,
    /// The window, and its first row.
    pub pinned: Option<(&'a PinnedMapping, u64)>,
}

impl Files {
    pub fn of(&self, source: &Arc<dyn Source>, access: FileAccess) -> Option<Arc<File>> {
        let mut files = self.0.lock();
        let place = files.iter().position(|file| Arc::ptr_eq(&file.source, source)).unwrap_or(files.len());
        if place == files.len() && access >= FileAccess::Map {
            // Host memory has room to pin one.
            files.push(File::new(source, access == FileAccess::Pin && place == 0)?.into());
        }
        files.get(place).cloned()
    }
}

impl File {
    fn new(source: &Arc<dyn Source>, may_pin: bool) -> Option<Self> {
        let shape = source.shape();
        let mapped = Mapped::new(source.map(0..shape.bytes())?);
        let window_rows = (shape.bytes() / WINDOWS).clamp(WINDOW_BYTES.0, WINDOW_BYTES.1).div_ceil(shape.row_bytes());
        let windows = (0..shape.rows.div_ceil(window_rows)).map(|_| Window::default()).collect();
        Some(Self { source: source.clone(), mapped, may_pin, window_rows, windows })
    }

    /// For rows that every pass sends. Like the next two, it returns whether there was anything to do.
    pub fn pin(&self, rows: &Range<u64>, context: &Context) -> bool {
        self.ready(rows, |_| Some(context))
    }

    /// For rows that are sent once. The cores keep up with one card, but with several only if half is pinned.
    pub fn prepare(&self, rows: &Range<u64>, context: &Context, cards: usize) -> bool {
        self.ready(rows, |window| (cards > 1 && window % 2 == 1).then_some(context))
    }

    /// For rows that the cores copy.
    pub fn map_in(&self, rows: &Range<u64>) -> bool {
        self.ready(rows, |_| None)
    }

    pub fn parts(&self, rows: &Range<u64>) -> Vec<Part<'_>> {
        let mut parts = Vec::<Part>::new();
        for (index, whole) in self.windows_of(rows) {
            let rows = whole.start.max(rows.start)..whole.end.min(rows.end);
            match (parts.last_mut(), self.windows[index].pinned.get()) {
                (Some(Part { rows: unpinned, pinned: None }), None) => unpinned.end = rows.end,
                (_, pages) => parts.push(Part { rows, pinned: pages.map(|pages| (pages, whole.start)) }),
            }
        }
        parts
    }

    /// Pins the windows of these rows for which `pinner` gives a card, and enters the others in the page tables.
    fn ready<'a>(&self, rows: &Range<u64>, pinner: impl Fn(usize) -> Option<&'a Context> + Sync) -> bool {
        let pinner = |index: usize| pinner(index).filter(|_| self.may_pin);
        let is_begun = |index: usize| match (&self.windows[index], pinner(index)) {
            (window, None) if window.pinned.get().is_none() => &window.is_entered,
            (window, _) => &window.is_pin_tried,
        };
        let new = Vec::from_iter(self.windows_of(rows).filter(|(index, _)| !is_begun(*index).load(Relaxed)));
        let Some(mappers) = MAPPERS.as_ref().filter(|_| !new.is_empty()) else { return false };
        let ready = |(index, rows): (usize, Range<u64>)| {
            let row_bytes = self.source.shape().row_bytes();
            let bytes = rows.start * row_bytes..rows.end * row_bytes;
            match pinner(index) {
                _ if is_begun(index).swap(true, Relaxed) => {}
                Some(context) => self.pin_window(index, bytes, context),
                None => self.mapped.populate(bytes.start as usize..bytes.end as usize),
            }
        };
        mappers.install(|| new.into_par_iter().for_each(ready));
        true
    }

    /// Where the system refuses, the cores will copy the rows.
    fn pin_window(&self, index: usize, bytes: Range<u64>, context: &Context) {
        let pages = self.source.map(bytes).inspect(|pages| data::populate(pages, 0..pages.len()));
        _ = pages.and_then(|pages| self.windows[index].pinned.set(PinnedMapping::new(context, pages).ok()?).ok());
    }

    /// Those that hold any of these rows, each with all of its own.
    fn windows_of(&self, rows: &Range<u64>) -> impl Iterator<Item = (usize, Range<u64>)> {
        let (each, all) = (self.window_rows, self.source.shape().rows);
        let indices = rows.start / each..if rows.is_empty() { 0 } else { rows.end.div_ceil(each) };
        indices.map(move |index| (index as usize, index * each..all.min((index + 1) * each)))
    }
}
