//! The library's surface: builders that set options by name, and results as plain structs.

mod data;
mod kernel;
mod results;
mod workload;

pub use data::{Data, DataView, Element};
pub use kernel::{Estimate, Kernel};
pub use results::{Plan, Run, Share};
pub use workload::Workload;
