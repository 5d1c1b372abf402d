//! What L2 saves when blocks on different multiprocessors use the same data, and what the rest costs in DRAM.
//!
//! Simulating one multiprocessor cannot show this, so it is derived for each buffer from its size and from the overlap
//! between neighbouring blocks. Everything is counted in pairs of sectors, the unit that L2 fetches.

use rustc_hash::{FxHashMap, FxHashSet};

use super::CacheState;
use super::bursts::{PairCost, pair_costs};
use super::hot_spots::hottest_slices;
use super::lower::{Action, MachineCode, MachineOp};
use super::trace::{BlockTrace, GridAxis, LINE_BYTES, LOCAL, LineAccess, PAIR_BYTES, buffer_of};
use crate::interp::Memory;
use crate::model::Figures;
use crate::ptx::{Program, Space};

/// So many of the simulated blocks are searched for tables of pointers.
const MOST_COMPARED: usize = 32;

/// What happens to a buffer's data beyond L1.
#[derive(Debug, Clone, Copy, Default)]
pub struct Behaviour {
    /// For data that this multiprocessor has not touched yet: the chance that no other has touched it either, and the
    /// chance that another has, and L2 has since evicted it.
    pub first_to_touch: f64,
    pub evicted: f64,
    /// The first chance for a load. It is less where some blocks read what others have written.
    pub first_to_read: f64,
    /// The chance that L2 did not hold it when the kernel started.
    pub cold: f64,
    /// The chance that only the far half of L2 has it, if either does.
    pub far: f64,
    /// The chance that another block of the first wave is fetching it at the same moment.
    pub in_flight: f64,
    /// The chance that data has been evicted, if L2 has had to hold the whole part of the buffer that is in use.
    pub overflow: f64,
    /// The cost of reading a pair of sectors from DRAM, and of writing one, in bytes of streaming that take as long.
    pub read_cost: f64,
    pub write_cost: f64,
    /// The share of the sectors that a block writes which it leaves incomplete.
    pub incomplete: f64,
    /// The share of what is written that leaves L2 before the kernel ends.
    pub written_back: f64,
    /// The cycles that L2's busiest slice spends on all multiprocessors' atomics, for each atomic pass of this one.
    pub atomic_cycles: f64,
    /// The share of L2's work on a read that is saved, because other multiprocessors ask for the same line at once.
    pub merged: f64,
}

/// The chance that L2 still holds data after `bytes` of other data were swept through it.
pub fn survival(bytes: f64, figures: &Figures) -> f64 {
    let (start, end) = (figures.architecture().l2_losses_start, figures.architecture().l2_losses_end);
    // Lines fall unevenly on the sets, so the fullest overflow first and the emptiest last.
    let left = ((end - bytes / usable(figures)) / (end - start)).clamp(0.0, 1.0);
    left * left * (3.0 - 2.0 * left)
}

/// Of the hits on lines that so many multiprocessors read, the share that cross to the far half of L2. A line has its
/// home in one half, and the first reader beside the other brings a copy there. `earlier` is the chance that another
/// launch has used the line, and launches that only read it again and again leave it in both halves.
fn far_share(readers: f64, earlier: f64, is_read_again: bool) -> f64 {
    // The line's first user is beside its home half of the time. One of the others then crosses, unless all are too.
    let crossings = |hits: f64| 0.5 * (1.0 - 0.5f64.powf(hits));
    let (readers, again) = (readers.max(1.0), if is_read_again { 0.0 } else { 1.0 });
    let hits = readers - 1.0 + earlier;
    if hits > 0.0 {
        (earlier * again * crossings(readers) + (1.0 - earlier) * crossings(readers - 1.0)) / hits
    } else {
        0.0
    }
}

fn usable(figures: &Figures) -> f64 {
    figures.l2_size.0 as f64 * figures.l2_usable.0
}

/// A block well inside the grid; then, for each axis, the blocks before it, after it and far from it.
pub struct Neighbourhood {
    pub blocks: Vec<u64>,
    /// The grid's axes that have more than one block.
    axes: Vec<Axis>,
}

