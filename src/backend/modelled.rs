//! Cards that are known by a model alone: `sim:h100`, whose kernels the interpreter runs, and `h100`, which is only
//! planned for.

use super::{Backend, Catalogue, Hardware, Member, Nature, Opened, Resources};
use crate::device::cuda::less_the_drivers;
use crate::device::{Device, EmulatedGpu, Pipeline};
use crate::error::{Error, Result};
use crate::model::{DeviceKind, DeviceSpec};

pub struct Emulated;
pub struct Described;

impl Backend for Emulated {
    fn serves(&self, kind: &DeviceKind) -> bool {
        matches!(kind, DeviceKind::Emulated(_))
    }

    fn nature(&self) -> Nature {
        Nature::Emulated
    }

    fn hardware(&self, spec: &DeviceSpec, accelerators: usize, catalogue: &Catalogue) -> Result<Hardware> {
        Described.hardware(spec, accelerators, catalogue)
    }

    fn open(&self, members: &[(&Member, bool)], _: &Resources) -> Result<Vec<Box<dyn Opened>>> {
        let open = |(member, _): &(&Member, bool)| {
            let model = member.hardware.target()?.gpu.clone();
            Ok(Box::new(|layout| Ok(Box::new(Pipeline::new(EmulatedGpu::default(), model, layout)) as Box<dyn Device>))
                as _)
        };
        members.iter().filter(|(_, is_local)| *is_local).map(open).collect()
    }
}

impl Backend for Described {
    fn serves(&self, kind: &DeviceKind) -> bool {
        matches!(kind, DeviceKind::Model(_))
    }

    fn nature(&self) -> Nature {
        Nature::Described
    }

    fn hardware(&self, spec: &DeviceSpec, _: usize, catalogue: &Catalogue) -> Result<Hardware> {
        let model = catalogue.gpu_model(spec)?;
        let usable = less_the_drivers(model.memory());
        Ok(Hardware::of_card(model, spec.memory.map_or(usable, |cap| cap.min(usable))))
    }

    fn open(&self, _: &[(&Member, bool)], _: &Resources) -> Result<Vec<Box<dyn Opened>>> {
        Err(Error::failure("a model cannot be opened"))
    }
}
