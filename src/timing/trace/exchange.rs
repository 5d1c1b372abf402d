//! Finds whether blocks pass values to one another, by watching what they poll and what they write.
//!
//! SASS has one form for `ld.cg` and for a load that waits, so a search looks like a look-back scan. But nothing
//! writes to the table that it reads.

use rustc_hash::FxHashSet;

use super::tables::Mark;
use super::waits::Poll;
use crate::interp::{Observer, Registers, Step, Verdict, region_of};
use crate::ptx::Space;

pub struct Exchange<'a> {
    marks: &'a [Mark],
    /// Buffers, by their regions.
    polled: FxHashSet<u64>,
    written: FxHashSet<u64>,
}

impl<'a> Exchange<'a> {
    pub fn new(marks: &'a [Mark]) -> Self {
        Self { marks, polled: FxHashSet::default(), written: FxHashSet::default() }
    }

    pub fn is_seen(&self) -> bool {
        !self.polled.is_disjoint(&self.written)
    }
}

impl Observer for Exchange<'_> {
    fn step(&mut self, step: &Step, _: &mut Registers) -> Verdict {
        for access in step.accesses.iter().filter(|access| access.space == Space::Global) {
            let buffer = region_of(access.addresses[0]);
            self.polled.extend((self.marks[step.pc].poll == Some(Poll::Value)).then_some(buffer));
            self.written.extend(access.write.then_some(buffer));
        }
        Verdict::Continue
    }

    fn has_seen_enough(&self) -> bool {
        self.is_seen()
    }
}
