//! Turns a plan's members into devices that can run.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};

use crate::backend::{BACKENDS, Nature, Opened};
use crate::data::Source;
use crate::device::{Device, FileAccess, host};
use crate::error::{Error, Result};
use crate::plan::{HostLimits, Plan, Platform};
use crate::units::{Bytes, GIB};
use crate::workload::{Forecast, Pass};

/// Makes a device of the plan's member at this place.
pub type Opener<'a> = dyn Fn(&Plan, usize, Box<dyn Opened>) -> Result<Box<dyn Device>> + 'a;

/// This rank's members, each with its place.
type Members = Vec<(usize, Box<dyn Opened>)>;

/// Opens this rank's devices and compiles for them, on a thread of its own so that reading and planning can go on.
pub struct Opening {
    expected: Sender<Arc<dyn Pass>>,
    is_reading: Arc<AtomicBool>,
    thread: JoinHandle<Result<Members>>,
}

impl Opening {
    /// Every pass will take the rows that are `reread`.
    pub fn start(platform: Platform, reread: Option<&Arc<dyn Source>>) -> Self {
        let ((expected, passes), is_reading) = (mpsc::channel(), Arc::new(AtomicBool::new(true)));
        let file = reread.map(|rows| rows.stored().unwrap_or(rows).clone());
        let (file, goes_on) =
            (file.filter(|file| platform.pins_early(Bytes(file.shape().bytes()))), is_reading.clone());
        let open = move || {
            let mut members = open_members(&platform)?;
            file.iter().for_each(|file| expect_rows(&mut members, file, &goes_on));
            for pass in passes {
                members.iter_mut().for_each(|(_, member)| member.expect(&pass));
            }
            Ok(members)
        };
        Self { expected, is_reading, thread: thread::spawn(open) }
    }

    /// Passes that keep no rows are left out, since they prepare themselves.
    pub fn compile(&self, forecast: &Forecast) {
        self.is_reading.store(false, Relaxed);
        let passes = forecast.passes.iter().filter(|pass| pass.outline().keeps_rows());
        passes.for_each(|pass| _ = self.expected.send(pass.work.clone()));
    }

    pub fn finish(self) -> Result<Members> {
        self.is_reading.store(false, Relaxed);
        drop(self.expected);
        self.thread.join().map_err(|_| Error::device("opening the devices failed"))?
    }
}

/// A part at a time, so that neither a plan nor an error in the data waits for all.
fn expect_rows(members: &mut Members, file: &Arc<dyn Source>, goes_on: &AtomicBool) {
    let (all, each) = (file.shape().rows, GIB.div_ceil(file.shape().row_bytes()));
    for first in (0..all).step_by(each as usize).take_while(|_| goes_on.load(Relaxed)) {
        members.iter_mut().for_each(|(_, member)| member.expect_rows(file, &(first..all.min(first + each))));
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
    let limit = platform.hosts[platform.ranks.index()].memory.unwrap_or_else(host::memory);
    match rows * sweeps[0].stored_row_bytes {
        bytes if bytes <= HostLimits::pinnable(limit, sweeps[0].times > 1).0 => FileAccess::Pin,
        bytes if bytes <= host::memory().0 && bytes / MAPPED_BYTES_A_TABLE_BYTE <= limit.0 / 8 => FileAccess::Map,
        _ => FileAccess::Read,
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;
    use crate::data::{Noise, Shape};
    use crate::device::Layout;
    use crate::launch::Scalar;

    /// It passes on the rows that it is to expect, and ends the reading at a given one.
    struct Card(Sender<Range<u64>>, u64, Arc<AtomicBool>);

    impl Opened for Card {
        fn expect_rows(&mut self, _: &Arc<dyn Source>, rows: &Range<u64>) {
            self.0.send(rows.clone()).unwrap();
            self.2.store(!rows.contains(&self.1), Relaxed);
        }

        fn into_device(self: Box<Self>, _: Layout, _: FileAccess) -> Result<Box<dyn Device>> {
            unreachable!("nothing runs")
        }
    }

    #[test]
    fn rows_are_expected_a_part_at_a_time_until_they_have_been_read() {
        let file: Arc<dyn Source> = Arc::new(Noise::new(Shape { rows: 2500, dims: 1 << 18, element: Scalar::F32 }));
        let parts = [0..1024, 1024..2048, 2048..2500];
        for (last, count) in [(1500, 2), (u64::MAX, 3)] {
            let ((sender, expected), goes_on) = (mpsc::channel(), Arc::new(AtomicBool::new(true)));
            expect_rows(&mut vec![(0, Box::new(Card(sender, last, goes_on.clone())))], &file, &goes_on);
            assert_eq!(Vec::from_iter(expected), parts[..count]);
        }
    }
}
