//! The kinds of device. A back end discovers, prices and opens its own, and says which work they can take.

mod catalogue;
mod cpu;
mod cuda;
mod fpga;
mod hardware;
mod modelled;

use std::ops::Range;
use std::sync::Arc;

pub use catalogue::{Catalogue, Resources};
pub use cuda::{Cuda, is_usable};
pub use hardware::{Hardware, Member, RealCard};
use serde::{Deserialize, Serialize};

use crate::data::Source;
use crate::device::{CardPricer, Device, DeviceCost, FileAccess, Layout, PricedFor, Prices};
use crate::error::Result;
use crate::model::{DeviceKind, DeviceSpec};
use crate::units::{Bytes, Seconds};
use crate::workload::{ExpectedPass, Forecast, Input, Pass};

/// The first that serves a device has it.
pub const BACKENDS: &[&dyn Backend] =
    &[&cpu::Cpu, &Cuda, &modelled::Emulated, &modelled::Described, &fpga::SIMULATED, &fpga::DESCRIBED];

pub fn backend_of(spec: &DeviceSpec) -> &'static dyn Backend {
    *BACKENDS.iter().find(|backend| backend.serves(&spec.kind)).expect("every kind of device has a back end")
}

/// The CPU, if no device was found.
pub fn or_cpu(found: Vec<DeviceSpec>) -> Vec<DeviceSpec> {
    if found.is_empty() { vec![DeviceSpec::new(DeviceKind::Cpu)] } else { found }
}

pub trait Backend: Sync {
    fn serves(&self, kind: &DeviceKind) -> bool;

    fn nature(&self) -> Nature;

    /// False if its devices have only some operations, so that their refusing a pass is no sign of a fault in it.
    fn runs_any_pass(&self) -> bool {
        true
    }

    /// The devices on this machine that a run takes when none is named.
    fn discover(&self, _catalogue: &Catalogue) -> Vec<DeviceSpec> {
        Vec::new()
    }

    /// The host has so many `accelerators` in all.
    fn hardware(&self, spec: &DeviceSpec, accelerators: usize, catalogue: &Catalogue) -> Result<Hardware>;

    /// How the device would hold the run's passes, or why it cannot take them. This and the next are as for a card,
    /// unless a back end says otherwise.
    fn layout(&self, hardware: &Hardware, forecast: &Forecast, host_allowance: Option<Bytes>) -> Result<Layout> {
        Layout::new(forecast, hardware.target()?, host_allowance)
    }

    fn pricer<'a>(&self, quote: Quote<'a>) -> Box<dyn Pricer + 'a> {
        Box::new(CardPricer::new(quote.pass, quote.prices, quote.priced_for))
    }

    /// Opens and closes a device of this machine's, to see what that takes. Nothing if it is open, or cannot be opened.
    fn time_opening(&self, _member: &Member) -> Option<OpeningTimes> {
        None
    }

    /// The members of a fleet that it serves, each with whether it is this rank's. Returns those that are.
    fn open(&self, members: &[(&Member, bool)], resources: &Resources) -> Result<Vec<Box<dyn Opened>>>;
}

/// What the rest of the program needs to know of a kind of device.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Nature {
    /// The host's own cores. Their price is timed, and on their own rank.
    Host,
    /// Real hardware that one of the host's cores feeds.
    Accelerator,
    /// It gives right results, and its clock is its model.
    Emulated,
    /// It can be planned for, and not run on.
    Described,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct OpeningTimes {
    /// Starting it, once for all devices.
    pub driver: Seconds,
    pub opening: Seconds,
    pub closing: Seconds,
}

/// What a price is asked for.
#[derive(Clone, Copy)]
pub struct Quote<'a> {
    pub pass: &'a ExpectedPass,
    pub input: &'a Input,
    pub prices: &'a Prices,
    pub priced_for: PricedFor,
    /// Whether other devices share the pass.
    pub has_company: bool,
}

/// Serves devices of one model, from the largest down.
pub trait Pricer: Send {
    /// The cost of one that takes about so many rows.
    fn price(&mut self, hardware: &Hardware, layout: Layout, rows: u64) -> Result<DeviceCost>;

    /// For `estimate`, of a device that has no kernel to show.
    fn basis(&self, _hardware: &Hardware, _rows: u64) -> Result<Basis> {
        Ok(Basis::default())
    }
}

/// What a price rests on.
#[derive(Debug, Default, Serialize)]
pub struct Basis {
    pub bottleneck: &'static str,
    /// If they were counted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cycles: Option<u64>,
    pub assumptions: Vec<String>,
}

impl Pricer for CardPricer<'_> {
    fn price(&mut self, hardware: &Hardware, layout: Layout, rows: u64) -> Result<DeviceCost> {
        self.cost(hardware.target()?.gpu, layout, rows)
    }
}

/// A device that is open, and waits for the plan.
pub trait Opened: Send {
    /// Makes ready to be sent these rows in every pass, while they are still being checked.
    fn expect_rows(&mut self, _source: &Arc<dyn Source>, _rows: &Range<u64>) {}

    /// Makes ready for a pass like this one, while planning goes on.
    fn expect(&mut self, _pass: &Arc<dyn Pass>) {}

    fn into_device(self: Box<Self>, layout: Layout, access: FileAccess) -> Result<Box<dyn Device>>;
}

/// For a back end that has nothing to do before it knows the layout.
impl<F: FnOnce(Layout) -> Result<Box<dyn Device>> + Send> Opened for F {
    fn into_device(self: Box<Self>, layout: Layout, _: FileAccess) -> Result<Box<dyn Device>> {
        self(layout)
    }
}
