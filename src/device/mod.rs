//! Where work runs: real cards, emulated cards and the CPU, behind one trait.

mod backlog;
mod card_memory;
mod chunks;
mod cpu;
pub mod cuda;
mod emulated;
mod gpu;
pub mod host;
mod kernels;
mod layout;
mod open_devices;
mod order;
pub mod pieces;
mod pipeline;
mod price;
mod real;
mod spans;
mod spin_wait;
mod storage;
pub mod trial;
mod watch;

pub use backlog::{Claims, PlannedWork};
pub use card_memory::RealMemory;
pub use chunks::{OUTPUT_LANES, typical_chunk};
pub use cpu::Cpu;
pub use emulated::EmulatedGpu;
pub use gpu::Gpu;
pub use layout::Layout;
pub use open_devices::OpenDevices;
pub use order::{CoreCounts, Device, WorkDone, WorkOrder};
pub use pipeline::Pipeline;
pub use price::{CardPricer, DeviceCost, PerRow, PriceKey, PricedFor, Prices, Residence, SampleLaunch};
pub use real::{FileAccess, Files, OpenCard, RealGpu};
pub use spans::{Activity, Span};
pub use spin_wait::SpinWait;
pub use watch::Watch;

#[cfg(test)]
pub mod conformance;
#[cfg(test)]
pub mod faulty;
