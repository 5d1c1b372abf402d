//! Costs x fleet -> plan: how many rows each device takes, so that all finish together.

mod alike;
mod assumptions;
mod bill;
mod chores;
mod costs;
mod host_rates;
mod ladders;
mod network;
mod planner;
mod platform;
mod pricer;
mod program;
mod rent;
mod saved;
mod search;
mod split;
mod summary;
#[cfg(test)]
mod tests;
mod total;
mod turns;
mod usual_host;

pub use chores::{Chores, Elapsed};
pub use costs::{Costs, DeviceCost};
#[cfg(test)]
pub use costs::{PerRow, SharedCost};
pub use network::measure_network;
pub use planner::{Plan, Sweeping};
pub use platform::{Bottleneck, HostLimits, Platform, SharedResource};
pub use rent::{Choice, Kind, Offer, Rental};
pub use saved::{SavedPlan, fingerprint};
pub use split::{Slabs, Strategy};
pub use summary::{DeviceShare, NetworkCost, PlanSummary};
