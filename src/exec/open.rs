//! Turns a plan's members into devices that can run.

use crate::device::cuda::{Card, Context};
use crate::device::{Cpu, Device, EmulatedGpu, FileAccess, Pipeline, RealGpu, host};
use crate::error::{Error, Result};
use crate::model::DeviceKind;
use crate::plan::{Hardware, Plan, Platform};

/// Makes a device of the plan's member at this place.
pub type Opener<'a> = dyn Fn(&Plan, usize, Option<Context>) -> Result<Box<dyn Device>> + 'a;

/// The context of each of this rank's real cards. Opening takes a while, so it can overlap with planning.
pub fn open_cards(platform: &Platform) -> Result<Vec<Option<Context>>> {
    let mut contexts = vec![None; platform.members.len()];
    for parts in platform.by_card() {
        let local = parts.iter().find(|member| platform.is_local(**member));
        let Some(DeviceKind::Gpu(card)) = local.map(|member| &platform.members[*member].spec.kind) else { continue };
        // Ranks that share a card all split it the same way, and each keeps its own parts.
        let sizes = Vec::from_iter(parts.iter().filter_map(|member| Some(platform.members[*member].model()?.sms())));
        for (member, context) in parts.into_iter().zip(Context::partitions(Card::at(*card)?, &sizes)?) {
            contexts[member] = platform.is_local(member).then_some(context);
        }
    }
    Ok(contexts)
}

/// Refuses a platform that is good for planning only.
pub fn check_runnable(platform: &Platform) -> Result<()> {
    let hosts = platform.hosts.len();
    if hosts != platform.ranks.count() {
        return Err(Error::input(format!("the fleet has {hosts} hosts, so start a rank on each: mpirun -n {hosts}")));
    }
    match platform.members.iter().find(|member| matches!(member.spec.kind, DeviceKind::Model(_))) {
        Some(member) => Err(Error::input(format!(
            "{0} is only a model; run on a real card with gpu:0, or emulate this one with sim:{0}",
            member.spec
        ))),
        None => Ok(()),
    }
}

pub fn open_device(plan: &Plan, index: usize, context: Option<Context>) -> Result<Box<dyn Device>> {
    let member = &plan.platform.members[index];
    Ok(match (&member.hardware, plan.layouts[index], context) {
        (Hardware::Gpu { model, .. }, Some(layout), Some(context)) => {
            Box::new(Pipeline::new(RealGpu::new(context, file_access(plan))?, (**model).clone(), layout))
        }
        (Hardware::Gpu { model, .. }, Some(layout), None) => {
            Box::new(Pipeline::new(EmulatedGpu::default(), (**model).clone(), layout))
        }
        (Hardware::Cpu { threads }, ..) => Box::new(Cpu::new(*threads)?),
        (Hardware::Gpu { .. }, None, _) => return Err(Error::failure("a card has no memory layout")),
    })
}

/// Pinned pages count against the host's limit, and mapped ones only by their page tables. A file that the machine
/// cannot cache comes from storage, and gains nothing by either.
fn file_access(Plan { platform, sweeps, .. }: &Plan) -> FileAccess {
    const MAPPED_BYTES_A_TABLE_BYTE: u64 = 512;
    let rows: u64 = platform.local_members().map(|member| sweeps[0].split[member]).sum();
    let limit = platform.hosts[platform.ranks.index()].memory.unwrap_or_else(host::memory).0;
    match rows * sweeps[0].shape.row_bytes() {
        bytes if bytes <= limit / 4 * 3 => FileAccess::Pin,
        bytes if bytes <= host::memory().0 && bytes / MAPPED_BYTES_A_TABLE_BYTE <= limit / 8 => FileAccess::Map,
        _ => FileAccess::Read,
    }
}
