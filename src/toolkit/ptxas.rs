//! Asks ptxas what a kernel needs.

use std::fs;

use super::{SmTarget, between, find_program, run, scratch_folder};
use crate::error::{Error, Result};
use crate::launch::Kernel;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Usage {
    pub registers: u32,
    /// The bytes that each thread spills to local memory.
    pub spilled: u32,
}

/// `None` where there is no ptxas.
pub fn assemble(kernel: &Kernel, architecture: SmTarget) -> Option<Result<Usage>> {
    let ptxas = find_program("ptxas")?;
    let attempt = |ptx: &str, architecture: &str| {
        let folder = scratch_folder()?;
        let input = folder.path().join("kernel.ptx");
        fs::write(&input, ptx).map_err(|cause| Error::writing(&input, cause))?;
        let names = names(kernel, architecture);
        run(&ptxas, |command| command.current_dir(&folder).arg("--verbose").args(names).arg("kernel.ptx"))
    };
    let (own, target) = (directive(&kernel.ptx, ".target").unwrap_or_default(), target_name(kernel, architecture));
    let printed = attempt(&kernel.ptx, &target).or_else(|error| {
        // An older ptxas may refuse the PTX version although it knows the instructions, and does not know newer cards.
        let message = error.to_string();
        let versions = directive(&kernel.ptx, ".version").zip(between(&message, "current version is '", "'"));
        let ptx = versions
            .map(|(newer, known)| kernel.ptx.replacen(&format!(".version {newer}"), &format!(".version {known}"), 1));
        let ptx = ptx.as_deref().unwrap_or(&kernel.ptx);
        attempt(ptx, &target).or_else(|_| attempt(ptx, own)).map_err(|_| error)
    });
    Some(printed.and_then(|printed| read_report(&printed).ok_or_else(|| Error::failure("it reported no registers"))))
}

/// The flags that choose the kernel and the target.
pub fn flags(kernel: &Kernel, architecture: SmTarget) -> [String; 2] {
    names(kernel, &target_name(kernel, architecture))
}

/// Joined to their flags, the two names cannot be read as options.
fn names(kernel: &Kernel, target: &str) -> [String; 2] {
    [format!("--gpu-name={target}"), format!("--entry={}", kernel.name)]
}

/// PTX with a suffix on its target is for that architecture alone.
fn target_name(kernel: &Kernel, architecture: SmTarget) -> String {
    let own = directive(&kernel.ptx, ".target").filter(|own| own.ends_with(char::is_alphabetic));
    own.map_or_else(|| format!("sm_{}", architecture.0), str::to_owned)
}

/// The first word after a directive that starts a line.
fn directive<'a>(ptx: &'a str, name: &str) -> Option<&'a str> {
    ptx.lines()
        .find_map(|line| line.trim_start().strip_prefix(name))?
        .split([' ', '\t', ','])
        .find(|word| !word.is_empty())
}

fn read_report(printed: &str) -> Option<Usage> {
    let registers = between(printed, "Used ", " registers")?.parse().ok()?;
    let spilled =
        printed.lines().filter_map(|line| between(line, "stack frame, ", " bytes spill stores")?.parse::<u32>().ok());
    Some(Usage { registers, spilled: spilled.sum() })
}
