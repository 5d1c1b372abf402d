//! `cpu`: the host's own cores.

mod timing;

use super::{Backend, Catalogue, Hardware, Member, Nature, Opened, Pricer, Quote, Resources};
use crate::device::{self, Device, Layout, host};
use crate::error::Result;
use crate::model::{DeviceKind, DeviceSpec};
use crate::units::Bytes;
use crate::workload::{ExpectedPass, Forecast};

/// Half of the memory keeps decoded rows and sorted runs, and the allocator needs some slack.
const ALLOWED_BYTES_A_BUFFER_BYTE: u64 = 4;

pub struct Cpu;

impl Backend for Cpu {
    fn serves(&self, kind: &DeviceKind) -> bool {
        *kind == DeviceKind::Cpu
    }

    fn nature(&self) -> Nature {
        Nature::Host
    }

    fn hardware(&self, spec: &DeviceSpec, accelerators: usize, _: &Catalogue) -> Result<Hardware> {
        let threads =
            spec.threads.map_or_else(|| host::threads().saturating_sub(accelerators).max(1), |count| count as usize);
        Ok(Hardware { description: format!("{threads} CPU threads"), threads, ..Hardware::default() })
    }

    /// As many threads as the host's memory has room for, and at least one. Shorter blocks would not do instead, since
    /// a sort pays the square of their number.
    fn layout(&self, hardware: &Hardware, forecast: &Forecast, host_allowance: Option<Bytes>) -> Result<Layout> {
        let room = host_allowance.map_or(u64::MAX, |allowance| allowance.0 / ALLOWED_BYTES_A_BUFFER_BYTE);
        let bytes =
            |pass: &ExpectedPass, threads| pass.outline().cpu_bytes(pass.work.cpu_rows(pass.rows, threads), threads);
        let fits = |threads: &usize| forecast.passes.iter().all(|pass| bytes(pass, *threads as u64).0 <= room);
        Ok(Layout { threads: (1..=hardware.threads).rev().find(fits).unwrap_or(1), ..Layout::default() })
    }

    fn pricer<'a>(&self, quote: Quote<'a>) -> Box<dyn Pricer + 'a> {
        Box::new(timing::Timer(quote))
    }

    fn open(&self, members: &[(&Member, bool)], resources: &Resources) -> Result<Vec<Box<dyn Opened>>> {
        let open = |_| {
            let devices = resources.devices.clone();
            Box::new(move |layout: Layout| Ok(Box::new(device::Cpu::new(layout.threads, &devices)?) as Box<dyn Device>))
                as _
        };
        Ok(members.iter().filter(|(_, is_local)| *is_local).map(open).collect())
    }
}
