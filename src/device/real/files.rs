//! The quicker ways from a file's pages to a card: straight from them, or through the host's mapping of them.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::mapped::{self, Mapped};
use crate::data::Source;
use crate::device::cuda::{Context, PinnedMapping};
use crate::units::MIB;

/// A file is pinned in windows of this size, so that a new split pins only what it adds.
const WINDOW_BYTES: u64 = 128 * MIB;

/// The most that host memory allows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum FileAccess {
    Read,
    Map,
    Pin,
}

pub struct Files {
    access: FileAccess,
    mapped: Vec<(Arc<dyn Source>, Mapped)>,
    /// Of the first source that every pass streams. A window is empty where pinning failed.
    pinned: Option<Arc<dyn Source>>,
    windows: HashMap<u64, Option<PinnedMapping>>,
    context: Context,
}

impl Files {
    pub fn new(context: &Context, access: FileAccess) -> Self {
        Self { access, mapped: Vec::new(), pinned: None, windows: HashMap::new(), context: context.clone() }
    }

    pub fn mapped(&mut self, source: &Arc<dyn Source>) -> Option<&Mapped> {
        let known = self.mapped.iter().position(|(known, _)| Arc::ptr_eq(known, source));
        if known.is_none() && self.access >= FileAccess::Map {
            self.mapped.push((source.clone(), Mapped::new(source.map(0..source.shape().bytes())?)));
            return self.mapped.last().map(|(_, mapped)| mapped);
        }
        known.map(|place| &self.mapped[place].1)
    }

    /// Pins what these bytes of the source still lack, if it may. Returns whether it had to try.
    pub fn pin(&mut self, source: &Arc<dyn Source>, bytes: &Range<u64>) -> bool {
        if self.access < FileAccess::Pin || !Arc::ptr_eq(self.pinned.get_or_insert_with(|| source.clone()), source) {
            return false;
        }
        let before = self.windows.len();
        for window in windows_of(bytes) {
            self.windows.entry(window).or_insert_with(|| {
                let pages =
                    source.map(window * WINDOW_BYTES..source.shape().bytes().min((window + 1) * WINDOW_BYTES))?;
                mapped::populate(&pages, 0..pages.len());
                PinnedMapping::new(&self.context, pages).ok()
            });
        }
        self.windows.len() > before
    }

    /// These bytes in parts, if all are pinned.
    pub fn pinned(&self, source: &Arc<dyn Source>, bytes: &Range<u64>) -> Option<Vec<&[u8]>> {
        self.pinned.as_ref().filter(|pinned| Arc::ptr_eq(pinned, source))?;
        let part = |window| {
            let (pages, base) = (self.windows.get(&window)?.as_ref()?, window * WINDOW_BYTES);
            Some(&pages[bytes.start.saturating_sub(base) as usize..(bytes.end - base).min(WINDOW_BYTES) as usize])
        };
        windows_of(bytes).map(part).collect()
    }
}

fn windows_of(bytes: &Range<u64>) -> Range<u64> {
    bytes.start / WINDOW_BYTES..bytes.end.div_ceil(WINDOW_BYTES)
}
