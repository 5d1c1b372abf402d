//! Watches a block run: notes the regions that each warp visits and what it touches, and cuts long loops short.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::nest::{FastForwarder, FastForwarding, Nest};
use super::peers::Peers;
use super::tables::TraceTables;
use super::touch::{self, SECTOR_BYTES, Touch};
use super::waits::Poll;
use super::{BlockTrace, Visit, WarpTrace};
use crate::interp::{Access, CLUSTER_BARRIER, Observer, Registers, SHARED_STRIDE, Step, Verdict};
use crate::ptx::{Instruction, Opcode, Operand, Space, Type};
use crate::timing::facts::Facts;
use crate::timing::lower::Action;

/// The [`BlockTrace::length`] at which a block is refused. It is a count, so the verdict is the same on any machine.
const LONGEST_BLOCK: u64 = 200_000_000;
/// The most lines that 32 neighbouring states of 16 bytes lie in.
const LOOKED_AT_LINES: u16 = 5;
/// A warp that has looked at a flag this many times in a row is waiting for another block.
const MOST_LOOKS: u32 = 64;

/// Limits on tracing one block.
#[derive(Clone, Copy)]
pub struct Limits {
    /// The [`BlockTrace::length`] at which it is stopped, and the number of lines.
    pub length: u64,
    pub lines: u64,
    /// The most machine instructions and lines that are recorded. Later ones are only counted, and the recorded ones
    /// are weighted to represent them.
    pub record: u64,
    /// Whether it is stopped once it is seen to depend on other blocks.
    pub stops_at_waits: bool,
}

pub struct Recorder<'a> {
    tables: &'a TraceTables<'a>,
    forwarder: FastForwarder<'a>,
    limits: Limits,
    peers: &'a mut Peers,
    pub trace: BlockTrace,
    warps: Vec<WarpProgress>,
    /// The arrivals so far at each `mbarrier`.
    signals: FxHashMap<u32, u32>,
    /// The instructions reached that have no price or are unknown to the interpreter.
    pub guessed: BTreeSet<usize>,
    /// How it was last seen to read what other blocks write, and whether that has stopped it.
    pub poll: Option<Poll>,
    pub is_waiting: bool,
}

#[derive(Default)]
struct WarpProgress {
    region: Option<u32>,
    /// Whether the current visit is being recorded.
    recorded: bool,
    instructions_on_record: u64,
    loops: Nest,
    /// The flag that it looked at last, and how many times.
    looks: (u64, u32),
}

impl<'a> Recorder<'a> {
    pub fn new(tables: &'a TraceTables, kept_trips: &'a [u64], limits: Limits, peers: &'a mut Peers) -> Self {
        let warps = tables.subject.launch.block.count().div_ceil(32) as usize;
        let loop_of_region = vec![None; tables.code.regions.len()];
        let trace = BlockTrace { warps: vec![WarpTrace::default(); warps], loop_of_region, ..BlockTrace::default() };
        let warps = (0..warps * tables.blocks_together()).map(|_| WarpProgress::default()).collect();
        Self {
            tables,
            forwarder: FastForwarder::new(tables, kept_trips),
            limits,
            peers,
            trace,
            warps,
            signals: FxHashMap::default(),
            guessed: BTreeSet::new(),
            poll: None,
            is_waiting: false,
        }
    }

    pub fn fast_forwarding(&self) -> FastForwarding {
        self.forwarder.fast_forwarding
    }

    pub fn work(&self) -> f64 {
        self.warps.iter().map(|progress| progress.loops.work).sum()
    }

