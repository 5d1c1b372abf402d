//! Compiles CUDA C++ with nvcc.
//!
//! nvcc passes its arguments, the real path of its input and `$TMPDIR` through a shell, so none of them may come from
//! the user. It therefore compiles `/dev/null` in a scratch folder. The source's path, the include folders and the
//! defines go in an options file there, which only the host's preprocessor reads.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::{Compiled, CudaSource, SmTarget, between, run, scratch_folder};
use crate::error::{Error, Result};
use crate::store::{absolute, read_source};

pub fn compile(nvcc: &Path, source: &CudaSource, wanted: SmTarget) -> Result<Compiled> {
    let listed = run(nvcc, |command| command.arg("--list-gpu-arch")).unwrap_or_default();
    let architecture =
        wanted.nearest(listed.lines().filter_map(|line| line.trim().strip_prefix("compute_")?.parse().ok()));
    let version = run(nvcc, |command| command.arg("--version"))?;
    let release = between(&version, "release ", ",").unwrap_or_default();
    let major = release.split('.').next().and_then(|major| major.parse().ok()).unwrap_or_default();

    let ptx = translate(nvcc, source, &["-ptx", "-lineinfo", &architecture.flag(wanted, major)]);
    let ptx = ptx.map_err(|error| error.at(format!("nvcc {release} failed")))?;
    Ok(Compiled { ptx: ptx.into(), compiler: format!("nvcc {release}"), architecture })
}

/// The files that the preprocessor enters, but for the system's and the toolkit's.
pub fn included_files(nvcc: &Path, source: &CudaSource) -> Result<BTreeSet<PathBuf>> {
    let text = translate(nvcc, source, &["-E"])?;
    // A line marker ends with 1 on entering a file, and then with 3 if that is the system's.
    let entered = text.lines().filter_map(|line| line.strip_prefix("# 1 ")?.strip_suffix(" 1"));
    let paths = entered.filter_map(|quoted| serde_json::from_str::<PathBuf>(quoted).ok());
    Ok(paths.filter(|path| nvcc.parent().is_none_or(|toolkit| !path.starts_with(toolkit))).collect())
}

/// What nvcc makes of the source with these `flags`.
fn translate(nvcc: &Path, source: &CudaSource, flags: &[&str]) -> Result<String> {
    // The runtime's header goes first, as it does before a file that nvcc is given.
    let files = ["cuda_runtime.h".into(), absolute(&source.path).into_os_string()];
    let files = files.into_iter().flat_map(|file: OsString| ["-include".into(), file]);
    let lines = source.preprocessor_options()?.into_iter().chain(files).flat_map(|option| escaped_line(&option));

    let folder = scratch_folder()?;
    let options = folder.path().join("options");
    fs::write(&options, Vec::from_iter(lines)).map_err(|cause| Error::writing(&options, cause))?;
    run(nvcc, |command| {
        command.current_dir(&folder).env("TMPDIR", ".").args(flags);
        command.args(["-std=c++17", "-Xcompiler", "@options", "-o", "output", "-x", "cu", "/dev/null"])
    })?;
    read_source(&folder.path().join("output"))
}

/// In a file of options, a backslash makes the next byte stand for itself.
fn escaped_line(option: &OsStr) -> Vec<u8> {
    option.as_bytes().iter().flat_map(|byte| [b'\\', *byte]).chain([b'\n']).collect()
}
