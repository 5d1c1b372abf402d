//! A warp whose lanes have gone different ways.
//!
//! The path that is earliest in the control-flow graph runs first, and paths join when they meet. Lanes therefore
//! come together at the first instruction that they all reach, and leave a loop together, as they do on the hardware.

use super::lanes::Mask;
use super::op::{Action, Op, Target, compute};
use super::registers::Registers;

pub struct Warp {
    pub registers: Registers,
    /// The lanes that have not exited.
    pub live: Mask,
    /// All paths but the one that is running.
    pub paths: Vec<Path>,
    /// For each lane, what its calls must restore.
    pub saved: Vec<Vec<u64>>,
    /// The lanes that last went round a loop that polls, and how many trips in a row just those lanes have made.
    pub spin: (Mask, u32),
}

/// Lanes that are at the same instruction with the same call stack.
#[derive(Clone)]
pub struct Path {
    pub pc: usize,
    pub rank: u32,
    pub lanes: Mask,
    pub calls: Vec<CallFrame>,
    pub state: PathState,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct CallFrame {
    /// The call instruction, and its rank.
    pub pc: usize,
    pub rank: u32,
    pub function: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PathState {
    Ready,
    /// Waits for other lanes of the warp to reach a shuffle, a vote or the like.
    Gathering,
    /// Has gathered all the lanes that will come.
    Gathered,
    /// Has spun for long, perhaps on a lock that another path holds, and runs only when no other can.
    Yielding,
    /// Waits for a phase of an `mbarrier`, and looks again at the warp's next turn.
    Awaiting,
    /// Has passed the instruction, and waits for this barrier to open.
    AtBarrier(usize),
}

impl Path {
    pub fn go_to(&mut self, target: Target) {
        (self.pc, self.rank) = (target.pc, target.rank);
    }

    pub fn step_past(&mut self, ops: &[Op]) {
        self.rank = ops[self.pc].next_rank;
        self.pc += 1;
    }

    /// Takes `lanes` away, as a path of their own.
    pub fn split_off(&mut self, lanes: Mask) -> Self {
        self.lanes &= !lanes;
        Self { lanes, ..self.clone() }
    }

    fn precedes(&self, other: &Self) -> bool {
        self.ranks().lt(other.ranks())
    }

    fn ranks(&self) -> impl Iterator<Item = u32> {
        self.calls.iter().map(|frame| frame.rank).chain([self.rank])
    }
}

impl Warp {
    pub fn start(&mut self, lanes: Mask) {
        (self.live, self.spin, self.registers.clock) = (lanes, (0, 0), 0);
        self.saved.iter_mut().for_each(Vec::clear);
        self.paths.clear();
        self.paths.push(Path { pc: 0, rank: 0, lanes, calls: Vec::new(), state: PathState::Ready });
    }

    /// Suspends a path, merging it with any other that is at the same point.
    pub fn park(&mut self, path: Path) {
        let joins = |other: &&mut Path| {
            let compatible =
                other.state == path.state || (other.state, path.state) == (PathState::Gathering, PathState::Ready);
            other.pc == path.pc && compatible && other.calls == path.calls
        };
        match self.paths.iter_mut().find(joins) {
            _ if path.lanes == 0 => {}
            Some(other) => *other = Path { lanes: other.lanes | path.lanes, rank: other.rank.max(path.rank), ..path },
            None => self.paths.push(path),
        }
    }

    /// The path to run next, if any can.
    pub fn resume(&mut self, ops: &[Op]) -> Option<Path> {
        if self.earliest().is_none() && !self.wake(PathState::Yielding) {
            self.release_gatherings(ops);
        }
        self.earliest().map(|index| self.paths.swap_remove(index))
    }

    fn earliest(&self) -> Option<usize> {
        let runnable = (0..self.paths.len())
            .filter(|&index| matches!(self.paths[index].state, PathState::Ready | PathState::Gathered));
        runnable.reduce(|best, next| if self.paths[next].precedes(&self.paths[best]) { next } else { best })
    }

    /// Makes the paths in this state ready, and says whether there were any.
    pub fn wake(&mut self, state: PathState) -> bool {
        let Some(index) = self.paths.iter().position(|path| path.state == state) else { return false };
        let path = self.paths.swap_remove(index);
        self.park(Path { state: PathState::Ready, ..path });
        self.wake(state);
        true
    }

    /// No more lanes can arrive, so the waiting ones exchange values, even if they are at different instructions.
    fn release_gatherings(&mut self, ops: &[Op]) {
        if self.paths.iter().any(|path| path.state == PathState::Awaiting) {
            return;
        }
        let mut exchanges = Vec::new();
        for path in self.paths.iter_mut().filter(|path| path.state == PathState::Gathering) {
            let op = &ops[path.pc];
            path.state = PathState::Gathered;
            exchanges.extend(
                matches!(op.action, Action::Exchange).then(|| (op, op.executed_by(path.lanes, &self.registers))),
            );
        }
        self.registers.present = exchanges.iter().fold(0, |all, (_, lanes)| all | lanes);
        exchanges.iter().for_each(|(op, lanes)| compute(&op.before, &mut self.registers, *lanes));
        exchanges.iter().for_each(|(op, lanes)| compute(&op.after, &mut self.registers, *lanes));
    }
}
