//! L2 and DRAM as one multiprocessor sees them, assuming that all others behave as it does.

use rustc_hash::FxHashMap;

use super::fair_share::FairShare;
use super::{Scenario, SimulatedTotals};
use crate::random::Draws;
use crate::timing::Resource;
use crate::timing::bursts::BURST_LINES;
use crate::timing::reuse::{Behaviour, survival};
use crate::timing::trace::{LOCAL, LineAccess, PAIR_BYTES, SECTOR_BYTES, buffer_of};

/// Above this load, the wait in DRAM's queues stops growing, and only the peak rate delays requests further.
const HEAVIEST_LOAD: f64 = 0.88;
/// DRAM's latency varies evenly from burst to burst, with the distance, and has a tail that the lines of a stretch
/// share, as when their bank is being refreshed. Both are in units of `dram_latency_spread`.
const DISTANCE: f64 = 0.7;
const TAIL: f64 = 0.8;
const STRETCH_LINES: u64 = 32;

/// What this multiprocessor has brought into L2.
#[derive(Clone, Copy, Default)]
struct Held {
    /// A bit for each pair of sectors.
    present: u8,
    dirty: u8,
    /// The total bytes that had been brought into L2 when it was last touched.
    stamp: f64,
    /// The block that touched it last.
    block: u64,
    filled_at: f64,
}

pub struct L2AndDram<'a> {
    setting: &'a Scenario<'a>,
    l2: FairShare,
    /// The way into L2, which stores share with what comes from DRAM.
    intake: FairShare,
    dram: FairShare,
    hottest_slice: FairShare,
    /// The cycles that a sector takes in L2, and a byte in DRAM, at this multiprocessor's share of the rates.
    l2_sector: f64,
    dram_byte: f64,
    held: FxHashMap<u64, Held>,
    bytes_brought: f64,
    /// DRAM's recent load, from reads and from writes, as of `load_at`.
    load: [f64; 2],
    load_at: f64,
    draws: Draws,
    /// Counts requests, so that all lines of one request get the same random draws.
    request: u64,
    /// The block that makes the current request.
    block: u64,
    /// The chance that data which others fetch too is still on its way.
    pub in_step: f64,
}

impl<'a> L2AndDram<'a> {
    pub fn new(setting: &'a Scenario) -> Self {
        let figures = setting.figures;
        let cycles_per_byte = |bandwidth: f64| setting.sharers * setting.clock / bandwidth;
        Self {
            setting,
            l2: FairShare::new(figures.l2_latency.0),
            intake: FairShare::new(figures.dram_latency.0),
            dram: FairShare::new(figures.dram_latency.0),
            hottest_slice: FairShare::new(0.0),
            l2_sector: cycles_per_byte(figures.l2_bandwidth.0) * SECTOR_BYTES as f64,
            dram_byte: cycles_per_byte(figures.dram_read_bandwidth().0),
            held: FxHashMap::default(),
            bytes_brought: 0.0,
            load: [0.0; 2],
            load_at: 0.0,
            draws: Draws::new(0),
            request: 0,
            block: 0,
            in_step: 0.0,
        }
    }

    pub fn start_request(&mut self, block: u64) {
        self.block = block;
        self.request += 1;
    }

    /// The time at which all requests so far are complete.
    pub fn idle_at(&self) -> f64 {
        self.l2.free_at.max(self.intake.free_at).max(self.dram.free_at).max(self.hottest_slice.free_at)
    }

    /// Takes time from DRAM in which it does nothing.
    pub fn idle(&mut self, now: f64, cycles: f64) {
        self.dram.serve(now, cycles);
    }

    /// When the sectors of `line`, asked for at `now`, reach the multiprocessor.
    pub fn read(&mut self, line: LineAccess, now: f64, tally: &mut SimulatedTotals) -> f64 {
        let figures = self.setting.figures;
        let sectors = f64::from(line.sectors.count_ones());
        // A request that is merged with others must still travel to the place where they meet.
        let served =
            self.use_l2(now, (sectors * (1.0 - self.behaviour(line).merged)).max(figures.l2_request_cost.0), tally);
        let (arrival, missed) = self.fetch(line, served, tally);
        tally.l2_sectors += tally.weight * sectors;
        tally.l2_misses += if missed { tally.weight * sectors } else { 0.0 };
        arrival
    }