    pub fn finish(mut self) -> BlockTrace {
        let regions = &self.tables.code.regions;
        for (progress, warp) in self.warps.iter_mut().zip(&mut self.trace.warps) {
            self.forwarder.leave_all(&mut progress.loops, &mut warp.visits);
            let work_of = |visit: &Visit| f64::from(visit.weight) * regions[visit.region as usize].work();
            let shortfall = progress.loops.work / warp.visits.iter().map(work_of).sum::<f64>();
            if !progress.recorded && shortfall.is_finite() {
                warp.visits.iter_mut().for_each(|visit| visit.weight *= shortfall as f32);
            }
            self.trace.work += progress.loops.work;
            for (_, weight, touches) in warp.each_visit(self.tables.code) {
                self.trace.lines += weight * touches.iter().map(|touch| f64::from(touch.lines)).sum::<f64>();
            }
            self.trace.standard_error += progress.loops.standard_error;
        }
        let is_whole = self.fast_forwarding() == FastForwarding::None
            && self.warps.iter().take(self.trace.warps.len()).all(|progress| progress.recorded);
        BlockTrace { loops: self.forwarder.counts, is_whole, ..self.trace }
    }

    /// Returns whether a loop was fast-forwarded.
    fn visit(&mut self, step: &Step, index: u32, registers: &mut Registers) -> bool {
        let region = &self.tables.code.regions[index as usize];
        let (room, progress) = (self.limits.record / self.trace.warps.len() as u64, &mut self.warps[step.warp]);
        let Some(warp) = self.trace.warps.get_mut(step.warp) else {
            // The other blocks of the cluster are not recorded, but skip the same trips.
            self.trace.length += self.tables.lengths[index as usize];
            progress.region = Some(index);
            progress.loops.work += region.work();
            return self.forwarder.follow(&mut progress.loops, &mut [], step, registers);
        };
        let has_skipped = self.forwarder.follow(&mut progress.loops, &mut warp.visits, step, registers);
        self.trace.loop_of_region[index as usize] = progress.loops.innermost();
        progress.region = Some(index);
        progress.recorded = progress.instructions_on_record + (warp.lines.len() as u64) < room;
        progress.loops.work += region.work();
        self.trace.length += self.tables.lengths[index as usize];
        if progress.recorded {
            progress.instructions_on_record += region.work() as u64;
            warp.visits.push(Visit { region: index, weight: 1.0 });
            warp.touches.resize(warp.touches.len() + region.slots as usize, Touch::default());
        }
        has_skipped
    }

    fn touch(&mut self, step: &Step, action: Action, registers: &Registers) -> Touch {
        let instruction = &self.tables.facts.program.instructions[step.pc];
        let operand = |index: usize| match instruction.inputs.get(index) {
            Some(Operand::Register(register)) if self.tables.facts.words(*register) > 0 => registers.get(*register),
            Some(Operand::Integer(value)) => [*value as u64; 32],
            _ => [0; 32],
        };
        let uniform = |index| operand(index)[step.executed.trailing_zeros() as usize] as u32;
        let first_line = self.trace.warps[step.warp].lines.len() as u32;
        let mut touch = Touch { first_line, requests: 1, ..Touch::default() };
        match action {
            Action::Barrier { .. } if instruction.has("cluster") => touch.key = CLUSTER_BARRIER as u32,
            Action::Barrier { .. } => (touch.key, touch.amount) = (uniform(0), uniform(1).div_ceil(32)),
            Action::Sleep => touch.amount = uniform(0),
            Action::Lookup => {
                let values = step.accesses.first().map_or_else(|| operand(0), |access| access.addresses);
                touch.key = touch::distinct(&values, step.executed);
            }
            Action::Signal | Action::Await => self.order_by_mbarrier(step.accesses, action, &mut touch),
            _ => {
                let (data, barrier) = step
                    .accesses
                    .split_at(step.accesses.len().saturating_sub(usize::from(completes_mbarrier(instruction))));
                self.order_by_mbarrier(barrier, Action::Signal, &mut touch);
                data.iter().for_each(|access| self.access(step, access, action, &mut touch));
                if !barrier.is_empty() && instruction.has("multicast::cluster") {
                    let mask = instruction.inputs.len() - 1 - usize::from(instruction.has("L2::cache_hint"));
                    touch.senders = (uniform(mask) as u16).count_ones().saturating_sub(1) as u16;
                }
                if instruction.opcode == Opcode::Tex {
                    let lines = &mut self.trace.warps[step.warp].lines;
                    touch::merge_lines(lines, first_line as usize);
                    touch.lines = (lines.len() - first_line as usize) as u16;
                    touch.l1_wavefronts =
                        touch::tag_passes(&lines[first_line as usize..], self.tables.tag_banks) as u16;
                }
                // Lanes that look back read neighbouring words, which those that probe a table do not.
                if self.tables.marks[step.pc].looks_back && (1..=LOOKED_AT_LINES).contains(&touch.lines) {
                    touch.key = step.executed.count_ones();
                }
                if self.tables.code.sites[step.pc].is_split {
                    touch.requests = data.len().max(1) as u16;
                }
            }
        }
        self.trace.length += u64::from(touch.lines);
        self.limits.lines = self.limits.lines.saturating_sub(touch.lines.into());
        touch
    }

