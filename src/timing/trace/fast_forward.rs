//! Fast-forwards a steady loop to its last trip, by extrapolating the registers that advance by a constant step.

use super::loop_shape::LoopShape;
use crate::interp::{Lanes, Registers, members};
use crate::ptx::{Instruction, Operand};
use crate::timing::facts::Facts;

/// The trips that must be watched to see a constant step twice.
pub const WATCHED_TRIPS: usize = 3;
/// If data can end a loop, it is assumed to run to its counter's limit once no lane has left it for some trips: the
/// remaining trips divided by `QUIET_SHARE`, kept within this range.
const QUIET_TRIPS: std::ops::RangeInclusive<u64> = 64..=20_000;
const QUIET_SHARE: u64 = 16;

/// A warp's last trips around a loop, while no lane has left it.
#[derive(Default)]
pub struct TripHistory {
    /// Each counter's values at the start of each trip.
    counters: Vec<Vec<Lanes<u64>>>,
    /// For each exit test and each trip: its first operand minus its second.
    gaps: Vec<Vec<Lanes<i128>>>,
    trips: usize,
}

pub struct SkippableTrips {
    pub trips: u64,
    /// Whether data could have ended the loop in the meantime.
    pub past_other_exits: bool,
}

/// Why a loop was not fast-forwarded.
pub enum Refusal {
    /// Try again once it has been steady for this many trips.
    TooEarly(u64),
    NoEndInSight,
}

impl TripHistory {
    pub fn start_trip(&mut self, shape: &LoopShape, registers: &Registers) {
        self.trips += 1;
        self.counters.resize(shape.counters.len(), Vec::new());
        self.gaps.resize(shape.tests.len(), Vec::new());
        self.counters.iter_mut().zip(&shape.counters).for_each(|(seen, counter)| seen.push(registers.get(*counter)));
    }

    pub fn see_test(&mut self, test: usize, comparison: &Instruction, registers: &Registers) {
        let unused = 64 - comparison.ty().bits().min(64);
        // Equality does not depend on signedness, and a counter that rises to zero is best read as negative.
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

    /// How many trips can be skipped, if the last `steady` of the loop's `trips` have run with these `lanes`.
    pub fn room(&self, shape: &LoopShape, lanes: u32, steady: u64, trips: u64) -> Result<SkippableTrips, Refusal> {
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
            false => Ok(SkippableTrips { trips: room, past_other_exits }),
        }
    }

    /// Advances the counters by `skipped_trips` trips, and says whether every register is now as if those had run.
    pub fn fast_forward(
        &self,
        facts: &Facts,
        shape: &LoopShape,
        registers: &mut Registers,
        lanes: u32,
        skipped_trips: u64,
    ) -> bool {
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
            lanes().for_each(|lane| values[lane] = c[lane].wrapping_add(step(b, c, lane).wrapping_mul(skipped_trips)));
            registers.set(counter, &values);
        }
        for &[low, high] in &shape.halves {
            let ([.., a, b, c], [.., x, y, z]) = (&self.counters[low][..], &self.counters[high][..]) else { continue };
            let mut values = registers.get(shape.counters[high]);
            for lane in lanes() {
                let [first, second, third] = [(a, x), (b, y), (c, z)].map(|(low, high)| high[lane] << 32 | low[lane]);
                let step = third.wrapping_sub(second);
                if step == second.wrapping_sub(first) {
                    values[lane] = third.wrapping_add(step.wrapping_mul(skipped_trips)) >> 32;
                }
            }
            registers.set(shape.counters[high], &values);
        }
        exactly
    }
}

/// For how many more steps a gap keeps its sign. `None` if it always will.
fn trips_before_crossing(gap: i128, step: i128) -> Option<u64> {
    let closes = step != 0 && gap.signum() != step.signum();
    closes.then(|| u64::try_from((gap.abs() - 1).max(0) / step.abs()).unwrap_or(u64::MAX))
}