    /// When L2 has taken the store in.
    pub fn write(&mut self, line: LineAccess, now: f64, tally: &mut SimulatedTotals) -> f64 {
        let figures = self.setting.figures;
        let sectors = f64::from(line.sectors.count_ones()).max(figures.l2_request_cost.0);
        let cost = sectors * figures.l2_write_cost.0;
        let served = self.use_l2(now, cost, tally).max(self.take_in(now, cost, tally));
        let is_incomplete = line.is_partial() && self.draw(2) < self.behaviour(line).incomplete;
        let served = if is_incomplete && self.lacks_sector(line) { self.complete(served, tally) } else { served };
        self.dirty(line, served, tally)
    }

    /// Whether nothing has brought the sector into L2 yet, or it has left since.
    fn lacks_sector(&mut self, line: LineAccess) -> bool {
        let ((held, was_lost), behaviour) = (self.recall(line), self.behaviour(line));
        // Each of a pair's sectors has its own first write.
        let is_first = self.draw(3) < 2.0 * behaviour.first_to_touch * behaviour.cold + behaviour.evicted;
        pairs(line) & !held.present != 0 && (was_lost || is_first)
    }

    fn complete(&mut self, now: f64, tally: &mut SimulatedTotals) -> f64 {
        self.use_l2(now, self.setting.figures.architecture().l2_completion_cost, tally)
    }

    /// When the old values are back.
    pub fn update(&mut self, line: LineAccess, returns: bool, now: f64, tally: &mut SimulatedTotals) -> f64 {
        let figures = self.setting.figures;
        let (word, whole_line) = (figures.l2_atomic_cost.0, figures.l2_atomic_line_cost.0);
        // One that is wider than a word, or sends the old value back, costs at least what a store does.
        let least = if returns || line.bytes > 4 { figures.l2_request_cost.0 * figures.l2_write_cost.0 } else { 0.0 };
        let cost = word + (whole_line - word).max(0.0) * (f64::from(line.passes) - 1.0) / 3.0;
        let served = self.use_l2(now, cost.max(least), tally);
        let cycles = f64::from(line.passes) * self.behaviour(line).atomic_cycles * self.setting.sharers;
        tally.busy(Resource::Atomics, cycles);
        let served = self.hottest_slice.serve(served, cycles);
        let (arrival, missed) = self.fetch(line, served, tally);
        let served = if missed { self.complete(served, tally) } else { served };
        arrival.max(self.dirty(line, served, tally))
    }

    fn behaviour(&self, line: LineAccess) -> Behaviour {
        self.setting.behaviours.get(&buffer_of(line.number)).copied().unwrap_or_default()
    }

    fn use_l2(&mut self, now: f64, sectors: f64, tally: &mut SimulatedTotals) -> f64 {
        tally.busy(Resource::L2, sectors * self.l2_sector);
        self.l2.serve(now, sectors * self.l2_sector)
    }

    fn take_in(&mut self, now: f64, sectors: f64, tally: &mut SimulatedTotals) -> f64 {
        tally.intake_cycles += tally.weight * sectors * self.l2_sector;
        self.intake.serve(now, sectors * self.l2_sector)
    }

    /// A random number in [0, 1), which is the same for one `subject` throughout a request.
    fn draw(&self, subject: u64) -> f64 {
        self.draws.fork(self.request).unit(subject)
    }

    /// The line's entry, which is empty if L2 has evicted it since.
    fn recall(&mut self, line: LineAccess) -> (Held, bool) {
        let held = self.held.get(&line.number).copied().unwrap_or_default();
        // A line that two of these blocks use is popular, so the other multiprocessors have kept using it too.
        let sharers = if held.block == self.block { self.setting.sharers } else { 1.0 };
        let kept = survival((self.bytes_brought - held.stamp) * sharers, self.setting.figures);
        let is_lost = held.present != 0 && kept < 1.0 && {
            // What others use too has been touched since. What they do not has only grown older.
            let Behaviour { overflow, first_to_touch, .. } = self.behaviour(line);
            let unrefreshed = if overflow > 0.0 { overflow.max(first_to_touch) } else { 0.0 };
            self.draw(!line.number) < (1.0 - kept) * unrefreshed
        };
        if is_lost { (Held::default(), true) } else { (held, false) }
    }

    fn is_in_dram(&self, line: LineAccess) -> bool {
        let behaviour = self.behaviour(line);
        self.draw(0) < behaviour.first_to_read * behaviour.cold
            || (behaviour.evicted > 0.0 && self.draw(!line.number) < behaviour.evicted)
    }

