//! Tracks the loops that each warp is in, decides when to fast-forward them, and weights the trips that were run.

use super::fast_forward::{Refusal, SkippableTrips, TripHistory, WATCHED_TRIPS};
use super::tables::TraceTables;
use super::{LoopCount, Visit};
use crate::interp::{Registers, Step};

/// The loops that a warp is in, and what it has done.
#[derive(Default)]
pub struct Nest {
    /// Outermost first.
    loops: Vec<Running>,
    /// Machine instructions, including those of skipped trips.
    pub work: f64,
    /// The standard error of `work`, from the variation among the trips that represent skipped ones.
    pub standard_error: f64,
    /// Its looks at a clock, including those of skipped trips.
    pub clock_reads: u64,
}

#[derive(Default)]
struct Running {
    index: usize,
    trips: u64,
    lanes: u32,
    /// The steady trips: those since the active lanes last changed or the loop was fast-forwarded. Each has the visit
    /// and the work at which it began.
    steady: Vec<(u32, f64)>,
    /// The number of steady trips at which to try fast-forwarding.
    attempt_at: u64,
    watch: Option<TripHistory>,
    /// Skipped trips that have not yet been added to the weights of traced ones.
    unweighted_trips: u64,
    /// The warp's `clock_reads` when the last trip began.
    clock_reads: u64,
}

/// Whether any loop was fast-forwarded, and if so whether the registers are exactly as if every trip had run.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum FastForwarding {
    #[default]
    None,
    Exact,
    Approximate,
}

pub struct FastForwarder<'a> {
    tables: &'a TraceTables<'a>,
    /// By loop: the trips to run, and whether its work changes from trip to trip. The first warp to ask decides that
    /// for all, or they would not meet at the same barriers.
    kept_trips: &'a [u64],
    is_triangular: Vec<Option<bool>>,
    pub counts: Vec<LoopCount>,
    pub fast_forwarding: FastForwarding,
}

impl Nest {
    pub fn innermost(&self) -> Option<usize> {
        self.loops.last().map(|running| running.index)
    }

    /// Spreads the weight of the skipped trips over the middle steady trips. The first and last keep their weight,
    /// since caches warm up in the first and warps drift apart in the last.
    fn settle(&mut self, running: &mut Running, visits: &mut [Visit]) {
        let trips = running.steady.len().saturating_sub(1);
        if running.unweighted_trips == 0 || trips == 0 {
            return;
        }
        let middle = &running.steady[(trips / 4).max(1).min(trips - 1)..=trips - trips / 4];
        let (unweighted_trips, count) =
            (std::mem::take(&mut running.unweighted_trips) as f64, (middle.len() - 1) as f64);
        let ((first_visit, before), (end_visit, after)) = (middle[0], middle[middle.len() - 1]);
        let mean = (after - before) / count;
        let squares: f64 = middle.windows(2).map(|pair| (pair[1].1 - pair[0].1 - mean).powi(2)).sum();
        self.work += mean * unweighted_trips;
        self.standard_error += unweighted_trips * (squares / count / (count - 1.0).max(1.0)).sqrt();
        let more = (1.0 + unweighted_trips / count) as f32;
        visits[first_visit as usize..end_visit as usize].iter_mut().for_each(|visit| visit.weight *= more);
    }
}

impl<'a> FastForwarder<'a> {
    pub fn new(tables: &'a TraceTables, kept_trips: &'a [u64]) -> Self {
        let (is_triangular, counts) = (vec![None; kept_trips.len()], vec![LoopCount::default(); kept_trips.len()]);
        Self { tables, kept_trips, is_triangular, counts, fast_forwarding: FastForwarding::None }
    }

    pub fn leave_all(&mut self, nest: &mut Nest, visits: &mut [Visit]) {
        while let Some(running) = nest.loops.pop() {
            self.leave(nest, running, visits);
        }
    }

    fn leave(&mut self, nest: &mut Nest, mut running: Running, visits: &mut [Visit]) {
        running.steady.push((visits.len() as u32, nest.work));
        nest.settle(&mut running, visits);
        self.counts[running.index].entries += 1.0;
        self.counts[running.index].trips += running.trips as f64;
    }

