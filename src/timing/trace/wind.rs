//! Winds a steady loop forward to its last trip, by extending the registers that advance by a constant each trip.

use crate::interp::{Lanes, Registers, members};
use crate::ptx::{Instruction, Opcode, Operand, Reg};
use crate::timing::facts::{Facts, address_of};

/// The trips that must be watched to see a constant step twice.
pub const WATCHED_TRIPS: usize = 3;
/// A loop that data may end is taken to run on to its counter's limit once no lane has left it for this many trips,
/// or for the share below of the trips that remain.
const QUIET_TRIPS: std::ops::RangeInclusive<u64> = 64..=20_000;
const QUIET_SHARE: u64 = 16;

/// What can be told of a loop before it runs.
pub struct LoopShape {
    /// The comparisons that decide when it ends.
    pub tests: Vec<usize>,
    tests_are_linear: Vec<bool>,
    /// Whether something else can end it too.
    has_other_exits: bool,
    /// The registers that carry a computed value from trip to trip, and that may advance by a constant.
    counters: Vec<Reg>,
    /// Whether it also carries values that cannot be wound forward.
    pub carries_more: bool,
    /// Whether the trips of an inner loop depend on its counters.
    pub may_be_triangular: bool,
}

impl LoopShape {
    pub fn of(facts: &Facts, index: usize, skipped: &[bool]) -> Self {
        use Opcode::*;
        let (flow, instructions) = (&facts.program.flow, &facts.program.instructions);
        let this = &flow.loops[index];
        let within = |register: Reg| {
            facts.definitions[register.index()].iter().copied().filter(move |&pc| facts.is_in_loop(pc, index))
        };
        let leaves = |block: &&usize| {
            let block = &flow.blocks[**block];
            matches!(instructions[block.instructions.end - 1].opcode, Ret | Exit)
                || block.successors.iter().any(|next| this.blocks.binary_search(next).is_err())
        };
        let mut pending: Vec<usize> =
            this.blocks.iter().filter(leaves).map(|&block| flow.blocks[block].instructions.end - 1).collect();
        let (mut seen, mut tests, mut has_other_exits) = (pending.clone(), Vec::new(), false);
        while let Some(pc) = pending.pop() {
            let instruction = &instructions[pc];
            match instruction.opcode {
                Setp if !instruction.ty().is_float() && is_same_all_trip(facts, index, pc) => tests.push(pc),
                Bra | Ret | Exit | And | Or | Xor | Not | Mov => {}
                _ => has_other_exits = true,
            }
            let predicates = facts.reads[pc].iter().filter(|read| facts.words(**read) == 0);
            for earlier in predicates.flat_map(|predicate| within(*predicate)) {
                if !seen.contains(&earlier) {
                    seen.push(earlier);
                    pending.push(earlier);
                }
            }
        }
        // Registers are wound just after the header's first instruction, so what that wrote is carried too.
        let first = flow.blocks[this.header].instructions.start;
        let carried =
            facts.live_in[this.header].ones().map(|register| Reg(register as u32)).chain(facts.writes[first].clone());
        let mut carried: Vec<Reg> = carried.filter(|&register| within(register).any(|pc| !skipped[pc])).collect();
        carried.sort_unstable();
        carried.dedup();
        let motion = facts.settle(Motion::Fixed, Motion::max, |facts, pc, known| Motion::of(facts, index, pc, known));
        let counters: Vec<Reg> =
            carried.iter().copied().filter(|each| motion[each.index()] <= Motion::Linear).collect();
        let compares_counters = |&test: &usize| {
            facts.reads[test].iter().all(|read| facts.words(*read) == 0 || motion[read.index()] <= Motion::Linear)
        };
        let tests_are_linear = tests.iter().map(compares_counters).collect();
        let mut body = this.blocks.iter().flat_map(|&block| flow.blocks[block].instructions.clone());
        let carries_in_memory =
            body.any(|pc| !skipped[pc] && matches!(instructions[pc].opcode, St | Atom | Red | Cp | Call));
        let follows_counters = |read: &Reg| matches!(motion[read.index()], Motion::Linear | Motion::Derived);
        let closes_inner_loop = |&&block: &&usize| {
            let inner = flow.blocks[block].inside.filter(|inner| *inner != index);
            inner.is_some_and(|inner| flow.blocks[block].successors.contains(&flow.loops[inner].header))
        };
        let mut inner_branches =
            this.blocks.iter().filter(closes_inner_loop).map(|&block| flow.blocks[block].instructions.end - 1);
        let may_be_triangular = inner_branches.any(|pc| facts.reads[pc].iter().any(follows_counters));
        Self {
            tests,
            tests_are_linear,
            may_be_triangular,
            has_other_exits,
            carries_more: carries_in_memory || counters.len() < carried.len(),
            counters,
        }
    }
}

/// Whether an instruction gives one result in a trip of this loop, however often an inner loop repeats it.
fn is_same_all_trip(facts: &Facts, index: usize, pc: usize) -> bool {
    let around = std::iter::successors(facts.loop_of(pc), |&inner| facts.program.flow.loops[inner].parent);
    let outermost_inner = around.take_while(|&inner| inner != index).last();
    outermost_inner.is_none_or(|inner| facts.reads[pc].iter().all(|read| !facts.changes_in_loop(*read, inner)))
}

/// How a register changes from trip to trip.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Motion {
    Fixed,
    /// By sums and products alone. Whether the step is constant shows when the loop runs.
    Linear,
    /// Some other function of the counters.
    Derived,
    Other,
}

