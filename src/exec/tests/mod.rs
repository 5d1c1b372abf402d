//! Faults and ranks, through test doubles. Every result must have the bytes of an undisturbed run on one CPU.

mod claimed;
mod devices;
#[cfg(target_env = "gnu")]
mod growth;
mod loops;
mod ranks;

use std::fs;
use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use super::{Planning, RunOptions, RunSummary, run_with};
use crate::backend::{Hardware, Member};
use crate::data::{Shape, Sink, Source, Table};
use crate::device::faulty::{Faulty, Flaw};
use crate::device::{Cpu, Device, Pipeline};
use crate::error::Result;
use crate::launch::Scalar;
use crate::model::{DeviceKind, DeviceSpec, GpuModel};
use crate::plan::{HostLimits, Plan, Platform, Strategy};
use crate::random::Draws;
use crate::ranks::Ranks;
use crate::units::{Bytes, MIB};
use crate::workload::{Request, Summary, kmeans};

const SHAPE: Shape = Shape { rows: 3001, dims: 3, element: Scalar::F32 };

fn rows() -> Arc<dyn Source> {
    Arc::new(Table::blobs(SHAPE, 5, 1.0, Draws::new(1)))
}

/// It counts changed labels and adds up distances, so a row that is collected twice or never will show.
fn request() -> Request {
    Request::Kmeans(kmeans::Options { tol: 0.0, max_changed: Some(0.02), n_init: Some(2), ..kmeans::Options::new(5) })
}

/// With these devices on each rank.
fn platform(hosts: &[&[&str]], ranks: &Ranks) -> Platform {
    let member = |host: usize, spec: &str| {
        let spec: DeviceSpec = spec.parse().unwrap();
        let hardware = match &spec.kind {
            DeviceKind::Emulated(name) => Hardware::of_card(
                GpuModel::built_in(name).unwrap().partition(1).unwrap(),
                spec.memory.unwrap_or(Bytes(MIB)),
            ),
            _ => Hardware { threads: 1, ..Hardware::default() },
        };
        Member { spec, hardware, host }
    };
    let members = hosts.iter().enumerate().flat_map(|(host, specs)| specs.iter().map(move |spec| member(host, spec)));
    let host = HostLimits { storage: HostLimits::USUAL_STORAGE, ..HostLimits::default() };
    Platform { members: members.collect(), hosts: vec![host; hosts.len()], ranks: ranks.clone(), ..Platform::default() }
}

fn open_with(flaws: &[(usize, Flaw)], plan: &Plan, index: usize) -> Result<Box<dyn Device>> {
    let flaw = flaws.iter().find(|(flawed, _)| *flawed == index);
    let (flaw, layout) = (flaw.map_or(Flaw::Has(u64::MAX), |(_, flaw)| *flaw), plan.layouts[index]);
    Ok(match plan.platform.members[index].model() {
        Some(model) => Box::new(Pipeline::new(Faulty::new(flaw), model.clone(), layout)),
        None => Box::new(Cpu::new(layout.threads, &plan.platform.resources.devices)?),
    })
}

/// The split starts even, so that every device has rows.
fn run(platform: Platform, source: Arc<dyn Source>, run_options: RunOptions, folder: &Path) -> Result<RunSummary> {
    let planning = Planning { platform, strategy: Strategy::Even, saved: None };
    run_with(run_options, &request(), source, planning, &Sink::Folder(folder.into()), Instant::now())
}

fn files(folder: &Path) -> [Vec<u8>; 2] {
    [kmeans::CENTRES, crate::workload::LABELS].map(|name| fs::read(folder.join(name)).unwrap())
}

#[track_caller]
fn assert_undisturbed(summary: &Summary, folder: &Path) {
    static UNDISTURBED: LazyLock<(Summary, [Vec<u8>; 2])> = LazyLock::new(|| {
        let (folder, alone) = (tempfile::tempdir().unwrap(), platform(&[&["cpu"]], &Ranks::default()));
        (run(alone, rows(), RunOptions::default(), folder.path()).unwrap().result, files(folder.path()))
    });
    assert!(summary.iterations > 3 && summary.converged);
    assert_eq!(*summary, UNDISTURBED.0);
    assert!(files(folder) == UNDISTURBED.1, "the files differ from those of an undisturbed run");
}
