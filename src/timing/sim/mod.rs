//! Simulates one multiprocessor, instruction by instruction, as blocks come and go.
//!
//! Each instruction has a weight: the number of executions that it represents, counting skipped trips and skipped
//! waves. The time since the previous instruction is multiplied by that weight.

mod block;
mod cache;
mod execute;
mod fair_share;
mod l2_and_dram;
mod look_back;
mod memory;
mod scheduler;
mod warp;

use rustc_hash::FxHashMap;

use block::{BarrierState, ResidentBlock};
use fair_share::FairShare;
use memory::MemoryPath;
use scheduler::{Candidate, Scheduler};
use warp::{Readiness, ResidentWarp};

use super::Resource;
use super::lower::{Action, MachineCode, Pipe, Queue, SCHEDULERS};
use super::reuse::Behaviour;
use super::trace::{BlockTrace, CLOCK_STEP, TraceTables};
use crate::model::Figures;
use crate::ptx::{Opcode, Reg, Space};

/// Blocks are left to drift apart only if no trip stands for more than this many.
const MOST_STAGGERED_WEIGHT: f32 = 16.0;

pub struct Scenario<'a> {
    pub figures: &'a Figures,
    pub code: &'a MachineCode,
    /// In hertz.
    pub clock: f64,
    /// The blocks that a multiprocessor holds at once.
    pub resident: usize,
    pub l1_bytes: u64,
    /// How many multiprocessors, each doing this same work, share L2, DRAM and the launching of blocks.
    pub sharers: f64,
    pub behaviours: &'a FxHashMap<u64, Behaviour>,
    /// By PTX instruction.
    pub traits: &'a [Traits],
}

#[derive(Clone, Copy)]
pub struct Traits {
    bypasses_l1: bool,
    is_copy: bool,
    copies_out: bool,
    is_bulk: bool,
    is_texture: bool,
    returns: bool,
    waits_for_grid: bool,
    looks_back: bool,
    waits_on_clock: bool,
    /// Whether it lies in a loop that is too long for the instruction cache.
    is_uncached: bool,
}

impl Traits {
    pub fn of(tables: &TraceTables, pc: usize, is_uncached: bool) -> Self {
        let instruction = &tables.facts.program.instructions[pc];
        let is_copy = instruction.opcode == Opcode::Cp;
        let is_scoped = ["relaxed", "acquire"].iter().any(|order| instruction.has(order)) && !instruction.has("cta");
        let bypasses_l1 =
            is_scoped || ["cg", "cv", "volatile", "bulk", "L1::no_allocate"].iter().any(|word| instruction.has(word));
        let is_used = |register: &Reg| !tables.facts.uses[register.index()].is_empty();
        Self {
            bypasses_l1: bypasses_l1 && instruction.space != Space::Local,
            is_copy,
            is_bulk: instruction.has("bulk"),
            is_texture: instruction.opcode == Opcode::Tex,
            returns: instruction.opcode == Opcode::Atom && tables.facts.writes[pc].iter().any(is_used),
            waits_for_grid: tables.waits_for_grid(pc),
            looks_back: tables.marks[pc].looks_back,
            waits_on_clock: tables.marks[pc].ticks.is_some(),
            is_uncached,
            copies_out: is_copy && instruction.space == Space::Global,
        }
    }
}

/// Weighted totals.
#[derive(Debug, Clone, Default)]
pub struct SimulatedTotals {
    /// The weight of the current instruction.
    weight: f64,
    pub cycles: f64,
    /// The instructions issued.
    pub work: f64,
    /// The cycles and the work up to the start of the last block, while the multiprocessor was still full.
    pub full_cycles: f64,
    pub full_work: f64,
    /// The busy cycles of each [`Resource`].
    pub busy: [f64; Resource::COUNT],
    /// Those of the way back from L2, and of the way into it.
    pub inbound_cycles: f64,
    pub intake_cycles: f64,
    pub shared_wavefronts: f64,
    pub global_load_sectors: f64,
    pub global_store_sectors: f64,
    /// The sectors that loads requested from each cache.
    pub l1_sectors: f64,
    pub l2_sectors: f64,
    pub l2_misses: f64,
    pub dram_bytes: f64,
    /// For each PTX instruction: the machine instructions beyond its recipe, and the warps' cycles attributed to it.
    pub extra_instructions: Vec<f64>,
    pub blamed: Vec<f64>,
    /// The part of `blamed` that waits for data from beyond L1.
    pub waiting_for_memory: f64,
}

impl SimulatedTotals {
    /// Adds so many times the counts of another simulation, but not its times.
    pub fn count(&mut self, other: &Self, times: f64) {
        self.shared_wavefronts += times * other.shared_wavefronts;
        self.global_load_sectors += times * other.global_load_sectors;
        self.global_store_sectors += times * other.global_store_sectors;
        self.dram_bytes += times * other.dram_bytes;
    }

    fn busy(&mut self, resource: Resource, cycles: f64) {
        self.busy[resource as usize] += self.weight * cycles;
    }
}

