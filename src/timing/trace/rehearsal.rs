//! Runs a few blocks before any is traced, to settle what the code alone does not show: which stores are needed, and
//! how blocks wait for one another.

use std::collections::BTreeSet;

use super::exchange::Exchange;
use super::peers::CounterUse;
use super::record::{Limits, Recorder};
use super::stale::StaleReads;
use super::tracer::{LONGEST_RUN, TraceNotes, Tracer};
use super::waits::Poll;
use super::{FEWEST_TRIPS, slice};
use crate::interp::{Machine, Observer};
use crate::timing::facts::Facts;

/// If stores are still being found after this many rehearsals, all that might be needed are taken to be. A word that
/// is changed field by field, as in a tensor map, takes one for each field.
const MOST_REHEARSALS: usize = 24;

impl<'a> Tracer<'a> {
    /// A tracer that skips more than `surely_skipped`, if that can be. `skipping` makes one for a slice.
    pub(super) fn with_needed_stores(
        facts: &Facts,
        surely_skipped: &[bool],
        skipping: impl Fn(Vec<bool>) -> Self,
    ) -> Option<Self> {
        let mut needed = BTreeSet::new();
        for _ in 0..MOST_REHEARSALS {
            let skipped = slice::irrelevant_given(facts, |store| needed.contains(&store));
            if skipped == surely_skipped {
                return None;
            }
            let (tracer, known) = (skipping(skipped), needed.len());
            needed.append(&mut tracer.stale_stores());
            needed.retain(|store| !surely_skipped[*store]);
            if needed.len() == known {
                return Some(tracer);
            }
        }
        None
    }

    fn stale_stores(&self) -> BTreeSet<usize> {
        let mut reads = StaleReads::new(&self.tables.facts.program.instructions, &self.skipped);
        let last = self.tables.subject.launch.grid.count() - 1;
        let blocks =
            BTreeSet::from(if self.tables.in_order { [0, 1.min(last), 2.min(last)] } else { [0, last / 2, last] });
        _ = self.on_fresh_memory(&mut TraceNotes::default(), |machine, _| {
            for block in blocks {
                reads.start_block();
                self.rehearse(machine, block, false, &mut reads);
            }
            Ok(())
        });
        reads.stores()
    }

    /// Blocks that use each other's values, or that each wait for the one before, are traced in order. Any other block
    /// finds its flags set. If even the first one waits, they are a barrier of the whole grid.
    pub(super) fn with_waits_settled(mut self) -> Self {
        if self.tables.marks.iter().all(|mark| mark.poll.is_none()) {
            return self;
        }
        let last = self.tables.subject.launch.grid.count() - 1;
        let mut exchange = Exchange::new(&self.tables.marks);
        let wait_of = |block| {
            let alone = |machine: &mut Machine, _: &mut _| Ok(self.rehearse(machine, block, true, &mut exchange));
            self.on_fresh_memory(&mut TraceNotes::default(), alone).ok().flatten()
        };
        let [first, second, last] = [0, 1.min(last), last].map(wait_of);
        let passes_values = exchange.is_seen() || [first, second, last].contains(&Some(Poll::Value));
        let is_chain = passes_values || (first.is_none() && second.is_some());
        if is_chain && !self.tables.facts.program.is_cooperative {
            self.tables.keep_order(&self.skipped);
            return self;
        }
        for mark in &mut self.tables.marks {
            if let Some(Poll::Flag { exit, is_taken }) = mark.poll {
                self.forced.push((exit, is_taken));
                mark.counter = (mark.poll == first).then_some(CounterUse::Wait);
            }
        }
        self
    }

    /// Runs a block with its loops cut short, and says how it waited for the others, if it did. Faults are passed over.
    fn rehearse(
        &self,
        machine: &mut Machine,
        block: u64,
        stops_at_waits: bool,
        watcher: &mut impl Observer,
    ) -> Option<Poll> {
        let (trips, mut peers) = (vec![FEWEST_TRIPS; self.tables.shapes.len()], self.peers(machine));
        peers.tells_last = true;
        peers.start(self.place_of(block));
        let limits = Limits { length: LONGEST_RUN, lines: u64::MAX, record: 0, stops_at_waits };
        let mut recorder = Recorder::new(&self.tables, &trips, limits, &mut peers);
        machine.skip(&self.skipped);
        machine.forgive_faults(true);
        _ = machine.run_block(block, &mut (watcher, &mut recorder));
        recorder.poll.filter(|_| recorder.is_waiting)
    }
}
