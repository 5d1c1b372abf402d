//! A kernel bound to a launch and a memory, which runs any of its blocks.

use super::barrier::{BARRIERS, Barrier};
use super::fault::ThreadFault;
use super::lanes::{LANES, Mask};
use super::observe::{Observer, Verdict};
use super::op::Action;
use super::presets::{Preset, PresetInputs};
use super::registers::{FRAME, Registers};
use super::spaces::Spaces;
use super::taint::TaintTracker;
use super::turn::Turn;
use super::warp::{PathState, Warp};
use super::{Executable, Memory, bind, endless};
use crate::error::{Error, Result};
use crate::launch::{Arg, Dim3, Launch};
use crate::ptx::Special;

/// A block is checked for an endless loop after this many warp instructions, and again whenever the count quadruples.
const FIRST_CHECK: u64 = 1 << 23;
/// A check looks for a repetition whose period is at most the rounds so far divided by this, within the bounds below.
const ROUNDS_PER_PERIOD: usize = 256;
const PERIODS: (usize, usize) = (32, 1 << 14);

const WORKSPACE_BYTES: u64 = 64;

pub struct Machine<'a> {
    executable: &'a Executable,
    launch: &'a Launch,
    addresses: &'a [u64],
    /// Where each of the program's variables lies in its space.
    variables: Vec<u64>,
    workspace: u64,
    spaces: Spaces<'a>,
    warps: Vec<Warp>,
    skipped: Vec<bool>,
}

impl<'a> Machine<'a> {
    /// The launch's buffers lie at `addresses` in `memory`.
    pub fn new(
        executable: &'a Executable,
        launch: &'a Launch,
        addresses: &'a [u64],
        memory: &'a mut Memory,
    ) -> Result<Self> {
        let Executable { program, code, .. } = executable;
        bind::check(program, launch)?;
        let warps = (launch.block.count() as usize).div_ceil(LANES);
        let mut spaces = Spaces {
            global: memory,
            shared: vec![0; program.shared_bytes as usize + launch.shared_bytes as usize],
            constant: Vec::new(),
            params: bind::parameters(program, launch, addresses),
            local: vec![Vec::new(); warps * LANES],
            warp: 0,
            accesses: Vec::new(),
            dry: false,
            forgiving: false,
            own_rank: None,
        };
        let variables = bind::variables(executable, &mut spaces)?;
        let workspace =
            if program.is_cooperative { spaces.global.alloc("the grid's barrier", WORKSPACE_BYTES)? } else { 0 };
        let setting = PresetInputs { program, launch, params: &spaces.params, variables: &variables, workspace };
        let prepare = |warp| {
            let mut registers = Registers::new(&code.layout, code.slots.clone());
            for (preset, slot) in &code.presets {
                registers.set_bits(*slot, &preset.values(&setting, 0, warp), Mask::MAX);
            }
            Warp { registers, live: 0, paths: Vec::new(), saved: vec![Vec::new(); LANES], spin: (0, 0) }
        };
        let (warps, skipped) = ((0..warps).map(prepare).collect(), vec![false; code.ops.len()]);
        Ok(Self { executable, launch, addresses, variables, workspace, spaces, warps, skipped })
    }

    /// Gives a global or constant variable a value's bytes, or a buffer's contents.
    pub fn fill_symbol(&mut self, symbol: &str, value: &Arg) -> Result<()> {
        let variables = self.executable.program.variables.iter().zip(&self.variables);
        let mut named = variables.filter(|(variable, _)| variable.name == symbol);
        named
            .try_for_each(|(variable, address)| bind::fill(variable, *address, value, self.addresses, &mut self.spaces))
    }

    /// The marked instructions are still observed, with their addresses, but compute nothing and move no data.
    /// Control flow and barriers are never skipped. Skipping an unknown instruction lets a kernel pass it.
    pub fn skip(&mut self, instructions: &[bool]) {
        self.skipped.iter_mut().zip(instructions).for_each(|(skipped, marked)| *skipped = *marked);
    }

    /// From now on, whether a stray load gives zero and a stray store is lost, where each would be an error.
    pub fn forgive_faults(&mut self, forgive: bool) {
        self.spaces.forgiving = forgive;
    }

    /// The address of a cooperative launch's barrier, or 0.
    pub fn workspace(&self) -> u64 {
        self.workspace
    }

    pub fn memory(&self) -> &Memory {
        self.spaces.global
    }

    /// Runs the block with this linear index, in which x varies fastest, until it ends or the observer stops it.
    pub fn run_block(&mut self, block: u64, observer: &mut impl Observer) -> Result<()> {
        let executable = self.executable;
        let Some(mut taint) = TaintTracker::new(&executable.program, self.spaces.global, self.warps.len()) else {
            return self.run_observed(block, observer);
        };
        let outcome = self.run_observed(block, &mut (&mut taint, observer));
        taint.report_to(self.spaces.global);
        outcome
    }

    /// Like `run_block`, but does not track unspecified buffers. A block that provably never ends is an error.
    pub(super) fn run_observed(&mut self, block: u64, observer: &mut impl Observer) -> Result<()> {
        self.start(block);
        let (program, mut barriers) = (&self.executable.program, Default::default());
        let (mut rounds, mut next_check, mut goes_on) = (0, FIRST_CHECK, true);
        while goes_on && self.round(block, &mut barriers, observer)? {
            rounds += 1;
            if observer.has_seen_enough() {
                return Err(
                    self.still_running(block, "it is endless, waits for another block, or is too long to trace")
                );
            }
            if self.executed() < next_check {
                continue;
            }
            next_check *= 4;
            let mut paths = self.warps.iter().flat_map(|warp| &warp.paths);
            let has_no_exit = paths.any(|path| endless::has_no_exit(program, path.pc));
            let logged_round = |log: &mut endless::RepetitionLog| {
                goes_on = self.round(block, &mut barriers, &mut (log, &mut *observer))?;
                Ok(goes_on)
            };
            let period = (rounds / ROUNDS_PER_PERIOD).clamp(PERIODS.0, PERIODS.1);
            if has_no_exit || endless::repeats(program, period, logged_round)? {
                return Err(self.still_running(block, "it is endless, or waits for another block"));
            }
        }
        Ok(())
    }

