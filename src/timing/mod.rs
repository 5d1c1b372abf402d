//! Estimates a launch's time on a model of a card, with no GPU. `docs/estimator.md` has the method.

mod advice;
mod analysis;
mod assumptions;
mod bursts;
mod estimate;
mod facts;
mod hot_spots;
mod lower;
mod makespan;
mod occupancy;
mod rare_paths;
mod reuse;
mod sample;
mod sim;
mod summary;
#[cfg(test)]
mod tests;
mod trace;

use analysis::Analysis;
pub use estimate::*;
use facts::Facts;
use occupancy::Demand;
use sample::BlockSample;
use trace::{TraceNotes, Tracer};

use crate::error::Result;
use crate::interp::Executable;
use crate::launch::{Buffer, Launch};
use crate::model::GpuModel;
use crate::ptx::Program;

/// The launch to be estimated, with its buffers and options.
#[derive(Clone, Copy)]
struct Subject<'a> {
    executable: &'a Executable,
    launch: &'a Launch,
    buffers: &'a [Buffer],
    options: &'a Options,
}

/// How long `launch` takes on `model`, and why.
pub fn estimate(launch: &Launch, buffers: &[Buffer], model: &GpuModel, options: &Options) -> Result<Estimate> {
    let executable = Executable::new(&launch.kernel)?;
    let program = executable.program();
    launch.check_against(program)?;
    let launch = options.rare_paths.as_ref().map_or(launch, |rare_paths| &rare_paths.avoiding);
    let subject = Subject { executable: &executable, launch, buffers, options };
    let facts = Facts::new(program);
    let live_registers = lower::registers_by_liveness(&facts);
    let registers = options.registers.unwrap_or_else(|| likely_registers(live_registers, program, launch, model));
    let demand =
        Demand { registers: registers.count, static_shared_bytes: program.shared_bytes, carveout: options.carveout };
    let occupancy = occupancy::occupancy(launch, &demand, model)?;
    let code = lower::lower(&facts, model.figures(), registers.count);

    let tracer = Tracer::new(subject, &facts, &code, model.figures());
    let mut notes = TraceNotes::default();
    let survey = BlockSample::take(&tracer, launch.grid, &mut notes)?;
    let mut analysis = Analysis { subject, model, code: &code, registers, live_registers, occupancy, survey, notes };
    let simulation = analysis.simulate(&tracer)?;
    let mut estimate = analysis.summarise(&simulation);
    rare_paths::add(&mut estimate, &tracer.tables, model.figures())?;
    if let Some(repeats) = options.repeats {
        let waves = estimate.occupancy.waves;
        estimate.scale(repeats, repeats);
        estimate.occupancy.waves = waves;
        estimate.assumptions.push(format!("a launch with 1/{repeats:.1} of the work stands for this one"));
    }
    Ok(estimate)
}

fn likely_registers(live: u32, program: &Program, launch: &Launch, model: &GpuModel) -> Registers {
    let threads = program.max_threads.unwrap_or(0).max(launch.block.count());
    let cap = occupancy::register_cap(model.figures(), threads, program.min_blocks.unwrap_or(1));
    // Up to 32 registers cost no occupancy, and ptxas spends them on keeping loads in flight.
    let count = live.max(32).min(cap).min(program.max_registers.unwrap_or(u32::MAX).max(16));
    Registers { count, source: RegisterSource::Liveness }
}
