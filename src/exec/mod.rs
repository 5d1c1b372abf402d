//! Runs a plan: hands each pass to the devices, merges what they return, corrects the split and outlasts faults.

mod balance;
mod checkpoint;
mod deadline;
mod delivery;
mod executor;
mod identity;
mod keeper;
mod open;
mod placement;
mod record;
mod run;
mod shares;
mod stopwatch;
mod stored_report;
mod summary;
#[cfg(test)]
mod tests;
mod timeline;
mod workers;

pub use checkpoint::Checkpoint;
pub use keeper::Keeping;
pub use run::{Planning, RunOptions, run_with, start};
pub use stored_report::StoredReport;
pub use summary::{Measured, Published, RunSummary};
pub use timeline::{Timeline, TracedPass};