    /// A wait comes after every arrival that the interpreter ran before it.
    fn order_by_mbarrier(&mut self, accesses: &[Access], action: Action, touch: &mut Touch) {
        let Some(access) = accesses.first() else { return };
        touch.key = (access.addresses[0] % SHARED_STRIDE) as u32;
        let signals = self.signals.entry(touch.key).or_default();
        *signals += u32::from(action == Action::Signal);
        (touch.amount, touch.shared_wavefronts) = (*signals, 1);
    }

    fn access(&mut self, step: &Step, access: &Access, action: Action, touch: &mut Touch) {
        let site = &self.tables.code.sites[step.pc];
        let instruction = &self.tables.facts.program.instructions[step.pc];
        let lines = &mut self.trace.warps[step.warp].lines;
        let start = lines.len();
        let add = |total: &mut u16, more: u32| *total = total.saturating_add(more as u16);
        if access.remote != 0 {
            add(
                &mut touch.remote_sectors,
                touch::distinct(&access.addresses.map(|address| address / SECTOR_BYTES), access.remote),
            );
        }
        match access.space {
            Space::Shared if action == Action::Atomic && !site.aggregated => {
                let passes = shared_atomic_passes(access, instruction, self.tables.merges_increments);
                touch.amount = if is_swap_loop(instruction) { passes } else { 0 };
                add(&mut touch.shared_wavefronts, passes);
            }
            // Each eight lanes give the rows of one matrix, which takes its own pass whatever the addresses are.
            Space::Shared if instruction.opcode == Opcode::Ldmatrix => {
                let rows = (0..4)
                    .map(|matrix| touch::conflicts(&access.addresses, access.lanes & 0xff << (8 * matrix), 4, true));
                add(&mut touch.shared_wavefronts, rows.sum());
            }
            Space::Shared => {
                add(&mut touch.shared_wavefronts, touch::wavefronts(access, site.widened.unwrap_or(access.bytes)))
            }
            Space::Global => {
                touch::coalesce(access, lines);
                match action {
                    Action::Atomic if site.aggregated => lines[start..].iter_mut().for_each(|line| line.passes = 1),
                    Action::Atomic => touch::count_collisions(access, &mut lines[start..]),
                    _ => {}
                }
                let tags = touch::tag_passes(&lines[start..], self.tables.tag_banks);
                // Atomics are done in L2, and a copy's data crosses the banks once, into shared memory.
                let is_plain = matches!(action, Action::Load | Action::Store);
                add(
                    &mut touch.l1_wavefronts,
                    if is_plain { tags.max(touch::wavefronts(access, access.bytes)) } else { tags },
                );
            }
            Space::Local => {
                for word in 0..access.bytes.div_ceil(4) {
                    let start = lines.len();
                    touch::coalesce(&touch::interleave(access, step.warp, word), lines);
                    add(&mut touch.l1_wavefronts, touch::tag_passes(&lines[start..], self.tables.tag_banks));
                }
            }
            _ => {}
        }
        add(&mut touch.lines, (lines.len() - start) as u32);
    }
}

