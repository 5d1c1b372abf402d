//! The user's own kernels and MapReduce, described by a `job.yaml`. The built-in applications are such jobs.

mod apps;
mod arguments;
mod broadcast;
mod code;
mod declaration;
mod direct;
mod exact;
mod exact_atomics;
mod file;
mod formula;
mod inputs;
mod launches;
mod looping;
mod mapreduce;
mod options;
mod outputs;
mod reduction;
mod repeat;
mod run;
mod settings;
mod tiles;
mod write_behind;

pub use options::Options;