impl Motion {
    fn of(facts: &Facts, index: usize, pc: usize, known: &[Self]) -> Self {
        use Opcode::*;
        if !facts.is_in_loop(pc, index) {
            return Self::Fixed;
        }
        let Instruction { opcode, types, guard, .. } = &facts.program.instructions[pc];
        let carried = &facts.live_in[facts.program.flow.loops[index].header];
        let is_carried = facts.writes[pc].iter().any(|written| carried.contains(written.index()));
        let inputs = facts.reads[pc].iter().map(|read| known[read.index()]).max().unwrap_or(Self::Fixed);
        let is_linear = matches!(opcode, Add | Sub | Mov | Mad | Mul | Shl | Cvt | Cvta)
            && !types.iter().any(|ty| ty.is_float())
            && guard.is_none();
        // A counter that is set back now and then, as that of a ring or a queue is, only looks linear for a while.
        let is_reset = is_carried && facts.reads[pc].iter().all(|read| !facts.changes_in_loop(*read, index));
        match inputs {
            _ if is_reset || matches!(opcode, Atom | Call) => Self::Other,
            Self::Fixed if !is_carried => Self::Fixed,
            _ if is_linear => inputs.max(Self::Linear),
            _ if is_carried || address_of(&facts.program.instructions[pc]).is_some() => Self::Other,
            _ => inputs.max(Self::Derived),
        }
    }
}

/// A warp's last trips around a loop, while no lane has left it.
#[derive(Default)]
pub struct Watch {
    /// By counter, at the start of each trip.
    counters: Vec<Vec<Lanes<u64>>>,
    /// By test, in each trip: how far its first operand was above its second.
    gaps: Vec<Vec<Lanes<i128>>>,
    trips: usize,
}

pub struct Room {
    pub trips: u64,
    /// Whether data could have ended the loop in the meantime.
    pub past_other_exits: bool,
}

/// Why a loop was not wound.
pub enum Refusal {
    /// Try again once it has been steady for this many trips.
    TooEarly(u64),
    NoEndInSight,
}

impl Watch {
    pub fn start_trip(&mut self, shape: &LoopShape, registers: &Registers) {
        self.trips += 1;
        self.counters.resize(shape.counters.len(), Vec::new());
        self.gaps.resize(shape.tests.len(), Vec::new());
        self.counters.iter_mut().zip(&shape.counters).for_each(|(seen, counter)| seen.push(registers.get(*counter)));
    }

    pub fn see_test(&mut self, test: usize, comparison: &Instruction, registers: &Registers) {
        let unused = 64 - comparison.ty().bits().min(64);
        // Equality does not care for signs, and a counter that climbs to zero is best seen as negative.
        let is_signed = comparison.ty().is_signed() || comparison.has("eq") || comparison.has("ne");
        let operand = |index: usize| {
            let bits = match comparison.inputs.get(index) {
                Some(Operand::Register(register)) => registers.get(*register),
                Some(Operand::Integer(value)) => [*value as u64; 32],
                _ => [0; 32],
            };
            bits.map(|bits| match is_signed {
                true => i128::from((bits << unused) as i64 >> unused),
                false => i128::from(bits << unused >> unused),
            })
        };
        let (first, second) = (operand(0), operand(1));
        if let Some(gaps) = self.gaps.get_mut(test).filter(|gaps| gaps.len() < self.trips) {
            gaps.push(std::array::from_fn(|lane| first[lane] - second[lane]));
        }
    }

    /// How far the loop can be wound, if `steady` of its `trips` so far have been with these `lanes`.
    pub fn room(&self, shape: &LoopShape, lanes: u32, steady: u64, trips: u64) -> Result<Room, Refusal> {
        let (mut past_other_exits, mut room) = (shape.has_other_exits, None);
        for (gaps, is_linear) in self.gaps.iter().zip(&shape.tests_are_linear) {
            match &gaps[..] {
                [a, b, c] if *is_linear && members(lanes).all(|lane| b[lane] - a[lane] == c[lane] - b[lane]) => {
                    let crossings = members(lanes).filter_map(|lane| trips_before_crossing(c[lane], c[lane] - b[lane]));
                    room = crossings.chain(room).min();
                }
                _ => past_other_exits = true,
            }
        }
        let room = room.ok_or(Refusal::NoEndInSight)?;
        let evidence = (room / QUIET_SHARE).clamp(*QUIET_TRIPS.start(), *QUIET_TRIPS.end()).max(3 * (trips - steady));
        match past_other_exits && steady < evidence {
            true => Err(Refusal::TooEarly(evidence)),
            false => Ok(Room { trips: room, past_other_exits }),
        }
    }

    /// Advances the counters by `wound` trips, and says whether every register is now as if those had run.
    pub fn wind(&self, facts: &Facts, shape: &LoopShape, registers: &mut Registers, lanes: u32, wound: u64) -> bool {
        let lanes = || members(lanes);
        let mut exactly = !shape.carries_more;
        for (seen, &counter) in self.counters.iter().zip(&shape.counters) {
            let [.., a, b, c] = &seen[..] else { continue };
            let unused = 64 - facts.program.registers[counter.index()].ty.bits().min(64);
            let step = |from: &Lanes<u64>, to: &Lanes<u64>, lane: usize| to[lane].wrapping_sub(from[lane]);
            if lanes().any(|lane| (step(a, b, lane) ^ step(b, c, lane)) << unused != 0) {
                exactly = false;
                continue;
            }
            let mut values = *c;
            lanes().for_each(|lane| values[lane] = c[lane].wrapping_add(step(b, c, lane).wrapping_mul(wound)));
            registers.set(counter, &values);
        }
        exactly
    }
}

/// For how many more steps a gap keeps its sign. `None` if it always will.
fn trips_before_crossing(gap: i128, step: i128) -> Option<u64> {
    let closes = step != 0 && gap.signum() != step.signum();
    closes.then(|| u64::try_from((gap.abs() - 1).max(0) / step.abs()).unwrap_or(u64::MAX))
}
