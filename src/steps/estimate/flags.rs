//! The flags that describe one launch, and how a variant amends them.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::flags::{Given, flags, parse_choices, parse_from_str};
use crate::launch::Dim3;
use crate::ptx;
use crate::timing::CacheState;
use crate::toolkit::CudaSource;
use crate::units::{Bytes, count};

flags! {
    #[derive(Debug, PartialEq)]
    pub struct LaunchFlags under "Launch of a kernel" {
        /// The kernel's name, mangled or not; optional if the file has one kernel
        kernel: Option<String> => "NAME",
        /// Blocks in the grid; each side may be a formula in the defines
        grid: Option<String> => "X[,Y[,Z]]",
        /// Threads in a block
        block: Option<String> => "X[,Y[,Z]]",
        /// Blocks in a cluster [default: what the kernel requires]
        cluster: Option<Dim3> => "X[,Y[,Z]]",
        /// Launch it cooperatively, so that the whole grid can meet at a barrier
        cooperative: bool,
        /// Dynamic shared memory of a block
        shared: Option<Bytes> => "BYTES",
        /// A thread's registers [default: from ptxas, the driver or liveness]
        registers: Option<u32> => "N".checked(|text| within(text, 1..=u32::MAX)),
        /// One for each parameter: i32=7, f32[N], f32[N]=0, f32[N]=uniform(0,1), i32[N]=iota(0,1), @file.npy, {ARG, ARG...}
        args: Vec<String> => "ARG".named("arg"),
        /// Fill a __device__ or __constant__ variable
        symbols: Vec<String> => "NAME=ARG".named("symbol"),
        /// What L2 holds at the start [default: cold]
        cache: Option<CacheState> => "CACHE",
        /// Shared memory's part of its storage with L1 [default: as the driver chooses]
        carveout: Option<u32> => "PERCENT".checked(|text| within(text, 0..=100)),
        /// Search this folder for a .cu file's headers
        includes: Vec<PathBuf> => "DIR".named("I"),
        /// Define a macro for a .cu file
        defines: Vec<String> => "NAME[=VALUE]".named("D"),
    }
}

const MOST_COMBINATIONS: usize = 4096;

parse_from_str!(Dim3);
parse_choices!(CacheState);

fn within(text: &str, range: RangeInclusive<u32>) -> Result<()> {
    if range.contains(&count(text)?) { Ok(()) } else { Err(Error::input(format!("{text} is not in {range:?}"))) }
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

    /// The value of `--grid` or `--block`, whose sides may be whole-number arithmetic on the defines.
    pub fn shape(&self, flag: &str, text: &str) -> Result<Dim3> {
        let value_of = |word: &'_ str| {
            self.defines
                .iter()
                .rev()
                .find_map(|define| Some(format!("({})", define.strip_prefix(word)?.strip_prefix('=')?)))
        };
        let is_word = |character: char| character.is_alphanumeric() || character == '_';
        let substituted: String = text
            .split_inclusive(|character| !is_word(character))
            .map(|piece| {
                let word = piece.trim_end_matches(|character| !is_word(character));
                value_of(word).map_or_else(|| piece.to_owned(), |value| value + &piece[word.len()..])
            })
            .collect();
        let sides: Option<Vec<String>> =
            substituted.split(',').map(|side| Some(ptx::integer(side)?.to_string())).collect();
        let shape = text.parse::<Dim3>().or_else(|error| sides.map_or(Err(error), |sides| sides.join(",").parse()));
        shape.map_err(|error| error.at(format!("--{flag} {text}")))
    }

    /// These flags, with those of `variant` in place of their like. Its `--arg`s replace all the others.
    pub fn amended(&self, variant: &str) -> Result<Self> {
        let (old, new) = (self.clone(), Given::parse::<Self>(variant)?);
        Ok(Self {
            kernel: new.kernel.or(old.kernel),
            grid: new.grid.or(old.grid),
            block: new.block.or(old.block),
            cluster: new.cluster.or(old.cluster),
            cooperative: new.cooperative || old.cooperative,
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

/// Every combination of sweeps such as `TILE=16,32`, each as the defines of a variant.
pub fn combinations(sweeps: &[String]) -> Result<Vec<String>> {
    let mut all = vec![String::new()];
    for sweep in sweeps {
        let is_plain = |word: &str| {
            !word.is_empty()
                && !word.contains(|character: char| character.is_whitespace() || "'\"\\".contains(character))
        };
        let parts =
            sweep.split_once('=').map(|(name, values)| (name.trim(), Vec::from_iter(values.split(',').map(str::trim))));
        let Some((name, values)) =
            parts.filter(|(name, values)| is_plain(name) && values.iter().all(|value| is_plain(value)))
        else {
            return Err(Error::input(format!("--sweep {sweep}: write NAME=A,B,C, as in TILE=8,16,32")));
        };
        if all.len() * values.len() > MOST_COMBINATIONS {
            return Err(Error::input(format!("the sweeps make more than {MOST_COMBINATIONS} variants")));
        }
        all = all
            .iter()
            .flat_map(|before| values.iter().map(move |value| format!("{before} -D{name}={value}")))
            .collect();
    }
    Ok(all)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sweeps_make_every_combination_and_a_shape_follows_its_defines() {
        let variants = combinations(&["T=8,16".to_owned(), "TALL=1, 2".to_owned()]).unwrap();
        let grid = |variant: &String| {
            LaunchFlags::default().amended(variant).unwrap().shape("grid", "(100+T-1)/T,TALL*3").unwrap().to_string()
        };
        assert_eq!(Vec::from_iter(variants.iter().map(grid)), ["13,3", "13,6", "7,3", "7,6"]);
        assert!(combinations(&["T".to_owned()]).unwrap_err().to_string().contains("write NAME=A,B,C"));
        assert!(LaunchFlags::default().shape("grid", "N/2").unwrap_err().to_string().starts_with("--grid N/2: "));
    }
}