struct Axis {
    side: f64,
    /// In blocks.
    step: f64,
    /// The indices of this axis's three blocks in `Neighbourhood::blocks`.
    places: [usize; 3],
}

impl Neighbourhood {
    pub fn around(centre: u64, grid: &[GridAxis], count: u64) -> Self {
        let (mut blocks, mut axes) = (vec![centre], Vec::new());
        for &GridAxis { side, step } in grid {
            let at = centre / step % side;
            let mut place = |shift: u64| {
                // The last stretch of an axis that the kernel makes may be incomplete.
                let index = (centre - at * step + (at + shift) % side * step).min(count - 1);
                blocks.iter().position(|known| *known == index).unwrap_or_else(|| {
                    blocks.push(index);
                    blocks.len() - 1
                })
            };
            axes.push(Axis { side: side as f64, step: step as f64, places: [side - 1, 1, side / 2].map(&mut place) });
        }
        Self { blocks, axes }
    }
}

pub struct Evidence<'a> {
    pub program: &'a Program,
    pub code: &'a MachineCode,
    pub figures: &'a Figures,
    pub cache: CacheState,
    /// See [`Options::resident`](super::Options::resident).
    pub resident: &'a [f64],
    /// The simulated blocks, each with how many of the grid's blocks it represents.
    pub simulated: Vec<(&'a BlockTrace, f64)>,
    pub surveyed: &'a [BlockTrace],
    pub unsampled_lines: &'a [u64],
    pub neighbourhood: &'a Neighbourhood,
    pub neighbours: &'a [BlockTrace],
    /// The first lines of every block, if the whole grid runs at once.
    pub whole_wave: &'a dyn Fn() -> Vec<BlockTrace>,
    pub grid: f64,
    /// The blocks that run at once.
    pub wave: f64,
    pub uses_tensor_cores: bool,
}

/// A buffer's traffic over the whole grid, in pairs.
#[derive(Default)]
struct BufferTraffic {
    new_to_block: f64,
    new_to_multiprocessor: f64,
    /// The parts of those two that are written before they are read.
    written_first: [f64; 2],
    /// The part of `new_to_multiprocessor` that is written at all.
    written: f64,
    lowest: u64,
    highest: u64,
    /// Whether blocks look it up in a table of pointers, so that those which use it also stand for users of others.
    is_one_of_many: bool,
    /// The share of `new_to_block` that no neighbour has fetched, after considering each axis in turn.
    unshared: Vec<f64>,
    merged: f64,
}

impl BufferTraffic {
    fn span(&self) -> f64 {
        if self.is_one_of_many { f64::INFINITY } else { (self.highest + 1 - self.lowest) as f64 * 2.0 }
    }

    fn unshared(&self) -> f64 {
        self.unshared.last().copied().unwrap_or(1.0)
    }

    fn distinct(&self) -> f64 {
        (self.new_to_block * self.unshared()).min(self.span())
    }
}

fn pairs_of(line: &LineAccess) -> impl Iterator<Item = u64> {
    let LineAccess { number, sectors, .. } = *line;
    (0..2).filter(move |half| sectors >> (2 * half) & 3 != 0).map(move |half| 2 * number + half)
}

