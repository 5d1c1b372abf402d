//! Turns a plan's members into devices that can run.

use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};

use crate::backend::{BACKENDS, Nature, Opened};
use crate::device::{Device, FileAccess, host};
use crate::error::{Error, Result};
use crate::plan::{Plan, Platform};
use crate::workload::{Forecast, Pass};

/// Makes a device of the plan's member at this place.
pub type Opener<'a> = dyn Fn(&Plan, usize, Box<dyn Opened>) -> Result<Box<dyn Device>> + 'a;

/// This rank's members, each with its place.
type Members = Vec<(usize, Box<dyn Opened>)>;

/// Opens this rank's devices and compiles for them, on a thread of its own so that reading and planning can go on.
pub struct Opening {
    expected: Sender<Arc<dyn Pass>>,
    thread: JoinHandle<Result<Members>>,
}

impl Opening {
    pub fn start(platform: Platform) -> Self {
        let (expected, passes) = mpsc::channel();
        let open = move || {
            let mut members = open_members(&platform)?;
            for pass in passes {
                members.iter_mut().for_each(|(_, member)| member.expect(&pass));
            }
            Ok(members)
        };
        Self { expected, thread: thread::spawn(open) }
    }

    /// Passes that keep no rows are left out, since they prepare themselves.
    pub fn compile(&self, forecast: &Forecast) {
        let passes = forecast.passes.iter().filter(|pass| pass.outline().keeps_rows());
        passes.for_each(|pass| _ = self.expected.send(pass.work.clone()));
    }

    pub fn finish(self) -> Result<Members> {
        drop(self.expected);
        self.thread.join().map_err(|_| Error::device("opening the devices failed"))?
    }
}

pub(super) fn open_members(platform: &Platform) -> Result<Members> {
    let mut opened = Vec::new();
    for (place, backend) in BACKENDS.iter().enumerate() {
        let serving = |index: usize| BACKENDS.iter().position(|each| each.serves(&platform.members[index].spec.kind));
        let is_served = |index: &usize| serving(*index) == Some(place);
        let served = || (0..platform.members.len()).filter(is_served);
        let members = Vec::from_iter(served().map(|index| (&platform.members[index], platform.is_local(index))));
        if !members.is_empty() {
            opened.extend(
                served().filter(|index| platform.is_local(*index)).zip(backend.open(&members, &platform.resources)?),
            );
        }
    }
    Ok(opened)
}

/// Refuses a platform that is good for planning only.
pub fn check_runnable(platform: &Platform) -> Result<()> {
    let hosts = platform.hosts.len();
    if hosts != platform.ranks.count() {
        return Err(Error::input(format!("the fleet has {hosts} hosts, so start a rank on each: mpirun -n {hosts}")));
    }
    match platform.members.iter().find(|member| member.is(Nature::Described)) {
        Some(member) => Err(Error::input(format!(
            "{0} is only a model; run on a real card with gpu:0, or emulate this one with sim:{0}",
            member.spec
        ))),
        None => Ok(()),
    }
}

pub fn open_device(plan: &Plan, index: usize, opened: Box<dyn Opened>) -> Result<Box<dyn Device>> {
    opened.into_device(plan.layouts[index], file_access(plan))
}

/// Pinned pages count against the host's limit, and mapped ones only by their page tables. A file that the machine
/// cannot cache comes from storage, and gains nothing by either.
fn file_access(Plan { platform, sweeps, .. }: &Plan) -> FileAccess {
    const MAPPED_BYTES_A_TABLE_BYTE: u64 = 512;
    if platform.members.iter().all(|member| !member.is(Nature::Accelerator)) {
        return FileAccess::Read;
    }
    let rows: u64 = platform.local_members().map(|member| sweeps[0].split[member]).sum();
    let limit = platform.hosts[platform.ranks.index()].memory.unwrap_or_else(host::memory).0;
    // A single pass needs most of it for its outputs.
    let pinnable = limit / 4 * if sweeps[0].times > 1 { 3 } else { 1 };
    match rows * sweeps[0].shape.row_bytes() {
        bytes if bytes <= pinnable => FileAccess::Pin,
        bytes if bytes <= host::memory().0 && bytes / MAPPED_BYTES_A_TABLE_BYTE <= limit / 8 => FileAccess::Map,
        _ => FileAccess::Read,
    }
}
