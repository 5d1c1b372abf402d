//! One estimate in full.

use super::{Estimated, Line, NEGLIGIBLE, Step, cache, labelled, signed};
use crate::report::table;
use crate::timing::{Estimate, OccupancyLimit, RegisterSource};
use crate::units::Bytes;

const BAR_WIDTH: f64 = 40.0;

const WIDEST_CODE: usize = 72;

pub fn sections(only: &Estimated) -> Vec<String> {
    vec![summary(only), steps(&only.launches), peaks(&only.estimate), advice(&only.estimate)]
}

fn summary(estimated: &Estimated) -> String {
    let Estimated { kernel, grid, block, estimate, .. } = estimated;
    let Estimate { occupancy, counts, registers, hit_rates, .. } = estimate;
    let source = match registers.source {
        RegisterSource::Given => "as given",
        RegisterSource::Ptxas => "from ptxas",
        RegisterSource::Driver => "from the driver",
        RegisterSource::Liveness => "estimated from liveness",
    };
    let code = estimate.priced_from;
    let limit = match occupancy.limit {
        OccupancyLimit::Threads => "threads",
        OccupancyLimit::Blocks => "the number of blocks",
        OccupancyLimit::Registers => "registers",
        OccupancyLimit::SharedMemory => "shared memory",
    };
    let mix = estimate.instruction_mix.iter().filter(|share| share.percent >= NEGLIGIBLE);
    let mix: Vec<_> = mix.map(|share| format!("{:.0}% {}", share.percent, share.class)).collect();
    let hits = [("L1", hit_rates.l1), ("L2", hit_rates.l2)].into_iter();
    let hits: String = hits.filter_map(|(cache, rate)| Some(format!("{cache} hits {:.0}%, ", rate?))).collect();
    let measured = estimated.measured_seconds.zip(estimated.relative_error);
    let facts = measured
        .map(|(time, error)| ("measured", format!("{time}; the estimate is off by {}", signed(error))))
        .into_iter()
        .chain([
            ("range", format!("{} to {}, priced from {code}", estimate.range_seconds[0], estimate.range_seconds[1])),
            (
                "launch",
                format!(
                    "grid {grid}, block {block}, {} of shared memory, {} of overhead",
                    occupancy.shared_bytes_per_block, estimate.launch_overhead_seconds
                ),
            ),
            ("registers", format!("{} a thread, {source}", registers.count)),
            (
                "occupancy",
                format!(
                    "{:.0}%: {} x {} warps a multiprocessor, limited by {limit}; {:.2} waves",
                    occupancy.percent,
                    occupancy.blocks,
                    occupancy.warps / occupancy.blocks.max(1),
                    occupancy.waves
                ),
            ),
            ("instructions", format!("{} by warps: {}", count(counts.warp_instructions), mix.join(", "))),
            (
                "memory",
                format!(
                    "{} cache, {} of L1; {hits}{} through DRAM",
                    cache(estimate.cache),
                    occupancy.l1_bytes,
                    Bytes(counts.dram_bytes)
                ),
            ),
        ]);
    let others = estimated.launches.len().checked_sub(1).map(|count| format!(" with {count} more"));
    let others = others.unwrap_or_default();
    format!(
        "{kernel}{others} on {}: {}, limited by {}\n\n{}",
        estimate.device,
        estimate.seconds,
        estimate.bottleneck,
        labelled(facts)
    )
}

fn steps(launches: &[Step]) -> String {
    let row = |step: &Step| vec![step.kernel.clone(), step.seconds.to_string(), step.bottleneck.to_string()];
    if launches.is_empty() {
        String::new()
    } else {
        table(&["all launches", ">time", "limited by"], launches.iter().map(row))
    }
}

fn peaks(estimate: &Estimate) -> String {
    let busy = estimate.utilisation.iter().filter(|unit| unit.percent_of_peak >= NEGLIGIBLE);
    let rows: Vec<_> = busy
        .map(|unit| vec![unit.resource.to_string(), format!("{:.0}%", unit.percent_of_peak), bar(unit.percent_of_peak)])
        .collect();
    if rows.is_empty() { String::new() } else { table(&["resource", ">of peak", ""], rows) }
}

fn advice(estimate: &Estimate) -> String {
    let assumptions = estimate.assumptions.iter().map(|assumption| ("assumes", assumption.clone()));
    labelled(assumptions.chain([("advice", estimate.advice.clone())]))
}

pub fn listing(lines: &[Line]) -> String {
    let (shown, rest): (Vec<_>, Vec<_>) = lines.iter().partition(|line| line.percent >= NEGLIGIBLE);
    let others = (!rest.is_empty()).then(|| Line {
        place: format!("{} others", rest.len()),
        text: String::new(),
        warp_instructions: rest.iter().map(|line| line.warp_instructions).fold(0, u64::saturating_add),
        seconds: rest.iter().map(|line| line.seconds).sum(),
        percent: rest.iter().map(|line| line.percent).sum(),
    });
    let row = |line: &Line| {
        let code = line.text.chars().take(WIDEST_CODE).collect();
        vec![
            line.place.clone(),
            line.seconds.to_string(),
            format!("{:.1}%", line.percent),
            count(line.warp_instructions),
            code,
        ]
    };
    table(&["line", ">time", ">share", ">instructions", ""], shown.into_iter().chain(&others).map(row))
}

fn bar(percent: f64) -> String {
    "#".repeat((percent.clamp(0.0, 100.0) / 100.0 * BAR_WIDTH).round() as usize)
}

fn count(number: u64) -> String {
    let scales = [("T", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3)];
    let scale = scales.into_iter().find(|(_, size)| number as f64 >= *size);
    scale.map_or(number.to_string(), |(prefix, size)| format!("{:.1}{prefix}", number as f64 / size))
}
