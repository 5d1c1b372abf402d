//! The flags that describe one launch, and how a variant amends them.

use std::path::{Path, PathBuf};

use clap::{Args, Command, FromArgMatches};

use crate::error::{Error, Result};
use crate::launch::Dim3;
use crate::timing::CacheState;
use crate::toolkit::CudaSource;
use crate::units::Bytes;

#[derive(Debug, Clone, Default, PartialEq, Args)]
#[command(next_help_heading = "Launch of a kernel")]
pub struct LaunchFlags {
    /// The kernel's name, mangled or not; optional if the file has one kernel
    #[arg(long, value_name = "NAME")]
    pub kernel: Option<String>,
    /// Blocks in the grid
    #[arg(long, value_name = "X[,Y[,Z]]")]
    pub grid: Option<Dim3>,
    /// Threads in a block
    #[arg(long, value_name = "X[,Y[,Z]]")]
    pub block: Option<Dim3>,
    /// Dynamic shared memory of a block
    #[arg(long, value_name = "BYTES")]
    pub shared: Option<Bytes>,
    /// A thread's registers [default: from ptxas, the driver or liveness]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub registers: Option<u32>,
    /// One for each parameter: i32=7, f32[N], f32[N]=0, f32[N]=uniform(0,1), i32[N]=iota(0,1), @file.npy, {ARG, ARG...}
    #[arg(long = "arg", value_name = "ARG")]
    pub args: Vec<String>,
    /// Fill a __device__ or __constant__ variable
    #[arg(long = "symbol", value_name = "NAME=ARG")]
    pub symbols: Vec<String>,
    /// What L2 holds at the start [default: cold]
    #[arg(long)]
    pub cache: Option<CacheState>,
    /// Shared memory's part of its storage with L1 [default: as the driver chooses]
    #[arg(long, value_name = "PERCENT", value_parser = clap::value_parser!(u32).range(0..=100))]
    pub carveout: Option<u32>,
    /// Search this folder for a .cu file's headers
    #[arg(short = 'I', value_name = "DIR")]
    pub includes: Vec<PathBuf>,
    /// Define a macro for a .cu file
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    pub defines: Vec<String>,
}

impl LaunchFlags {
    /// The headers of `source`, and the files of `@file.npy`, whose names end with the argument or a struct's field.
    pub fn files(&self, source: &Path) -> Result<Vec<PathBuf>> {
        let named = self.args.iter().chain(&self.symbols).flat_map(|text| text.split('@').skip(1));
        let named = named.flat_map(|rest| [rest, rest.split([',', '}']).next().unwrap_or(rest)]);
        let source =
            CudaSource { path: source.to_owned(), includes: self.includes.clone(), defines: self.defines.clone() };
        Ok(named.map(|name| name.trim().into()).chain(source.headers()?).collect())
    }

    /// These flags, with those of `variant` in place of their like. Its `--arg`s replace all the others.
    pub fn amended(&self, variant: &str) -> Result<Self> {
        let words = shlex::split(variant).ok_or_else(|| Error::input("a quotation mark is not closed"))?;
        let grammar = Self::augment_args(Command::new("--variant").no_binary_name(true).disable_help_flag(true));
        let new =
            grammar.try_get_matches_from(words).and_then(|found| Self::from_arg_matches(&found)).map_err(|error| {
                Error::input(error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: "))
            })?;
        let old = self.clone();
        Ok(Self {
            kernel: new.kernel.or(old.kernel),
            grid: new.grid.or(old.grid),
            block: new.block.or(old.block),
            shared: new.shared.or(old.shared),
            registers: new.registers.or(old.registers),
            args: if new.args.is_empty() { old.args } else { new.args },
            symbols: redefined(old.symbols, new.symbols),
            cache: new.cache.or(old.cache),
            carveout: new.carveout.or(old.carveout),
            includes: [new.includes, old.includes].concat(),
            defines: redefined(old.defines, new.defines),
        })
    }
}

/// Joins two lists of `NAME=VALUE`, in which the second has the last word.
fn redefined(mut old: Vec<String>, new: Vec<String>) -> Vec<String> {
    old.retain(|earlier| new.iter().all(|later| later.split('=').next() != earlier.split('=').next()));
    [old, new].concat()
}