impl Evidence<'_> {
    pub fn behaviours(&self) -> FxHashMap<u64, Behaviour> {
        let mut traffic = self.count_traffic();
        self.find_tables(&mut traffic);
        self.find_sharing(&mut traffic);
        self.find_sharing_in_wave(&mut traffic);
        let footprint: f64 = traffic.values().map(BufferTraffic::distinct).sum::<f64>() * PAIR_BYTES;
        let warm = if self.cache == CacheState::Warm { survival(footprint, self.figures) } else { 0.0 };
        let written = |own: &BufferTraffic| own.distinct() * own.written / own.new_to_multiprocessor;
        let written: f64 = traffic.iter().filter(|(buffer, _)| **buffer != LOCAL).map(|(_, own)| written(own)).sum();
        let dirty_room = self.figures.l2_size.0 as f64 * self.figures.architecture().l2_dirty_share;
        let written_back = (1.0 - dirty_room / (written * PAIR_BYTES)).max(0.0);
        let costs = self.dram_costs(&traffic);
        let hottest = hottest_slices(self.surveyed, self.grid, self.program, self.code, self.figures);
        let behaviour = |(&buffer, own): (&u64, &BufferTraffic)| {
            let mut resident = self.resident.iter().enumerate();
            let is_this = |(index, _): &(usize, _)| buffer_of(Memory::address_of(*index) / LINE_BYTES) == buffer;
            let warm = resident.find(is_this).map_or(warm, |(_, share)| *share);
            let is_repeated = self.cache == CacheState::Warm;
            // Between two touches of a pair, every buffer brings in its share of new data.
            let between =
                |other: &BufferTraffic| other.distinct().min(other.new_to_block * own.distinct() / own.new_to_block);
            let overflow =
                1.0 - (usable(self.figures) / (traffic.values().map(between).sum::<f64>() * PAIR_BYTES)).min(1.0);
            let fetched = own.new_to_block * self.share_fetched(own, &traffic);
            let repeated = (fetched - own.distinct()).max(0.0);
            let shared = 1.0 - (own.new_to_block * own.unshared() / own.new_to_multiprocessor).min(1.0);
            let PairCost { read: read_cost, write: write_cost, incomplete } =
                costs.get(&buffer).copied().unwrap_or_default();
            let behaviour = Behaviour {
                first_to_touch: (own.distinct() / own.new_to_multiprocessor).min(1.0),
                first_to_read: ((own.distinct() - own.written_first[0])
                    / (own.new_to_multiprocessor - own.written_first[1]).max(1.0))
                .clamp(0.0, 1.0),
                cold: 1.0 - warm,
                far: far_share(own.new_to_multiprocessor / own.distinct(), warm, is_repeated && own.written == 0.0),
                evicted: (repeated * overflow / (own.new_to_multiprocessor - own.distinct()).max(1.0)).min(1.0),
                in_flight: shared * (1.0 - warm),
                overflow,
                read_cost,
                write_cost,
                incomplete,
                written_back,
                merged: own.merged,
                atomic_cycles: hottest.get(&buffer).copied().unwrap_or(0.0),
            };
            // Local memory is written before it is read, and blocks take it over from one another.
            (
                buffer,
                if buffer == LOCAL {
                    Behaviour { cold: 0.0, far: 0.0, evicted: 0.0, in_flight: 0.0, ..behaviour }
                } else {
                    behaviour
                },
            )
        };
        traffic.iter().map(behaviour).collect()
    }

    fn count_traffic(&self) -> FxHashMap<u64, BufferTraffic> {
        let mut traffic: FxHashMap<u64, BufferTraffic> = FxHashMap::default();
        let mut last_toucher: FxHashMap<u64, usize> = FxHashMap::default();
        let mut written: FxHashSet<u64> = FxHashSet::default();
        for (place, (block, stands_for)) in self.simulated.iter().enumerate() {
            block.each_line(self.code, |line, op, weight| {
                let new = || BufferTraffic { lowest: line.number, highest: line.number, ..BufferTraffic::default() };
                let own = traffic.entry(buffer_of(line.number)).or_insert_with(new);
                (own.lowest, own.highest) = (own.lowest.min(line.number), own.highest.max(line.number));
                let writes = matches!(op.action, Action::Store | Action::Atomic) || self.copies_out(op);
                for pair in pairs_of(line) {
                    let before = last_toucher.insert(pair, place);
                    own.written += if writes && written.insert(pair) { weight * stands_for } else { 0.0 };
                    own.new_to_block += if before == Some(place) { 0.0 } else { weight * stands_for };
                    own.new_to_multiprocessor += if before.is_some() { 0.0 } else { weight * stands_for };
                    let stored = if op.action == Action::Store { weight * stands_for } else { 0.0 };
                    own.written_first[0] += if before == Some(place) { 0.0 } else { stored };
                    own.written_first[1] += if before.is_some() { 0.0 } else { stored };
                }
            });
        }
        let surveyed = self.surveyed.iter().flat_map(|block| &block.warps).flat_map(|warp| &warp.lines);
        for line in surveyed.map(|line| line.number).chain(self.unsampled_lines.iter().copied()) {
            if let Some(own) = traffic.get_mut(&buffer_of(line)) {
                (own.lowest, own.highest) = (own.lowest.min(line), own.highest.max(line));
            }
        }
        traffic
    }

    /// Marks the buffers that an instruction uses in some blocks and not in others, unless those blocks share lines.
    fn find_tables(&self, traffic: &mut FxHashMap<u64, BufferTraffic>) {
        let blocks = self.surveyed.iter().chain(self.simulated.iter().map(|(block, _)| *block).take(MOST_COMPARED));
        let (mut first_of, mut chosen) = (FxHashMap::default(), FxHashSet::default());
        for block in blocks.clone() {
            let mut seen = FxHashSet::default();
            block.each_line(self.code, |line, op, _| {
                let buffer = buffer_of(line.number);
                if seen.insert(op.pc) && *first_of.entry(op.pc).or_insert(buffer) != buffer {
                    chosen.extend([buffer, first_of[&op.pc]]);
                }
            });
        }
        let mut owners = FxHashMap::default();
        for block in blocks {
            for line in block.warps.iter().flat_map(|warp| &warp.lines) {
                let buffer = buffer_of(line.number);
                if chosen.contains(&buffer) && *owners.entry(line.number).or_insert(block.index) != block.index {
                    chosen.remove(&buffer);
                }
            }
        }
        traffic.iter_mut().for_each(|(buffer, own)| own.is_one_of_many = chosen.contains(buffer));
    }

    /// Persistent blocks often take their tiles in an order that follows no axis. Where the axes leave a large buffer
    /// to be fetched again and again, the starts of all blocks are compared instead.
    fn find_sharing_in_wave(&self, traffic: &mut FxHashMap<u64, BufferTraffic>) {
        let is_unexplained = |own: &BufferTraffic| own.new_to_block * own.unshared() > 1.5 * own.span();
        let footprint = traffic.values().map(BufferTraffic::distinct).sum::<f64>() * PAIR_BYTES;
        if footprint <= usable(self.figures) || !traffic.values().any(is_unexplained) {
            return;
        }
        let mut users: FxHashMap<u64, u32> = FxHashMap::default();
        for block in (self.whole_wave)() {
            let own = FxHashSet::from_iter(block.warps.iter().flat_map(|warp| &warp.lines).flat_map(pairs_of));
            own.into_iter().for_each(|pair| *users.entry(pair).or_default() += 1);
        }
        for (buffer, own) in traffic.iter_mut().filter(|(_, own)| is_unexplained(own)) {
            let uses = || users.iter().filter(|(pair, _)| buffer_of(**pair / 2) == *buffer).map(|(_, users)| *users);
            let share = uses().count() as f64 / f64::from(uses().sum::<u32>());
            if share < own.unshared() {
                own.unshared = vec![share; self.neighbourhood.axes.len()];
            }
        }
    }

    fn copies_out(&self, op: &MachineOp) -> bool {
        op.action == Action::Copy && self.program.instructions[op.pc as usize].space == Space::Global
    }

    /// A pair of sectors that a block shares with one neighbour is assumed to be shared by two blocks. If it is shared
    /// with both neighbours we assume four, and if also with a distant block, the whole row.
    fn find_sharing(&self, traffic: &mut FxHashMap<u64, BufferTraffic>) {
        let pairs = |block: &BlockTrace| block.warps.iter().flat_map(|warp| &warp.lines).flat_map(pairs_of).collect();
        let touched: Vec<FxHashSet<u64>> = self.neighbours.iter().map(pairs).collect();
        let mut counts: FxHashMap<u64, f64> = FxHashMap::default();
        for &pair in touched.first().into_iter().flatten() {
            let Some(own) = traffic.get_mut(&buffer_of(pair / 2)) else { continue };
            *counts.entry(buffer_of(pair / 2)).or_default() += 1.0;
            own.unshared.resize(self.neighbourhood.axes.len(), 0.0);
            let (mut share, mut together, mut is_with_neighbour) = (1.0, 1.0, false);
            for (total, Axis { side, step, places }) in own.unshared.iter_mut().zip(&self.neighbourhood.axes) {
                let sharers = match places.map(|place| touched[place].contains(&pair)) {
                    [true, true, true] => *side,
                    [true, true, false] => 4.0,
                    [false, false, _] => 1.0,
                    _ => 2.0,
                };
                share /= sharers;
                *total += share;
                together *= sharers.min(self.wave / step).max(1.0);
                is_with_neighbour |= *step == 1.0 && sharers > 1.0;
            }
            let architecture = self.figures.architecture();
            let most = if self.uses_tensor_cores {
                architecture.l2_merging_under_tensor_load
            } else {
                architecture.l2_merging_of_neighbours
            };
            own.merged += 1.0
                - 1.0
                    / match together {
                        _ if is_with_neighbour || together >= architecture.l2_merging_crowd => most,
                        2.0.. => architecture.l2_merging_of_others,
                        _ => 1.0,
                    };
        }
        for (buffer, count) in counts {
            traffic
                .entry(buffer)
                .and_modify(|own| own.unshared.iter_mut().chain([&mut own.merged]).for_each(|total| *total /= count));
        }
    }

    /// The share of `new_to_block` that is fetched from DRAM. Sharing along an axis helps only if the sharing blocks
    /// run together, or if L2 can hold all that the blocks between them touch.
    fn share_fetched(&self, own: &BufferTraffic, all: &FxHashMap<u64, BufferTraffic>) -> f64 {
        let left_before = |traffic: &BufferTraffic, axis: usize| {
            axis.checked_sub(1).and_then(|axis| traffic.unshared.get(axis)).copied().unwrap_or(1.0)
        };
        let share = |(axis, &Axis { step, .. }): (usize, &Axis)| {
            let ideal = own.unshared.get(axis).map_or(1.0, |left| left / left_before(own, axis));
            let between: f64 =
                all.values().map(|other| other.new_to_block / self.grid * step * left_before(other, axis)).sum();
            let lost = (1.0 - survival(between * PAIR_BYTES, self.figures)) * (step / self.wave).min(1.0);
            ideal + (1.0 - ideal) * lost
        };
        self.neighbourhood.axes.iter().enumerate().map(share).product()
    }

    /// By buffer: for a block alone or together with its neighbours, whichever is less. Those count that run before L2
    /// has evicted the block's data.
    fn dram_costs(&self, traffic: &FxHashMap<u64, BufferTraffic>) -> FxHashMap<u64, PairCost> {
        let of_block = traffic.values().map(|own| own.new_to_block).sum::<f64>() * PAIR_BYTES / self.grid;
        let is_soon = |axis: &&Axis| axis.step <= self.wave || survival(of_block * axis.step, self.figures) > 0.5;
        let near = self.neighbourhood.axes.iter().filter(is_soon).flat_map(|axis| [axis.places[0], axis.places[1]]);
        let near: FxHashSet<usize> = near.chain([0]).collect();
        let together: Vec<&BlockTrace> = near.into_iter().filter_map(|place| self.neighbours.get(place)).collect();
        let alone = self.simulated.first().map(|(block, _)| *block);
        let mut costs = pair_costs(alone.as_slice(), self.code, self.figures);
        for (buffer, shared) in pair_costs(&together, self.code, self.figures) {
            if let Some(own) = costs.get_mut(&buffer) {
                (own.read, own.write) = (own.read.min(shared.read), own.write.min(shared.write));
            }
        }
        costs
    }
}