    /// Called as a warp enters a region, before the visit is noted. Returns whether trips were skipped.
    pub fn follow(&mut self, nest: &mut Nest, visits: &mut [Visit], step: &Step, registers: &mut Registers) -> bool {
        while let Some(left) = nest.loops.pop_if(|running| self.tables.has_left(running.index, step.pc)) {
            self.leave(nest, left, visits);
        }
        let Some(index) = self.tables.loop_headed_by[step.pc] else { return false };
        let mut running = nest.loops.pop_if(|running| running.index == index).unwrap_or_else(|| {
            self.counts[index].parent = nest.innermost();
            Running { index, ..Running::default() }
        });
        running.steady.push((visits.len() as u32, nest.work));
        if running.lanes != step.active {
            nest.settle(&mut running, visits);
            running.lanes = step.active;
            self.start_over(&mut running, (visits.len() as u32, nest.work), 0);
        }
        let (shape, steady) = (&self.tables.shapes[index], running.steady.len() as u64 - 1);
        if steady + WATCHED_TRIPS as u64 >= running.attempt_at {
            running.watch.get_or_insert_default().start_trip(shape, registers);
        }
        let trips_before = running.trips;
        if let Some(watch) = running.watch.take_if(|_| steady == running.attempt_at) {
            match watch.room(shape, step.active, steady, running.trips) {
                Ok(room) => {
                    let (skipped_trips, is_halfway) = self.trips_to_skip(&running, &room);
                    let is_exact = watch.fast_forward(self.tables.facts, shape, registers, step.active, skipped_trips);
                    self.note(index, skipped_trips, is_exact, &room);
                    nest.clock_reads = (nest.clock_reads - running.clock_reads)
                        .saturating_mul(skipped_trips)
                        .saturating_add(nest.clock_reads);
                    (running.trips, running.unweighted_trips) = (
                        running.trips.saturating_add(skipped_trips),
                        running.unweighted_trips.saturating_add(skipped_trips),
                    );
                    if !is_halfway {
                        nest.settle(&mut running, visits);
                    }
                    self.start_over(&mut running, (visits.len() as u32, nest.work), 1);
                }
                Err(Refusal::TooEarly(trips)) => running.attempt_at = trips.max(steady + 1 + WATCHED_TRIPS as u64),
                Err(Refusal::NoEndInSight) => {
                    nest.settle(&mut running, visits);
                    self.start_over(&mut running, (visits.len() as u32, nest.work), 64);
                }
            }
        }
        let has_skipped = running.trips != trips_before;
        running.clock_reads = nest.clock_reads;
        running.trips = running.trips.saturating_add(1);
        nest.loops.push(running);
        has_skipped
    }

    pub fn see_test(&self, nest: &mut Nest, pc: usize, registers: &Registers) {
        for Running { index, watch, .. } in &mut nest.loops {
            if let Some((watch, test)) =
                watch.as_mut().zip(self.tables.shapes[*index].tests.iter().position(|test| *test == pc))
            {
                watch.see_test(test, &self.tables.facts.program.instructions[pc], registers);
            }
        }
    }

    fn start_over(&self, running: &mut Running, now: (u32, f64), later_by: u64) {
        running.steady.clear();
        running.steady.push(now);
        let trips = self.kept_trips[running.index].saturating_sub(1).max(WATCHED_TRIPS as u64);
        (running.attempt_at, running.watch) = (trips.saturating_add(later_by), None);
    }

    /// If a trip's work grows or shrinks, the typical trips lie halfway, so the loop first skips to there.
    fn trips_to_skip(&mut self, running: &Running, room: &SkippableTrips) -> (u64, bool) {
        let kept = running.steady.len() as u64;
        let is_uneven = || running.steady.windows(3).any(|at| at[2].1 - at[1].1 != at[1].1 - at[0].1);
        let may_be = self.tables.shapes[running.index].may_be_triangular && !room.past_other_exits;
        let is_triangular = *self.is_triangular[running.index].get_or_insert_with(|| may_be && is_uneven());
        let is_halfway = is_triangular && running.unweighted_trips == 0 && room.trips > 2 * kept;
        let trips = if is_halfway { (room.trips - kept) / 2 } else { room.trips };
        (trips - trips % self.tables.period, is_halfway)
    }

    fn note(&mut self, index: usize, skipped_trips: u64, is_exact: bool, room: &SkippableTrips) {
        if skipped_trips > 0 {
            let fast_forwarding =
                if is_exact && !room.past_other_exits { FastForwarding::Exact } else { FastForwarding::Approximate };
            self.fast_forwarding = self.fast_forwarding.max(fast_forwarding);
            self.counts[index].assumed_to_go_on |= room.past_other_exits;
        }
    }
}
