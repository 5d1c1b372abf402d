//! Estimates a launch's time on a model of a card, with no GPU. `docs/estimator.md` has the method.

mod advice;
mod analysis;
mod assumptions;
mod bursts;
mod census;
mod cold_code;
mod estimate;
mod facts;
mod hot_spots;
mod lower;
mod makespan;
mod occupancy;
mod range;
mod rare_paths;
mod reach;
mod reuse;
mod sample;
mod sim;
mod summary;
#[cfg(test)]
mod tests;
mod trace;

use analysis::Analysis;
use census::Census;
pub use estimate::*;
use facts::Facts;
use occupancy::Demand;
pub use range::range;
pub use reach::{BufferReach, Reach};
pub use reuse::survival;
use sample::BlockSample;
use trace::{TraceNotes, Tracer};

use crate::error::{Error, Result};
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
    /// Whether the other blocks of a cluster run with the one that is traced. If not, it stands in for them.
    runs_whole_clusters: bool,
}

impl<'a> Subject<'a> {
    /// A block can stand in for the others of its cluster if they all do alike. Where that fails, they all run.
    fn with_clusters_as_needed<T>(
        executable: &'a Executable,
        launch: &'a Launch,
        buffers: &'a [Buffer],
        options: &'a Options,
        work: impl Fn(Self) -> Result<T>,
    ) -> Result<T> {
        let subject = Self { executable, launch, buffers, options, runs_whole_clusters: false };
        match work(subject) {
            Err(_) if executable.program().cluster_size() > 1 => work(Self { runs_whole_clusters: true, ..subject }),
            outcome => outcome,
        }
    }
}

/// How long `launch` takes on `model`, and why.
pub fn estimate(launch: &Launch, buffers: &[Buffer], model: &GpuModel, options: &Options) -> Result<Estimate> {
    if let Some(extrapolation) = &options.extrapolation {
        return extrapolate(
            (extrapolation, launch),
            buffers,
            model,
            &Options { extrapolation: None, repeats: None, ..options.clone() },
        );
    }
    let from_ptx = || Executable::new(&launch.kernel)?.launched_with(options.cluster, options.cooperative);
    let traced = options.rare_paths.as_ref().map_or(launch, |rare_paths| &rare_paths.avoiding);
    let price = |executable: &Executable| {
        launch.check_against(executable.program())?;
        Subject::with_clusters_as_needed(executable, traced, buffers, options, |subject| price(subject, model))
    };
    let Some(assembly) = &options.assembly else { return price(&from_ptx()?) };
    let lifted = Executable::of_program(assembly.program.clone(), &assembly.ptx)
        .launched_with(options.cluster, options.cooperative)?;
    if assembly.original.is_some() {
        return price(&lifted);
    }
    // The PTX is traced too, so that a kernel's own faults are reported in its terms.
    let executable = from_ptx()?;
    launch.check_against(executable.program())?;
    let census = || {
        Subject::with_clusters_as_needed(&executable, traced, buffers, options, |subject| Census::of(subject, model))
    };
    let (census, estimate) = rayon::join(census, || price(&lifted));
    let census = census?;
    match estimate.and_then(|estimate| census.confirm(estimate)) {
        Ok(estimate) => Ok(estimate),
        Err(error) => {
            let mut estimate = price(&executable)?;
            let cause = error.to_string();
            estimate.assumptions.push(format!(
                "the PTX is priced, since its SASS could not be followed: {}",
                cause.split(';').next().unwrap_or_default()
            ));
            Ok(estimate)
        }
    }
}

/// What a launch of `options.assembly` touches. It traces a few blocks and simulates none, so it is quick.
pub fn reach(launch: &Launch, buffers: &[Buffer], model: &GpuModel, options: &Options) -> Result<Reach> {
    let assembly = options.assembly.as_deref().ok_or_else(|| Error::failure("there is no machine code to follow"))?;
    let executable = &Executable::of_program(assembly.program.clone(), &assembly.ptx)
        .launched_with(options.cluster, options.cooperative)?;
    launch.check_against(executable.program())?;
    let (facts, code) = (Facts::new(executable.program()), lower::read_sass(assembly, model.figures()));
    let survey = |subject| Reach::survey(&Tracer::new(subject, &facts, &code, model.figures()));
    Subject::with_clusters_as_needed(executable, launch, buffers, options, survey)
}

fn extrapolate(
    (short, long): (&Extrapolation, &Launch),
    buffers: &[Buffer],
    model: &GpuModel,
    options: &Options,
) -> Result<Estimate> {
    let (Extrapolation { launches: [one, two], rounds }, price) =
        (short, |launch| estimate(launch, buffers, model, options));
    let (first, last) = rayon::join(|| (one != two).then(|| price(one)).transpose(), || price(two));
    let (first, mut last) = (first?.as_ref().map(Estimate::kernel_seconds), last?);
    let (time, work) = match first {
        Some(first) => {
            ((first + (last.kernel_seconds() - first) * (rounds - 1.0)) / last.kernel_seconds(), rounds / 2.0)
        }
        None => (*rounds, *rounds),
    };
    let (waves, width) = (last.occupancy.waves, long.grid.count() as f64 / two.grid.count() as f64);
    last.scale(time, work * width);
    last.occupancy.waves = waves * width;
    last.assumptions.push(format!("its {rounds:.0} rounds of work are extrapolated from the first"));
    Ok(last)
}

fn price(subject: Subject, model: &GpuModel) -> Result<Estimate> {
    let Subject { executable, launch, options, .. } = subject;
    let program = executable.program();
    let (facts, assembly) = (Facts::new(program), options.assembly.as_deref().filter(|_| program.is_lifted));
    let live_registers = if program.is_lifted { 0 } else { lower::registers_by_liveness(&facts) };
    let assembled = options
        .assembly
        .as_ref()
        .map(|assembly| Registers { count: assembly.registers, source: RegisterSource::Ptxas });
    let registers =
        options.registers.or(assembled).unwrap_or_else(|| likely_registers(live_registers, program, launch, model));
    let static_shared_bytes = assembly.map_or(program.shared_bytes, |assembly| assembly.shared_bytes);
    let demand = Demand { registers: registers.count, static_shared_bytes, carveout: options.carveout };
    let occupancy = occupancy::occupancy(launch, &demand, model)?;
    occupancy::check_attributes(program, &occupancy, model)?;
    let code = match assembly {
        Some(assembly) => lower::read_sass(assembly, model.figures()),
        None => lower::lower(&facts, model.figures(), registers.count),
    };
    let tracer = Tracer::new(subject, &facts, &code, model.figures());
    if tracer.needs_products() && assembly.is_some_and(|assembly| assembly.original.is_none()) {
        return Err(Error::failure("a branch or an address needs a product of matrices"));
    }
    let mut notes = TraceNotes { assumed_products: tracer.needs_products(), ..TraceNotes::default() };
    let survey = BlockSample::take(&tracer, launch.grid, &mut notes)?;
    let mut analysis = Analysis { subject, model, code: &code, registers, live_registers, occupancy, survey, notes };
    let simulation = analysis.simulate(&tracer)?;
    let mut estimate = analysis.summarise(&simulation);
    if program.is_lifted {
        estimate.counts.ptx_warp_instructions = 0;
    }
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
    // Up to 32 registers cost no occupancy, and ptxas spends them on keeping loads in flight.
    let count = live.max(32).min(occupancy::register_limit(program, launch, model));
    Registers { count, source: RegisterSource::Liveness }
}