    /// Gives each warp a turn. Returns whether the block goes on.
    fn round(&mut self, block: u64, barriers: &mut [Barrier; BARRIERS], observer: &mut impl Observer) -> Result<bool> {
        let (executable, mut progressed) = (self.executable, false);
        for index in 0..self.warps.len() {
            let (warp, spaces) = (&mut self.warps[index], &mut self.spaces);
            let before = warp.registers.clock;
            spaces.warp = index;
            match (Turn { executable, warp, spaces, barriers, skipped: &self.skipped }).take(observer) {
                Ok(Verdict::Continue | Verdict::Recompute) => {}
                Ok(Verdict::StopBlock) => return Ok(false),
                Err((pc, fault)) => return Err(self.explain(block, pc, fault)),
            }
            progressed |= warp.registers.clock != before;
            let last = index + 1 == self.warps.len();
            for (number, barrier) in barriers.iter_mut().enumerate().filter(|(_, b)| last || b.is_counted()) {
                progressed |= barrier.try_to_open(number, &mut self.warps, &executable.code.ops);
            }
        }
        let is_live = self.warps.iter().any(|warp| warp.live != 0);
        if is_live && !progressed { Err(self.deadlock(block)) } else { Ok(is_live) }
    }

    /// The warp instructions of the block so far.
    fn executed(&self) -> u64 {
        self.warps.iter().map(|warp| warp.registers.clock).sum()
    }

    fn start(&mut self, block: u64) {
        let Executable { program, code, .. } = self.executable;
        let setting = PresetInputs {
            program,
            launch: self.launch,
            params: &self.spaces.params,
            variables: &self.variables,
            workspace: self.workspace,
        };
        let threads = self.launch.block.count() as usize;
        for (index, warp) in self.warps.iter_mut().enumerate() {
            warp.start(Mask::MAX >> (LANES - (threads - index * LANES).min(LANES)));
            warp.registers.write(FRAME, &[0u64; LANES], Mask::MAX);
            for (preset, slot) in code.presets.iter().filter(|(preset, _)| preset.varies_by_block()) {
                warp.registers.set_bits(*slot, &preset.values(&setting, block, index), Mask::MAX);
            }
        }
        let rank = || {
            if program.is_lifted {
                Preset::Special(Special::ClusterCtarank, 0).values(&setting, block, 0)[0]
            } else {
                0
            }
        };
        self.spaces.own_rank = (program.cluster_size() > 1).then(rank);
        self.spaces.shared.fill(0);
        self.spaces.local.iter_mut().for_each(|stack| stack.resize(program.functions[0].frame_bytes as usize, 0));
    }

    fn explain(&self, block: u64, pc: usize, fault: ThreadFault) -> Error {
        let Executable { program, code, .. } = self.executable;
        if let Action::Unknown(why) = &code.ops[pc].action {
            let mnemonic = &program.instructions[pc].mnemonic;
            let remedy = "an estimate with --accept-guesses passes over it";
            return Error::input(format!("{}: `{mnemonic}` has no semantics here: {why}; {remedy}", program.place(pc)));
        }
        let thread = position((self.spaces.warp * LANES + fault.lane) as u64, self.launch.block);
        let block = position(block, self.launch.grid);
        Error::input(format!("{}: thread {thread} of block {block} {}", program.place(pc), fault.message))
    }

    fn deadlock(&self, block: u64) -> Error {
        let mut waits = std::collections::BTreeMap::new();
        for path in self.warps.iter().flat_map(|warp| &warp.paths) {
            let wait = match path.state {
                PathState::AtBarrier(number) => (path.pc - 1, format!("barrier {number}")),
                PathState::Awaiting => (path.pc, "an mbarrier".to_owned()),
                _ => (path.pc, "the rest of their warp".to_owned()),
            };
            *waits.entry(wait).or_insert(0) += path.lanes.count_ones();
        }
        let describe = |((pc, what), threads)| {
            format!("{threads} threads wait for {what} at {}", self.executable.program.place(pc))
        };
        let waits: Vec<_> = waits.into_iter().map(describe).collect();
        Error::input(format!("block {} is deadlocked: {}", position(block, self.launch.grid), waits.join("; ")))
    }

    fn still_running(&self, block: u64, why: &str) -> Error {
        let paths = self.warps.iter().flat_map(|warp| &warp.paths);
        let looping =
            paths.max_by_key(|path| (path.rank % 2 == 1, path.state == PathState::Ready)).map_or(0, |path| path.pc);
        let executed = self.executed();
        Error::input(format!(
            "{}: block {} is still in this loop after {executed} warp instructions; {why}",
            self.executable.program.place(looping),
            position(block, self.launch.grid),
        ))
    }
}

/// A thread or block, with as many coordinates as its shape has.
fn position(index: u64, shape: Dim3) -> String {
    match (shape.coordinates(index), shape) {
        ([x, ..], Dim3 { y: 1, z: 1, .. }) => x.to_string(),
        ([x, y, _], Dim3 { z: 1, .. }) => format!("({x}, {y})"),
        ([x, y, z], _) => format!("({x}, {y}, {z})"),
    }
}
