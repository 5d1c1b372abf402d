//! Costs x fleet -> plan: how many rows each device takes, so that all finish together.

mod alike;
mod assumptions;
mod batching;
mod bill;
mod chores;
mod chunks;
mod costs;
mod ladders;
mod layout;
mod network;
mod planner;
mod platform;
mod price;
mod price_cpu;
mod pricer;
mod program;
mod rent;
mod sample_launch;
mod saved;
mod search;
mod split;
mod summary;
#[cfg(test)]
mod tests;
mod threads;
mod total;
mod turns;
mod usual_host;

pub use batching::{first_batch, lane_room, typical_batch};
pub use chores::{Chores, Elapsed};
pub use chunks::{OUTPUT_LANES, STREAM_LANES};
#[cfg(test)]
pub use costs::PerRow;
pub use costs::{Costs, DeviceCost};
pub use layout::Layout;
pub use network::measure_network;
pub use planner::{Plan, Sweeping};
pub use platform::{Bottleneck, Hardware, HostLimits, Member, Platform, RealCard, SharedResource};
pub use price_cpu::price_cpu;
pub use rent::{Choice, Kind, Offer, Rental};
pub use sample_launch::{Residence, SampleLaunch};
pub use saved::{SavedPlan, fingerprint};
pub use split::{Slabs, Strategy};
pub use summary::{DeviceShare, NetworkCost, PlanSummary};
