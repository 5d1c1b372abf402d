//! The user's own kernels and MapReduce, described by a `job.yaml`. The built-in applications are such jobs.

mod apps;
mod arguments;
mod broadcast;
mod code;
mod declared;
mod direct;
mod file;
mod formula;
mod gathering;
mod inputs;
mod mapreduce;
mod options;
mod outputs;
mod reduction;
mod run;
mod settings;
mod write_behind;

pub use options::{Options, app_names, is_job};