struct Multiprocessor<'a> {
    setting: &'a Scenario<'a>,
    /// The blocks that have not started, each with its weight.
    queue: std::slice::Iter<'a, (&'a BlockTrace, f64)>,
    blocks: Vec<ResidentBlock>,
    warps_per_block: usize,
    warps: Vec<ResidentWarp<'a>>,
    schedulers: [Scheduler; SCHEDULERS],
    memory: MemoryPath<'a>,
    lookup_free_at: f64,
    /// When the latest fence ends.
    fence_ends_at: f64,
    next_launch_at: f64,
    /// The unit that starts the blocks of all multiprocessors.
    launcher: FairShare,
    /// The blocks whose barriers may have opened.
    opening: Vec<usize>,
    /// One warp of each block arrives here.
    grid_barrier: BarrierState,
    tally: SimulatedTotals,
}

/// Runs these blocks in order. Each comes with the number of blocks that it represents.
pub fn simulate(setting: &Scenario, blocks: &[(&BlockTrace, f64)]) -> SimulatedTotals {
    let per_instruction = vec![0.0; setting.traits.len()];
    let warps_per_block = blocks.first().map_or(1, |(block, _)| block.warps.len());
    // Older blocks run ahead, so one starts while another is amid its loop. If few trips stand for many, that start would
    // hold up far more of them than it really does.
    let mut visits = blocks.iter().flat_map(|(block, _)| &block.warps).flat_map(|warp| &warp.visits);
    let keeps_in_step = blocks.len() > setting.resident && visits.any(|visit| visit.weight > MOST_STAGGERED_WEIGHT);
    let mut multiprocessor = Multiprocessor {
        setting,
        queue: blocks.iter(),
        blocks: (0..setting.resident).map(|_| ResidentBlock::default()).collect(),
        warps_per_block,
        warps: (0..setting.resident * warps_per_block).map(|_| ResidentWarp::idle(setting.code)).collect(),
        schedulers: std::array::from_fn(|_| Scheduler::new(keeps_in_step)),
        memory: MemoryPath::new(setting),
        lookup_free_at: 0.0,
        fence_ends_at: 0.0,
        next_launch_at: 0.0,
        launcher: FairShare::new(setting.figures.block_turnaround.0),
        opening: Vec::new(),
        grid_barrier: BarrierState::default(),
        tally: SimulatedTotals {
            extra_instructions: per_instruction.clone(),
            blamed: per_instruction,
            ..SimulatedTotals::default()
        },
    };
    // The blocks of the first wave start together, so those that share data all wait for it.
    multiprocessor.memory.l2_and_dram.in_step = 1.0 / blocks.first().map_or(1.0, |(_, weight)| weight.max(1.0));
    (0..setting.resident).for_each(|slot| multiprocessor.launch(slot, 0.0));
    multiprocessor.run()
}

impl<'a> Multiprocessor<'a> {
    fn run(mut self) -> SimulatedTotals {
        let (mut now, mut released) = (0.0, Vec::new());
        loop {
            let first = (1..SCHEDULERS).fold(0, |first, other| {
                if self.schedulers[other].next_at < self.schedulers[first].next_at { other } else { first }
            });
            let (next_at, is_stuck) = (self.schedulers[first].next_at, self.schedulers[first].next_at.is_infinite());
            if is_stuck {
                self.opening.extend(0..self.blocks.len());
            } else {
                self.step(self.schedulers[first].next_warp(), next_at, (next_at - now).max(0.0));
                now = next_at.max(now);
            }
            while let Some(slot) = self.opening.pop() {
                self.blocks[slot].release(is_stuck, &mut released);
                self.grid_barrier.release(self.blocks.len() as u32, is_stuck, &mut released);
                if is_stuck && released.is_empty() && self.opening.is_empty() {
                    self.tally.cycles += (self.memory.idle_at() - now).max(0.0);
                    return self.tally;
                }
            }
            released.drain(..).for_each(|(warp, at)| self.resume(warp, at.max(now)));
        }
    }

