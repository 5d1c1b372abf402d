//! `warpplan demo`: estimate, plan and run k-means on generated data, with whatever is here.

use std::sync::Arc;
use std::time::Instant;

use crate::data::{Shape, Sink, Table};
use crate::error::Result;
use crate::exec::{self, Planning, RunOptions};
use crate::fleet::{self};
use crate::launch::Scalar;
use crate::model::{DeviceKind, DeviceSpec, Fleet};
use crate::plan::Strategy;
use crate::random::Draws;
use crate::report::demo::Demo;
use crate::steps::{Call, estimate};
use crate::workload::{Input, Request, kmeans};

/// Small parts of three cards, so that the interpreter has seconds of work. The second must stream.
const EMULATED: [&str; 3] = ["sim:h100,sms=4", "sim:h200,sms=2,memory=1MiB", "sim:t4,sms=4"];

pub fn run(call: &Call) -> Result<Demo> {
    let catalogue = &call.catalogue;
    let mut devices = catalogue.discovered();
    let (rows, clusters) = if devices.is_empty() { (1 << 17, 64) } else { (1 << 25, 256) };
    match devices.len() {
        0 => devices = EMULATED.into_iter().map(str::parse).collect::<Result<_>>()?,
        1 => devices.push(DeviceSpec::new(DeviceKind::Cpu)),
        _ => {}
    }
    let shape = Shape { rows, dims: 10, element: Scalar::F32 };
    let request = Request::Kmeans(kmeans::Options { max_iter: 20, ..kmeans::Options::new(clusters) });
    catalogue.monitor.note(format_args!("running {request}, on {shape} in {clusters} blobs"));
    let source = Arc::new(Table::blobs(shape, clusters as u64, 4.0, Draws::new(0)));

    let estimates = estimate::of_workload(
        &request,
        &Input::Rows(source.clone()),
        &devices,
        &estimate::Inquiry::default(),
        catalogue,
    )?;
    let planning = Planning {
        platform: fleet::resolve(&Fleet::one_host(devices), catalogue)?,
        strategy: Strategy::Planned,
        saved: None,
    };
    let options = RunOptions { monitor: catalogue.monitor.clone(), ..RunOptions::default() };
    let sink = Sink::memory(&*source);
    Ok(Demo { estimates, run: exec::run_with(options, &request, source, planning, &sink, Instant::now())? })
}
