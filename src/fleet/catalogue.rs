//! The hardware behind a device's name.

use std::path::Path;

use parking_lot::Mutex;

use crate::calibrate;
use crate::device::cuda::{Card, less_the_drivers, usable_memory};
use crate::device::host;
use crate::error::{Error, Result};
use crate::model::{DeviceKind, DeviceSpec, GpuModel};
use crate::monitor::Monitor;
use crate::plan::Hardware;

/// It reads each model once, since a large fleet names the same few many times. A file may change between two calls of
/// the library, so each call has a catalogue of its own.
pub struct Catalogue {
    pub monitor: Monitor,
    known: Mutex<Vec<(DeviceKind, GpuModel)>>,
}

impl Catalogue {
    pub fn new(monitor: &Monitor) -> Self {
        Self { monitor: monitor.clone(), known: Mutex::default() }
    }

    fn whole_model(&self, kind: &DeviceKind) -> Result<GpuModel> {
        if let Some((_, model)) = self.known.lock().iter().find(|(known, _)| known == kind) {
            return Ok(model.clone());
        }
        let is_path =
            |name: &str| name.contains(['.', '/']) || (GpuModel::built_in(name).is_err() && Path::new(name).is_file());
        let model = match kind {
            DeviceKind::Gpu(index) => calibrate::model_of(Card::at(*index)?, &self.monitor)?,
            DeviceKind::Model(name) | DeviceKind::Emulated(name) if is_path(name) => GpuModel::load(Path::new(name))?,
            DeviceKind::Model(name) | DeviceKind::Emulated(name) => GpuModel::built_in(name).map_err(|error| {
                Error::input(format!("unknown device: {error}; there are also cpu, gpu:N and sim:MODEL"))
            })?,
            DeviceKind::Cpu => {
                return Err(Error::input("a kernel runs on a GPU; name a model such as h100, or a card such as gpu:0"));
            }
        };
        self.known.lock().push((kind.clone(), model.clone()));
        Ok(model)
    }

    pub fn gpu_model(&self, spec: &DeviceSpec) -> Result<GpuModel> {
        let mut model = self.whole_model(&spec.kind)?;
        if let Some(link) = spec.link {
            model = model.with_host_link(link, link);
        }
        spec.sms.map_or(Ok(model.clone()), |sms| model.partition(sms))
    }

    pub fn hardware(&self, spec: &DeviceSpec, cards: usize) -> Result<Hardware> {
        if spec.kind == DeviceKind::Cpu {
            return Ok(Hardware::Cpu { threads: cpu_threads(spec, cards) });
        }
        // First, since a card that cannot be used cannot be calibrated either, and this says why.
        let on_card =
            if let DeviceKind::Gpu(index) = spec.kind { Some(usable_memory(Card::at(index)?)?) } else { None };
        let model = self.gpu_model(spec)?;
        let usable = on_card.unwrap_or_else(|| less_the_drivers(model.memory()));
        Ok(Hardware::Gpu { memory: spec.memory.map_or(usable, |cap| cap.min(usable)), model: Box::new(model) })
    }
}

/// `cards` real cards each need a core to feed them.
pub fn cpu_threads(spec: &DeviceSpec, cards: usize) -> usize {
    spec.threads.map_or(host::threads().saturating_sub(cards).max(1), |threads| threads as usize)
}