impl Observer for Recorder<'_> {
    #[inline]
    fn step(&mut self, step: &Step, registers: &mut Registers) -> Verdict {
        let site = &self.tables.code.sites[step.pc];
        let mark = self.tables.marks[step.pc];
        let mut verdict = Verdict::Continue;
        if mark.starts_region || self.warps[step.warp].region != Some(site.region) {
            if self.trace.length > self.limits.length || self.limits.lines == 0 {
                return Verdict::StopBlock;
            }
            // The loop's first instruction has already run, on the old counters.
            let Facts { reads, writes, .. } = self.tables.facts;
            if self.visit(step, site.region, registers)
                && writes[step.pc].iter().all(|written| !reads[step.pc].contains(written))
            {
                verdict = Verdict::Recompute;
            }
        }
        if !mark.is_notable {
            return verdict;
        }
        if mark.is_guess && step.executed != 0 {
            self.guessed.insert(step.pc);
            if !self.tables.subject.options.accept_guesses {
                return Verdict::StopBlock;
            }
        }
        if let Some((poll, access)) = mark.poll.zip(step.accesses.first()) {
            let (flag, looks) = &mut self.warps[step.warp].looks;
            *looks = if std::mem::replace(flag, access.addresses[0]) == *flag { looks.saturating_add(1) } else { 1 };
            (self.poll, self.is_waiting) = (Some(poll), *looks > MOST_LOOKS);
            if self.is_waiting && self.limits.stops_at_waits {
                return Verdict::StopBlock;
            }
        }
        if let Some(usage) = mark.counter {
            self.peers.adjust(usage, self.tables.facts, step, registers);
        }
        if let Some(ticks) = mark.ticks {
            let reads = &mut self.warps[step.warp].loops.clock_reads;
            *reads = reads.saturating_add(1);
            self.tables.facts.writes[step.pc]
                .iter()
                .for_each(|time| registers.set(*time, &[reads.wrapping_mul(ticks.into()); 32]));
            return Verdict::Continue;
        }
        if mark.is_test {
            self.forwarder.see_test(&mut self.warps[step.warp].loops, step.pc, registers);
        }
        if let Some((action, slot)) = site.traced.filter(|_| step.executed != 0 && self.warps[step.warp].recorded) {
            let touch = self.touch(step, action, registers);
            let touches = &mut self.trace.warps[step.warp].touches;
            let first = touches.len() - self.tables.code.regions[site.region as usize].slots as usize;
            touches[first + slot as usize] = touch;
        }
        verdict
    }

    fn has_seen_enough(&self) -> bool {
        self.trace.length > LONGEST_BLOCK
    }
}

fn completes_mbarrier(instruction: &Instruction) -> bool {
    instruction.opcode == Opcode::Cp && instruction.mnemonic.contains("mbarrier::complete_tx")
}

/// Shared memory has atomics for 32-bit integers, and exchanges. The rest are loops around a compare-and-swap.
fn is_swap_loop(instruction: &Instruction) -> bool {
    let ty = instruction.ty();
    (ty.is_float() || ty.bits() > 32) && !instruction.has("cas") && !instruction.has("exch")
}

/// The passes of a shared atomic. Lanes are serialised even on one word, unless they all add 1 and the card merges
/// that.
fn shared_atomic_passes(access: &Access, instruction: &Instruction, merges_increments: bool) -> u32 {
    let counts = instruction.ty().bits() == Type::U32.bits()
        && instruction.has("add")
        && instruction.inputs.get(1) == Some(&Operand::Integer(1));
    touch::conflicts(
        &access.addresses,
        access.lanes,
        access.bytes.clamp(4, 16).trailing_zeros(),
        counts && merges_increments,
    )
}
