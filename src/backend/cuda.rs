//! `gpu:N`: a real card, or a partition of one, through NVIDIA's driver.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use super::{Backend, Catalogue, Hardware, Member, Nature, Opened, OpeningTimes, RealCard, Resources};
use crate::data::Source;
use crate::device::cuda::{Card, Context, usable_memory};
use crate::device::{Device, FileAccess, Files, Gpu, Layout, OpenCard, Pipeline, RealGpu, WorkDone, WorkOrder};
use crate::error::{Error, Result};
use crate::model::{DeviceKind, DeviceSpec};
use crate::units::{Bytes, Seconds};
use crate::workload::{CardPass, Pass};

/// A device with no cap keeps a run's smaller buffers for the next, within this share of its memory.
const MEMORY_PER_KEPT: u64 = 128;

pub struct Cuda;

impl Cuda {
    /// Also those that cannot be used.
    pub fn cards() -> Vec<&'static Card> {
        Card::all().unwrap_or_default().iter().collect()
    }

    /// Warns of each card that is left out, and of a driver that hides them all.
    pub fn usable_of(cards: Vec<&Card>, catalogue: &Catalogue) -> Vec<DeviceSpec> {
        if let Some(fault) = Card::driver_fault() {
            catalogue.monitor.warn(format_args!("no GPU is used: {fault}"));
        }
        for (index, cause) in Card::unreadable() {
            catalogue.monitor.warn(format_args!("gpu:{index} is left out: {cause}"));
        }
        let usable = cards.into_iter().filter(|card| is_usable(card, catalogue));
        usable.map(|card| DeviceSpec::new(DeviceKind::Gpu(card.index))).collect()
    }
}

/// Says why, if it is not. A card that has no model yet is calibrated, since that may be what fails.
pub fn is_usable(card: &Card, catalogue: &Catalogue) -> bool {
    let warn =
        |cause: &Error| catalogue.monitor.warn(format_args!("gpu:{} ({}) is left out: {cause}", card.index, card.name));
    room_on(card, catalogue).and_then(|_| catalogue.model_of(card)).inspect_err(warn).is_ok()
}

fn room_on(card: &Card, catalogue: &Catalogue) -> Result<Bytes> {
    usable_memory(card, catalogue.resources.devices.find(&card.uuid))
}

fn card_of(spec: &DeviceSpec) -> Result<&'static Card> {
    match spec.kind {
        DeviceKind::Gpu(index) => Card::at(index),
        _ => Err(Error::failure(format!("{spec} is no real card"))),
    }
}

impl Backend for Cuda {
    fn serves(&self, kind: &DeviceKind) -> bool {
        matches!(kind, DeviceKind::Gpu(_))
    }

    fn nature(&self) -> Nature {
        Nature::Accelerator
    }

    fn discover(&self, catalogue: &Catalogue) -> Vec<DeviceSpec> {
        Self::usable_of(Self::cards(), catalogue)
    }

    fn hardware(&self, spec: &DeviceSpec, _: usize, catalogue: &Catalogue) -> Result<Hardware> {
        // First, since a card that cannot be used cannot be calibrated either, and this says why.
        let (card, usable) = card_of(spec).and_then(|card| Ok((card, room_on(card, catalogue)?)))?;
        let Card { uuid, board_uuid: board, has_watchdog, .. } = card.clone();
        let hardware = Hardware::of_card(catalogue.gpu_model(spec)?, spec.memory.map_or(usable, |cap| cap.min(usable)));
        Ok(Hardware { card: Some(RealCard { uuid, board, usable, has_watchdog }), ..hardware })
    }

    fn time_opening(&self, member: &Member) -> Option<OpeningTimes> {
        let (card, start) = (card_of(&member.spec).ok().filter(|card| !card.is_open())?, Instant::now());
        let (context, opening) = (Context::whole(card).ok()?, Seconds::since(start));
        drop(context);
        Some(OpeningTimes { driver: Card::driver_start(), opening, closing: Seconds::since(start) - opening })
    }

    fn open(&self, members: &[(&Member, bool)], Resources { devices, .. }: &Resources) -> Result<Vec<Box<dyn Opened>>> {
        let (count, mut opened) = (members.iter().filter(|(_, is_local)| *is_local).count(), Vec::new());
        let (uuid_of, mut placed) =
            (|member: &Member| member.hardware.card.clone().map(|card| card.uuid), BTreeMap::new());
        let files = Files::default();
        for (member, is_local) in members {
            // Ranks that share a card all split it the same way, and each keeps its own parts.
            let place: &mut usize = placed.entry(uuid_of(member)).or_default();
            *place += 1;
            if !is_local {
                continue;
            }
            let parts = members.iter().filter(|(other, _)| uuid_of(other) == uuid_of(member));
            let (card, sizes) =
                (card_of(&member.spec)?, Vec::from_iter(parts.filter_map(|(part, _)| Some(part.model()?.sms()))));
            let (split, whole) =
                (format!("{} as {sizes:?}", card.uuid), devices.shared(&card.uuid, || Context::whole(card)));
            let gpu = match whole.and_then(|_| devices.shared(&split, || Context::partitions(card, &sizes))) {
                Err(wrong_sizes) if wrong_sizes.is_bad_input() => return Err(wrong_sizes),
                contexts => contexts.and_then(|contexts| {
                    devices.lease(&format!("{split}, part {place} of {count}"), || {
                        OpenCard::new(&contexts[*place - 1], count)
                    })
                }),
            };
            let uncapped = member.hardware.memory.filter(|_| member.spec.memory.is_none());
            let gpu = gpu.map(|card| {
                RealGpu::new(card, files.clone()).keeping(uncapped.map_or(0, |memory| memory.0 / MEMORY_PER_KEPT))
            });
            opened.push(Box::new(Waiting { gpu, hardware: member.hardware.clone() }) as _);
        }
        Ok(opened)
    }
}

struct Waiting {
    gpu: Result<RealGpu>,
    hardware: Hardware,
}

impl Opened for Waiting {
    fn expect_rows(&mut self, source: &Arc<dyn Source>, rows: &Range<u64>) {
        self.gpu.iter().for_each(|gpu| gpu.pin_early(source, rows));
    }

    /// Compiles its kernels. A fault is met again in the pass, which can go on without the card.
    fn expect(&mut self, pass: &Arc<dyn Pass>) {
        let launches = self.hardware.target().and_then(|target| CardPass::new(&**pass, target)?.some_launches());
        if let (Ok(gpu), Ok(launches)) = (&mut self.gpu, launches) {
            _ = gpu.prepare_launches(&launches);
        }
    }

    fn into_device(self: Box<Self>, layout: Layout, access: FileAccess) -> Result<Box<dyn Device>> {
        Ok(match self.gpu {
            Ok(gpu) => {
                Box::new(Pipeline::new(gpu.with_file_access(access), self.hardware.target()?.gpu.clone(), layout))
            }
            Err(cause) => Box::new(Unopened(cause)),
        })
    }
}

/// A card that could not be opened. It fails its first pass, and so is dropped like one that fails later.
struct Unopened(Error);

impl Device for Unopened {
    fn run(&mut self, _: &WorkOrder) -> Result<WorkDone> {
        Err(self.0.clone())
    }
}