    /// Issues a warp's next instruction, `elapsed` after the multiprocessor's last.
    #[inline]
    fn step(&mut self, index: usize, now: f64, elapsed: f64) {
        let (warp, tally) = (&mut self.warps[index], &mut self.tally);
        let op = warp.op();
        tally.weight = warp.weight;
        tally.cycles += elapsed * warp.weight;
        tally.work += warp.weight;
        if self.queue.len() > 0 {
            (tally.full_cycles, tally.full_work) = (tally.cycles, tally.work);
        }
        let waited = (warp.cause.at - warp.issued_at).max(0.0) * warp.weight;
        tally.blamed[warp.cause.pc as usize] += waited;
        tally.waiting_for_memory += if warp.cause.is_far { waited } else { 0.0 };
        tally.blamed[op.pc as usize] += (now - warp.cause.at.max(warp.issued_at)) * warp.weight;
        warp.issued_at = now;
        tally.busy(Resource::Issue, f64::from(op.issue) / SCHEDULERS as f64);
        let share = f64::from(op.busy) / SCHEDULERS as f64;
        match op.pipe {
            Pipe::Fma => tally.busy(Resource::Fp32, share),
            Pipe::Multiply | Pipe::Tensor => {
                tally.busy(Resource::Tensor, if op.pipe == Pipe::Tensor { share } else { 0.0 });
                tally.busy(Resource::Fp32, f64::from(op.blocks_fma) / SCHEDULERS as f64);
                tally.busy(Resource::Integer, f64::from(op.blocks_integer) / SCHEDULERS as f64);
            }
            Pipe::Integer => tally.busy(Resource::Integer, share),
            Pipe::Fp64 => tally.busy(Resource::Fp64, share),
            Pipe::Special => tally.busy(Resource::SpecialFunction, share),
            Pipe::Memory | Pipe::None => {}
        }
        let mut goes_on_at = self.execute(index, op, now);
        if let Some(control) = op.control {
            goes_on_at = goes_on_at.max(now + f64::from(control.stall));
            self.warps[index].count_on_scoreboards(op, control, now + self.setting.figures.integer_latency.0);
        }
        let Traits { waits_on_clock, is_uncached, .. } = self.setting.traits[op.pc as usize];
        if waits_on_clock {
            let next_look_at = &mut self.warps[index].next_look_at;
            goes_on_at = goes_on_at.max(*next_look_at);
            *next_look_at = goes_on_at + f64::from(CLOCK_STEP);
        }
        if is_uncached {
            let architecture = self.setting.figures.architecture();
            goes_on_at = goes_on_at.max(now + architecture.uncached_stall_cycles);
            let sharing = (self.warps.len() as f64 / (4 * SCHEDULERS) as f64).max(1.0);
            let fetching = architecture.uncached_issue_cycles / sharing;
            self.schedulers[index % SCHEDULERS].stay_busy((fetching - f64::from(op.issue)).max(0.0));
        }
        if goes_on_at.is_finite() {
            self.resume(index, goes_on_at);
        } else {
            self.schedulers[index % SCHEDULERS].offer(Candidate {
                warp: index,
                ready_at: f64::INFINITY,
                pipe: Pipe::None,
                started_at: now,
            });
        }
    }

    /// Lets a warp go on from the instruction that it issued last.
    #[inline]
    fn resume(&mut self, index: usize, at: f64) {
        let warp = &mut self.warps[index];
        let last = warp.op();
        let Some(has_jumped) = warp.advance(self.setting.code) else { return self.exit(index, at) };
        let at = if has_jumped { at.max(warp.issued_at + self.setting.figures.branch_latency.0) } else { at };
        let is_far = matches!(
            last.action,
            Action::Wait(Queue::Copies, _) | Action::Drain { .. } | Action::Await | Action::Fence
        );
        let ready_at = warp.wait(Readiness { at, pc: last.pc, is_far });
        self.offer(index, ready_at);
    }

    /// Tells the warp's scheduler when its next instruction can issue.
    fn offer(&mut self, index: usize, ready_at: f64) {
        let (pipe, started_at) = (self.warps[index].op().pipe, self.warps[index].started_at);
        self.schedulers[index % SCHEDULERS].offer(Candidate { warp: index, ready_at, pipe, started_at });
    }

    fn exit(&mut self, index: usize, now: f64) {
        self.schedulers[index % SCHEDULERS].remove(index);
        let slot = index / self.warps_per_block;
        let block = &mut self.blocks[slot];
        (block.live, block.exited_at) = (block.live - 1, block.exited_at.max(now));
        self.opening.push(slot);
        if block.live == 0 {
            let free_at = block.exited_at + self.setting.figures.block_turnaround.0;
            self.memory.l2_and_dram.in_step *= 1.0 - 1.0 / self.setting.resident as f64;
            self.launch(slot, free_at);
        }
    }

    fn launch(&mut self, slot: usize, free_at: f64) {
        let Some(&(trace, weight)) = self.queue.next() else { return };
        let figures = self.setting.figures;
        let (own, shared) =
            (figures.block_interval_per_multiprocessor.0, figures.block_interval.0 * self.setting.sharers);
        let start = self.next_launch_at.max(self.launcher.start(free_at, shared));
        self.next_launch_at = start + own;
        self.tally.busy[Resource::BlockLaunch as usize] += weight * own.max(shared);
        let mut live = 0;
        for (place, trace) in trace.warps.iter().enumerate() {
            let (index, at) = (slot * self.warps_per_block + place, start + place as f64 * figures.warp_interval.0);
            let warp = &mut self.warps[index];
            if warp.start(trace, self.setting.code, weight, at) {
                let ready_at = warp.wait(Readiness { at, pc: warp.op().pc, is_far: false });
                self.offer(index, ready_at);
                live += 1;
            }
        }
        self.blocks[slot] = ResidentBlock::new(trace.index, live);
    }
}
