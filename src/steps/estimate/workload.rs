//! A workload's repeated pass over all rows, on each device alone.

use std::path::Path;

use super::inquiry::{Device, Inquiry};
use super::prepare::Prepared;
use crate::backend::{Catalogue, Nature, Quote, backend_of};
use crate::device::{PricedFor, Residence, SampleLaunch, typical_chunk};
use crate::error::{Error, Result};
use crate::model::DeviceSpec;
use crate::report::estimate::{Estimated, KernelEstimates, Row, Step};
use crate::report::estimates::{Estimates, Priced};
use crate::units::{Bytes, Seconds};
use crate::workload::{CardPass, ExpectedPass, Input, Request, Target};

pub fn of_workload(
    request: &Request,
    input: &Input,
    devices: &[DeviceSpec],
    inquiry: &Inquiry,
    catalogue: &Catalogue,
) -> Result<Estimates> {
    let (forecast, mut rows, mut others) = (request.forecast(input)?, Vec::new(), Vec::new());
    let pass = &forecast.passes[0];
    for (place, spec) in devices.iter().enumerate() {
        let (backend, hardware) = (backend_of(spec), catalogue.hardware(spec, 0).map_err(|error| error.at(spec))?);
        if let Ok(target) = hardware.target() {
            rows.push(on_card(pass, input, inquiry.device(spec, catalogue)?, target.memory, inquiry)?);
            continue;
        }
        if inquiry.measure && backend.nature() != Nature::Host {
            return Err(Error::input("--measure needs real hardware, and this is a model").at(spec));
        }
        let prices = &catalogue.resources.prices;
        let quote = Quote { pass, input, prices, priced_for: PricedFor::Prediction, has_company: false };
        let layout = backend.layout(&hardware, &forecast, None).map_err(|error| error.at(spec))?;
        let mut pricer = backend.pricer(quote);
        let seconds = Seconds(pricer.price(&hardware, layout, pass.rows)?.own_seconds(pass.rows));
        others.push((place, Priced { device: spec.to_string(), seconds, basis: pricer.basis(&hardware, pass.rows)? }));
    }
    Ok(Estimates { cards: KernelEstimates { estimates: rows.into_iter().flatten().collect() }, others })
}

fn on_card(
    pass: &ExpectedPass,
    input: &Input,
    device: Device,
    memory: Bytes,
    inquiry: &Inquiry,
) -> Result<Option<Row>> {
    let spec = &device.spec;
    let mut assumptions = vec![match input {
        Input::Rows(source) => format!("the rows are like a sample of {}, and are on the card", source.name()),
        Input::Shape(..) => "the rows are noise, and are on the card".to_owned(),
    }];
    let on_card = CardPass::new(&*pass.work, Target { gpu: &device.model, memory })?;
    let whole = on_card.outline.keeps_rows().then(|| on_card.chunk(0..pass.rows.min(on_card.outline.most_rows), 1));
    let chunk = match whole {
        Some(Ok(whole)) if whole.grid_excess() <= 1.0 => whole,
        _ => typical_chunk(&on_card, pass.rows)?,
    };
    let note = format!("all rows take the time of one chunk, of {}; `plan` counts the copies too", chunk.len());
    assumptions.extend((chunk.len() < pass.rows).then_some(note));
    let samples = SampleLaunch::of(&on_card, &chunk, Residence::Resident { passes: 1 }, PricedFor::Prediction)?;
    let chunks = pass.rows as f64 / chunk.len() as f64;
    let needed = Bytes(samples.iter().take(1).flat_map(|first| &first.buffers).map(|buffer| buffer.bytes()).sum());
    if needed > memory {
        assumptions.push(format!("that takes {needed} and there is {memory}; `plan` counts the streaming too"));
    }
    let each = samples.iter().map(|sample| {
        let mut estimated = estimate(sample, &assumptions, &device, inquiry).map_err(|error| error.at(spec))?;
        scale(&mut estimated, chunks, chunks);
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

fn estimate(sample: &SampleLaunch, assumptions: &[String], device: &Device, inquiry: &Inquiry) -> Result<Estimated> {
    let SampleLaunch { launch, buffers, options, miniature, .. } = sample;
    let (launch, buffers, assumptions) = (launch.clone(), buffers.clone(), [&sample.assumptions, assumptions].concat());
    let mut prepared = Prepared { launch, buffers, options: options.clone(), assumptions, disassembly: None };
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
