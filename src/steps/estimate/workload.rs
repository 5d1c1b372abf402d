//! A workload's repeated pass over all rows, on each device alone.

use std::path::Path;

use super::inquiry::{Device, Inquiry};
use super::prepare::Prepared;
use crate::device::{Residence, SampleLaunch, price_cpu, typical_chunk};
use crate::error::{Error, Result};
use crate::fleet::{self, Catalogue};
use crate::model::{DeviceKind, DeviceSpec};
use crate::plan::Hardware;
use crate::report::estimate::{Estimated, KernelEstimates, Row, Step};
use crate::report::estimates::{CpuEstimate, Estimates};
use crate::units::{Bytes, Seconds};
use crate::workload::{CardPass, ExpectedPass, Input, Request, Target};

pub fn of_workload(
    request: &Request,
    input: &Input,
    devices: &[DeviceSpec],
    inquiry: &Inquiry,
    catalogue: &Catalogue,
) -> Result<Estimates> {
    let pass = &request.forecast(input)?.passes[0];
    let mut cpus = Vec::new();
    for (place, spec) in devices.iter().enumerate().filter(|(_, spec)| spec.kind == DeviceKind::Cpu) {
        let threads = fleet::cpu_threads(spec, 0);
        cpus.push((
            place,
            CpuEstimate {
                device: spec.to_string(),
                seconds: Seconds(price_cpu(pass, input, threads, false)?.own_seconds(pass.rows)),
                bottleneck: "cpu",
                assumptions: vec![format!("timed on a sample, with {threads} threads")],
            },
        ));
    }
    let cards = devices.iter().filter(|spec| spec.kind != DeviceKind::Cpu);
    let rows = cards.map(|spec| on_card(pass, input, spec, inquiry, catalogue)).collect::<Result<Vec<_>>>()?;
    Ok(Estimates { cards: KernelEstimates { estimates: rows.into_iter().flatten().collect() }, cpus })
}

fn on_card(
    pass: &ExpectedPass,
    input: &Input,
    spec: &DeviceSpec,
    inquiry: &Inquiry,
    catalogue: &Catalogue,
) -> Result<Option<Row>> {
    let device = inquiry.device(spec, catalogue)?;
    let Hardware::Gpu { memory, .. } = catalogue.hardware(spec, 0)? else { return Ok(None) };
    let mut assumptions = vec![match input {
        Input::Rows(source) => format!("the rows are like a sample of {}, and are on the card", source.name()),
        Input::Shape(_) => "the rows are noise, and are on the card".to_owned(),
    }];
    let on_card = CardPass::new(&*pass.work, Target { gpu: &device.model, memory })?;
    let whole = on_card.outline.keeps_rows().then(|| on_card.chunk(0..pass.rows.min(on_card.outline.most_rows), 1));
    let chunk = match whole {
        Some(Ok(whole)) if whole.grid_excess() <= 1.0 => whole,
        _ => typical_chunk(&on_card, pass.rows)?,
    };
    let note = format!("all rows take the time of one chunk, of {}; `plan` counts the copies too", chunk.len());
    assumptions.extend((chunk.len() < pass.rows).then_some(note));
    let (samples, batches) =
        (SampleLaunch::of(&on_card, &chunk, Residence::Resident)?, pass.rows as f64 / chunk.len() as f64);
    let needed = Bytes(samples.iter().take(1).flat_map(|first| &first.buffers).map(|buffer| buffer.bytes()).sum());
    if needed > memory {
        assumptions.push(format!("that takes {needed} and there is {memory}; `plan` counts the streaming too"));
    }
    let each = samples.iter().map(|sample_launch| {
        let mut estimated = estimate(sample_launch, &assumptions, &device, inquiry).map_err(|error| error.at(spec))?;
        scale(&mut estimated, batches, batches);
        Ok(estimated)
    });
    Ok(together(each.collect::<Result<_>>()?).map(|all| Row {
        device: spec.to_string(),
        variant: None,
        outcome: Ok(all),
    }))
}

/// The longest launch's estimate, with the time and the counts of all.
fn together(mut launches: Vec<Estimated>) -> Option<Estimated> {
    let steps = launches.iter().map(|Estimated { kernel, estimate, .. }| Step {
        kernel: kernel.clone(),
        seconds: estimate.seconds,
        bottleneck: estimate.bottleneck,
    });
    let steps = Vec::from_iter(steps.filter(|_| launches.len() > 1));
    launches.sort_by(|a, b| a.estimate.seconds.0.total_cmp(&b.estimate.seconds.0));
    let mut longest = launches.pop()?;
    for other in launches {
        longest.estimate.add(other.estimate);
        longest.measured_seconds = longest.measured_seconds.zip(other.measured_seconds).map(|(a, b)| a + b);
    }
    longest.relative_error = longest.measured_seconds.map(|measured| longest.estimate.seconds / measured - 1.0);
    Some(Estimated { launches: steps, ..longest })
}

fn estimate(
    sample_launch: &SampleLaunch,
    assumptions: &[String],
    device: &Device,
    inquiry: &Inquiry,
) -> Result<Estimated> {
    let SampleLaunch { launch, buffers, options, miniature } = sample_launch;
    let (launch, buffers, assumptions) = (launch.clone(), buffers.clone(), assumptions.to_vec());
    let mut prepared = Prepared { launch, buffers, options: options.clone(), assumptions };
    let Some(miniature) = miniature else { return inquiry.estimate(prepared, device, Path::new("")) };
    if inquiry.measure {
        return Err(Error::input(
            "these launches feed each other, so --measure cannot time one; `run --trace` times them",
        ));
    }
    prepared.assumptions.push("a few rows were run whole on one multiprocessor, and the result is scaled".to_owned());
    let slice = Device { spec: device.spec.clone(), model: miniature.model.clone(), card: None };
    let mut estimated = inquiry.estimate(prepared, &slice, Path::new(""))?;
    scale(&mut estimated, miniature.time, miniature.work);
    Ok(Estimated { grid: miniature.grid, ..estimated })
}

fn scale(estimated: &mut Estimated, time: f64, work: f64) {
    estimated.estimate.scale(time, work);
    estimated.measured_seconds = estimated.measured_seconds.map(|measured| measured * time);
    for line in &mut estimated.listing {
        (line.seconds, line.warp_instructions) = (line.seconds * time, (line.warp_instructions as f64 * work) as u64);
    }
}
