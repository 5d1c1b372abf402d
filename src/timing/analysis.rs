//! Simulates one multiprocessor's share of a surveyed grid, and scales that to the whole.

use rustc_hash::FxHashMap;

use super::lower::{MachineCode, MachineOp, Pipe};
use super::makespan::{BlockPace, makespan};
use super::reuse::{Behaviour, Evidence, Neighbourhood};
use super::sample::{BlockSample, Cost, SimulatedBlocks};
use super::sim::{self, Scenario, SimulatedTotals, Traits};
use super::trace::{BlockTrace, TraceExtent, TraceNotes, Tracer};
use super::{Occupancy, Registers, Subject, cold_code};
use crate::error::Result;
use crate::model::GpuModel;
use crate::ptx::Type;

/// The starts of all blocks are compared only in a grid of at most this many.
const LARGEST_COMPARED_WAVE: u64 = 600;

/// The intermediate results of an estimate, from which the summary is built.
pub struct Analysis<'a> {
    pub subject: Subject<'a>,
    pub model: &'a GpuModel,
    pub code: &'a MachineCode,
    pub registers: Registers,
    /// The most registers that are live at once, in the order of the PTX.
    pub live_registers: u32,
    pub occupancy: Occupancy,
    pub survey: BlockSample,
    pub notes: TraceNotes,
}

/// The simulated multiprocessor, and what it says of the whole grid.
pub struct Simulation {
    /// The simulated blocks, each with how many it represents on that multiprocessor.
    pub blocks: Vec<(BlockTrace, f64)>,
    pub tally: SimulatedTotals,
    /// The whole grid's work divided by that of the simulated blocks.
    pub scale: f64,
    /// See [`Scenario::sharers`].
    pub sharers: f64,
    pub cycles: f64,
    /// In hertz.
    pub clock: f64,
}

