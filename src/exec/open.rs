//! Turns a plan's members into devices that can run.

use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};

use crate::device::cuda::{Card, Context};
use crate::device::{Cpu, Device, EmulatedGpu, FileAccess, Gpu, Pipeline, RealGpu, WorkDone, WorkOrder, host};
use crate::error::{Error, Result};
use crate::launch::Launch;
use crate::model::DeviceKind;
use crate::plan::{Hardware, Plan, Platform};
use crate::workload::{CardPass, Forecast, Target};

/// Nothing for a member that is no real card of this rank.
pub type Opened = Option<Result<RealGpu>>;

/// Makes a device of the plan's member at this place.
pub type Opener<'a> = dyn Fn(&Plan, usize, Opened) -> Result<Box<dyn Device>> + 'a;

/// Opens this rank's real cards and compiles for them, on a thread of its own so that reading and planning can go on.
pub struct Opening {
    wanted: Sender<(usize, Vec<Launch>)>,
    thread: JoinHandle<Result<Vec<Opened>>>,
}

impl Opening {
    pub fn start(platform: Platform) -> Self {
        let (wanted, asked) = mpsc::channel::<(usize, Vec<Launch>)>();
        let open = move || {
            let mut cards = open_cards(&platform)?;
            for (member, launches) in asked {
                if let Some(Ok(card)) = &mut cards[member] {
                    // A fault is met again in the pass, which can go on without the card.
                    _ = card.prepare_launches(&launches);
                }
            }
            Ok(cards)
        };
        Self { wanted, thread: thread::spawn(open) }
    }

    /// Passes that keep no rows are left out, since they prepare themselves.
    pub fn compile(&self, platform: &Platform, forecast: &Forecast) {
        for member in local_cards(platform) {
            let Hardware::Gpu { model, memory } = &platform.members[member].hardware else { continue };
            for pass in forecast.passes.iter().filter(|pass| pass.outline().keeps_rows()) {
                let pass = CardPass::new(&*pass.work, Target { gpu: model, memory: *memory });
                if let Ok(chunk) = pass.and_then(|pass| pass.chunk(0..1, 1)) {
                    _ = self.wanted.send((member, chunk.launches));
                }
            }
        }
    }

    /// By member.
    pub fn finish(self) -> Result<Vec<Opened>> {
        drop(self.wanted);
        self.thread.join().map_err(|_| Error::failure("opening the cards failed"))?
    }
}

fn local_cards(platform: &Platform) -> impl Iterator<Item = usize> {
    platform.local_members().filter(|member| platform.members[*member].card.is_some())
}

fn open_cards(platform: &Platform) -> Result<Vec<Opened>> {
    let mut cards = Vec::from_iter(platform.members.iter().map(|_| None));
    let count = local_cards(platform).count();
    for parts in platform.by_card() {
        let local = parts.iter().find(|member| platform.is_local(**member));
        let Some(DeviceKind::Gpu(card)) = local.map(|member| &platform.members[*member].spec.kind) else { continue };
        // Ranks that share a card all split it the same way, and each keeps its own parts.
        let sizes = Vec::from_iter(parts.iter().filter_map(|member| Some(platform.members[*member].model()?.sms())));
        let contexts = match Context::partitions(Card::at(*card)?, &sizes) {
            Err(wrong_sizes) if wrong_sizes.is_bad_input() => return Err(wrong_sizes),
            contexts => contexts,
        };
        for (place, member) in parts.into_iter().enumerate().filter(|(_, member)| platform.is_local(*member)) {
            cards[member] = Some(contexts.clone().and_then(|contexts| RealGpu::new(contexts[place].clone(), count)));
        }
    }
    Ok(cards)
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

pub fn open_device(plan: &Plan, index: usize, card: Opened) -> Result<Box<dyn Device>> {
    let member = &plan.platform.members[index];
    Ok(match (&member.hardware, plan.layouts[index], card) {
        (.., Some(Err(cause))) => Box::new(Unopened(cause)),
        (Hardware::Gpu { model, .. }, Some(layout), Some(Ok(card))) => {
            Box::new(Pipeline::new(card.with_file_access(file_access(plan)), (**model).clone(), layout))
        }
        (Hardware::Gpu { model, .. }, Some(layout), None) => {
            Box::new(Pipeline::new(EmulatedGpu::default(), (**model).clone(), layout))
        }
        (Hardware::Cpu { .. }, ..) => Box::new(Cpu::new(plan.threads[index])?),
        (Hardware::Gpu { .. }, None, _) => return Err(Error::failure("a card has no memory layout")),
    })
}

/// A card that could not be opened. It fails its first job, and so is dropped like one that fails later.
struct Unopened(Error);

impl Device for Unopened {
    fn run(&mut self, _: &WorkOrder) -> Result<WorkDone> {
        Err(self.0.clone())
    }
}

/// Pinned pages count against the host's limit, and mapped ones only by their page tables. A file that the machine
/// cannot cache comes from storage, and gains nothing by either.
fn file_access(Plan { platform, sweeps, .. }: &Plan) -> FileAccess {
    const MAPPED_BYTES_A_TABLE_BYTE: u64 = 512;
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