    fn fetch(&mut self, line: LineAccess, now: f64, tally: &mut SimulatedTotals) -> (f64, bool) {
        let figures = self.setting.figures;
        let (mut held, was_lost) = self.recall(line);
        let new_pairs = f64::from((pairs(line) & !held.present).count_ones());
        let misses = new_pairs > 0.0 && (was_lost || self.is_in_dram(line));
        let follows = new_pairs > 0.0 && self.draw(1) < self.behaviour(line).in_flight * self.in_step;
        if misses || follows {
            let cost = if misses { new_pairs * self.behaviour(line).read_cost } else { 0.0 };
            tally.dram_bytes += if misses { tally.weight * new_pairs * PAIR_BYTES } else { 0.0 };
            let filling = if misses { 2.0 * new_pairs * figures.architecture().l2_fill_cost } else { 0.0 };
            let served = self.use_dram(now, cost, false, tally).max(self.take_in(now, filling, tally));
            let of_place = |kind: u64, lines: u64| self.draws.fork(!kind).unit(line.number / lines);
            let tail = |kind| -(1.0 - of_place(kind, STRETCH_LINES)).ln();
            let varying = DISTANCE * (2.0 * of_place(0, BURST_LINES) - 1.0) + TAIL * (tail(1) - 1.0);
            // Some channels have longer queues than others.
            let queueing = self.queueing() * (1.0 + tail(2)) / 2.0;
            held.filled_at =
                served.max(now + queueing) + figures.dram_latency.0 + figures.dram_latency_spread.0 * varying;
        }
        // Each line has a home of its own, so a load of several seldom finds them all near.
        if new_pairs > 0.0 && !misses && self.draw(line.number) < self.behaviour(line).far {
            held.filled_at = held.filled_at.max(now + figures.l2_latency.0 + figures.architecture().l2_far_half_cycles);
        }
        self.bytes_brought += new_pairs * PAIR_BYTES;
        self.held.insert(
            line.number,
            Held { present: held.present | pairs(line), stamp: self.bytes_brought, block: self.block, ..held },
        );
        (held.filled_at.max(now + figures.l2_latency.0), misses)
    }

    /// Each pair that becomes dirty pushes an older one out to DRAM, once L2 is full.
    fn dirty(&mut self, line: LineAccess, now: f64, tally: &mut SimulatedTotals) -> f64 {
        let (held, was_lost) = self.recall(line);
        let behaviour = self.behaviour(line);
        let new_pairs = f64::from((pairs(line) & !held.dirty).count_ones());
        let share = if was_lost {
            1.0
        } else if line.number >= LOCAL {
            0.0
        } else {
            behaviour.written_back * behaviour.first_to_touch + (1.0 - behaviour.first_to_touch) * behaviour.evicted
        };
        self.bytes_brought += f64::from((pairs(line) & !held.present).count_ones()) * PAIR_BYTES;
        let (present, dirty) = (held.present | pairs(line), held.dirty | pairs(line));
        self.held.insert(line.number, Held { present, dirty, stamp: self.bytes_brought, block: self.block, ..held });
        tally.dram_bytes += tally.weight * new_pairs * share * PAIR_BYTES;
        if new_pairs * share > 0.0 {
            self.use_dram(now, new_pairs * share * behaviour.write_cost, true, tally)
        } else {
            now
        }
    }

    fn use_dram(&mut self, now: f64, bytes: f64, is_write: bool, tally: &mut SimulatedTotals) -> f64 {
        let figures = self.setting.figures;
        let memory = 4.0 * figures.dram_latency.0;
        if now > self.load_at {
            let fading = (-(now - self.load_at) / memory).exp();
            (self.load, self.load_at) = (self.load.map(|load| load * fading), now);
        }
        // Turning the bus between reading and writing costs time, and mostly writing is no quicker than copying.
        let mixing = if self.load[1] > self.load[0] { 1.0 } else { self.mixing() };
        let turning = (figures.dram_read_efficiency.0 / figures.dram_copy_efficiency.0 - 1.0) * mixing;
        let cycles = bytes * self.dram_byte * (1.0 + turning);
        self.load[usize::from(is_write)] += cycles / memory;
        tally.busy(Resource::Dram, cycles);
        self.dram.serve(now, cycles)
    }

    /// How mixed the traffic is: 0 if it is all in one direction, and 1 for as many writes as reads.
    fn mixing(&self) -> f64 {
        let [reads, writes] = self.load;
        if reads * writes > 0.0 { 4.0 * reads * writes / (reads + writes).powi(2) } else { 0.0 }
    }

    /// The wait of a queue with random arrivals, at the recent load.
    fn queueing(&self) -> f64 {
        let (read, copy) = (self.setting.figures.dram_read_queueing.0, self.setting.figures.dram_copy_queueing.0);
        let load = (self.load[0] + self.load[1]).min(HEAVIEST_LOAD);
        (read + (copy - read) * self.mixing()) * load / (1.0 - load)
    }
}

fn pairs(line: LineAccess) -> u8 {
    (line.sectors | line.sectors >> 1) & 0b101
}