impl Analysis<'_> {
    pub fn simulate(&mut self, tracer: &Tracer) -> Result<Simulation> {
        let (grid, sms) = (self.subject.launch.grid.count(), self.usable_sms());
        let resident = u64::from(self.occupancy.blocks).min(grid.div_ceil(sms));
        let mut blocks = self.trace_simulated_blocks(tracer, resident)?;
        let weighted: Vec<(&BlockTrace, f64)> = blocks.iter().map(|(block, weight)| (block, *weight)).collect();
        let by_work = weighted.iter().map(|(block, _)| *block).max_by(|a, b| a.work.total_cmp(&b.work));
        let heaviest = by_work.filter(|_| self.survey.is_unequal());
        let work: f64 = weighted.iter().map(|(block, weight)| block.work * weight).sum();
        let (scale, sharers) = if heaviest.is_some() {
            (self.survey.mean_work() * self.survey.shortfall(&weighted) * grid as f64 / work, grid.min(sms) as f64)
        } else {
            let scale = grid as f64 / grid.div_ceil(sms) as f64;
            (scale * self.longest_alone().map_or(1.0, |longest| self.survey.mean_work() / longest.work), scale)
        };
        let centre = heaviest.or(self.survey.typical().first()).map_or(0, |block| block.index);
        let in_grid = weighted.iter().map(|(block, weight)| (*block, weight * scale)).collect();
        let behaviours = self.study_reuse(tracer, centre, in_grid, resident * sms)?;
        let finisher = self.trace_finisher(tracer)?;
        let traits = self.traits(tracer, &weighted);
        let figures = self.model.figures();
        let clock = if self.uses_tensor_cores(&weighted) { figures.tensor_clock.0 } else { figures.clock.0 };
        let setting = Scenario {
            figures,
            code: self.code,
            clock,
            resident: resident as usize,
            l1_bytes: self.occupancy.l1_bytes.0,
            sharers,
            behaviours: &behaviours,
            traits: &traits,
        };
        let mut tally = sim::simulate(&setting, &weighted);
        let mut cycles = match heaviest {
            Some(heaviest) => self.unequal_cycles(&setting, &tally, work, heaviest) * self.survey.shortfall(&weighted),
            None => {
                tally.busy.into_iter().fold(tally.cycles.max(tally.intake_cycles), f64::max)
                    * self.evening_out(resident)
            }
        };
        if let Some(pair) = finisher {
            // It works on alone when the others are done, for as long as it takes more than they do.
            let alone = Scenario { sharers: self.notes.finishers.min(sms) as f64, ..setting };
            let [with, without] = pair.each_ref().map(|block| sim::simulate(&alone, &[(block, 1.0)]));
            cycles += (with.cycles - without.cycles).max(0.0);
            let weight = self.notes.finishers as f64 / scale;
            tally.count(&with, weight);
            tally.count(&without, -weight);
            blocks.extend(pair.into_iter().zip([weight, -weight]));
        }
        if self.subject.options.is_code_cold {
            cycles += cold_code::jumps(blocks.iter().map(|(block, _)| block), self.code) as f64 * figures.l2_latency.0;
        }
        Ok(Simulation { blocks, tally, scale, sharers, cycles, clock })
    }

    /// The first blocks drain a queue of work, so a last wave that is not full costs no more than its share.
    fn evening_out(&self, resident: u64) -> f64 {
        let each = self.subject.launch.grid.count() as f64 / self.usable_sms() as f64;
        if self.notes.has_queue && each > resident as f64 { each / each.ceil() } else { 1.0 }
    }

    /// Where each block has a multiprocessor to itself, one that is longer than others sets the time.
    fn longest_alone(&self) -> Option<&BlockTrace> {
        self.survey
            .longest()
            .filter(|_| self.subject.launch.grid.count() <= self.usable_sms() && !self.survey.is_unequal())
    }

    /// A cluster lies within one group of multiprocessors, and large ones leave some of each group over.
    fn usable_sms(&self) -> u64 {
        let (sms, cluster) = (self.model.sms(), self.subject.executable.program().cluster_size());
        let share = if cluster > 2 { self.model.architecture().large_cluster_share } else { 1.0 };
        (f64::from(sms) * share).round().max(1.0) as u64
    }

    /// By instruction. What must fit in the instruction cache is the part of a loop that runs, or outside loops the
    /// part of the kernel.
    fn traits(&self, tracer: &Tracer, blocks: &[(&BlockTrace, f64)]) -> Vec<Traits> {
        let (facts, mut is_visited) = (tracer.tables.facts, vec![false; self.code.regions.len()]);
        let visits = blocks.iter().flat_map(|(block, _)| &block.warps).flat_map(|warp| &warp.visits);
        visits.for_each(|visit| is_visited[visit.region as usize] = true);
        let mut lengths: FxHashMap<Option<usize>, usize> = FxHashMap::default();
        for (region, _) in self.code.regions.iter().zip(is_visited).filter(|(_, is_visited)| *is_visited) {
            let loops =
                std::iter::successors(facts.loop_of(region.pcs.start), |&inner| facts.program.flow.loops[inner].parent);
            loops.map(Some).chain([None]).for_each(|around| *lengths.entry(around).or_default() += region.ops.len());
        }
        let is_uncached = |pc| {
            lengths
                .get(&facts.loop_of(pc))
                .is_some_and(|length| *length > self.model.architecture().cached_instructions)
        };
        (0..facts.program.instructions.len()).map(|pc| Traits::of(&tracer.tables, pc, is_uncached(pc))).collect()
    }

    /// The blocks to simulate, each with how many it represents.
    fn trace_simulated_blocks(&mut self, tracer: &Tracer, resident: u64) -> Result<Vec<(BlockTrace, f64)>> {
        let cost = Cost::of(self.survey.typical(), &tracer.tables);
        let mut chosen = match self.survey.is_unequal() {
            true => SimulatedBlocks::among_unequals(&self.survey, resident, &cost),
            false => {
                SimulatedBlocks::among_equals(self.subject.launch.grid.count(), self.usable_sms(), resident, &cost)
            }
        };
        if let Some(longest) = self.longest_alone() {
            chosen.blocks = vec![(longest.index, 1.0)];
        }
        let (indices, weights): (Vec<u64>, Vec<f64>) = chosen.blocks.into_iter().unzip();
        let extent = TraceExtent::Kept { trips: &chosen.kept_trips, blocks: indices.len() as u64 };
        let surveyed = |index: &u64| self.survey.blocks.iter().find(|block| block.index == *index && block.is_whole);
        // Blocks that ran in order stood in for others, and must do so again.
        let known: Option<Vec<_>> = indices.iter().map(surveyed).collect();
        let traces = match known.filter(|_| !self.notes.in_order) {
            Some(known) => known.into_iter().cloned().collect(),
            None => tracer.trace_all(&indices, extent, &mut self.notes)?,
        };
        Ok(traces.into_iter().zip(weights).collect())
    }

    /// The block that finishes the job, with and without that, if there is one.
    fn trace_finisher(&mut self, tracer: &Tracer) -> Result<Option<[BlockTrace; 2]>> {
        if self.notes.finishers == 0 {
            return Ok(None);
        }
        let [brief, other] = tracer.trace_finisher(TraceExtent::Brief, &mut self.notes)?;
        if brief.work <= other.work {
            return Ok(None);
        }
        let trips = Cost::of(&[brief], &tracer.tables).kept_trips_alone();
        tracer.trace_finisher(TraceExtent::Kept { trips: &trips, blocks: 1 }, &mut self.notes).map(Some)
    }

    fn study_reuse(
        &mut self,
        tracer: &Tracer,
        centre: u64,
        simulated: Vec<(&BlockTrace, f64)>,
        wave: u64,
    ) -> Result<FxHashMap<u64, Behaviour>> {
        let (program, grid) = (self.subject.executable.program(), self.subject.launch.grid);
        let neighbourhood = Neighbourhood::around(centre, &tracer.axes()?, grid.count());
        let neighbours = tracer.trace_all(&neighbourhood.blocks, TraceExtent::Glimpse, &mut self.notes)?;
        let is_compared = grid.count() <= wave.min(LARGEST_COMPARED_WAVE);
        let whole_wave = || if is_compared { tracer.trace_starts().unwrap_or_default() } else { Vec::new() };
        let evidence = Evidence {
            whole_wave: &whole_wave,
            program,
            code: self.code,
            figures: self.model.figures(),
            cache: self.subject.options.cache,
            resident: &self.subject.options.resident,
            uses_tensor_cores: self.uses_tensor_cores(&simulated),
            simulated,
            surveyed: &self.survey.blocks,
            unsampled_lines: &self.notes.unsampled_lines,
            neighbourhood: &neighbourhood,
            neighbours: &neighbours,
            grid: grid.count() as f64,
            wave: wave as f64,
        };
        Ok(evidence.behaviours())
    }

    /// Finds the pace of a full multiprocessor and of the heaviest block alone, and schedules the grid at those paces.
    fn unequal_cycles(
        &self,
        setting: &Scenario,
        full: &SimulatedTotals,
        traced_work: f64,
        heaviest: &BlockTrace,
    ) -> f64 {
        let alone = sim::simulate(&Scenario { sharers: 1.0, ..*setting }, &[(heaviest, 1.0)]);
        // The whole run includes a tail, and the part before it the cold start. Both overestimate, so take the lesser.
        let per_work = (full.full_cycles / full.full_work).min(full.cycles / full.work);
        // A trace counts its work before loops are unrolled, and the simulation after.
        let pace = BlockPace { alone: alone.cycles / heaviest.work, full: per_work * full.work / traced_work };
        let (grid, places) = (self.subject.launch.grid.count(), (self.usable_sms() as usize, setting.resident));
        makespan(grid, self.survey.work_by_block(), self.survey.mean_work(), places, pace)
    }

    /// Whether they work on anything narrower than doubles, which makes a card lower its clock.
    fn uses_tensor_cores(&self, blocks: &[(&BlockTrace, f64)]) -> bool {
        let instructions = &self.subject.executable.program().instructions;
        let lowers = |op: &MachineOp| op.pipe == Pipe::Tensor && instructions[op.pc as usize].ty() != Type::F64;
        let by_region: Vec<bool> = self.code.regions.iter().map(|region| region.ops.iter().any(lowers)).collect();
        let mut visits = blocks.iter().flat_map(|(block, _)| &block.warps).flat_map(|warp| &warp.visits);
        visits.any(|visit| by_region[visit.region as usize])
    }
}
