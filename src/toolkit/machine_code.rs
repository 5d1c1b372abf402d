//! Gets a kernel's machine code from ptxas and nvdisasm. Both are slow to start, so their output is kept on disk.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs};

use xxhash_rust::xxh3::xxh3_128;

use super::{SmTarget, find_program, ptxas, run, scratch_folder};
use crate::error::{Error, Result};
use crate::launch::Kernel;
use crate::sass::{Assembly, Cubin};

/// Names the folder with ptxas and nvdisasm. If they are not there, PTX is lowered.
const FOLDER_VARIABLE: &str = "WARPPLAN_SASS_TOOLS";
/// The cache is emptied when it has this many files.
const MOST_KEPT: usize = 2000;

/// `folders` are searched if the toolkit has no such tool, unless the user has named a folder.
fn find_tool(name: &str, folders: &[PathBuf]) -> Option<PathBuf> {
    let within = |folder: &Path| which::which(crate::store::absolute(&folder.join(name))).ok();
    match env::var_os(FOLDER_VARIABLE).filter(|folder| !folder.is_empty()) {
        Some(folder) => within(folder.as_ref()),
        None => find_program(name).or_else(|| folders.iter().find_map(|folder| within(folder))),
    }
}

fn ptxas_and_nvdisasm() -> Option<[PathBuf; 2]> {
    Some([find_tool("ptxas", &[])?, find_tool("nvdisasm", &[])?])
}

/// What tells this ptxas and nvdisasm from any others, if both are found.
pub fn sass_tools() -> Option<[String; 2]> {
    Some(ptxas_and_nvdisasm()?.map(|tool| version(&tool)))
}

fn version(tool: &Path) -> String {
    format!("{tool:?} {:?}", fs::metadata(tool).ok().map(|file| (file.len(), file.modified().ok())))
}

/// The kernel's machine code, if this machine's toolkit can make it for exactly this target. If the tools are there
/// and fail, `assumptions` says so.
pub fn machine_code(kernel: &Kernel, target: SmTarget, assumptions: &mut Vec<String>) -> Option<Arc<Assembly>> {
    let note = |error: &Error| {
        let cause = error.to_string();
        assumptions
            .push(format!("the PTX is priced, since it gave no SASS: {}", cause.lines().next().unwrap_or_default()));
    };
    assemble(kernel, target)?.inspect_err(note).ok().map(Arc::new)
}

/// `None` where either tool is missing, or the PTX is for another architecture alone.
fn assemble(kernel: &Kernel, target: SmTarget) -> Option<Result<Assembly>> {
    let [ptxas, nvdisasm] = ptxas_and_nvdisasm()?;
    let flags = ptxas::flags(kernel, target);
    if !flags[0].trim_end_matches(char::is_alphabetic).ends_with(&format!("sm_{}", target.0)) {
        return None;
    }
    let cubin = kept(&ptxas, &[flags.join(" ").as_bytes(), kernel.ptx.as_bytes()], |folder| {
        write(&folder.join("kernel.ptx"), kernel.ptx.as_bytes())?;
        run(&ptxas, |command| {
            command.current_dir(folder).args(&flags).args(["-lineinfo", "kernel.ptx", "-o", "kernel.cubin"])
        })?;
        fs::read(folder.join("kernel.cubin")).map_err(|cause| Error::failure(format!("ptxas wrote no cubin: {cause}")))
    });
    Some(cubin.and_then(|bytes| {
        Assembly::read(
            &Cubin::parse(&bytes)?,
            &disassemble(&nvdisasm, &bytes, &["-gp"])?,
            &kernel.name,
            Some(&kernel.ptx),
        )
    }))
}

/// The kernel called `name` in a cubin, with the listing that its line numbers refer to.
pub fn read_cubin(bytes: &[u8], name: Option<&str>) -> Result<(Assembly, String)> {
    let cubin = Cubin::parse(bytes)?;
    let name = cubin.kernel(name)?;
    let listing = list_kernels(bytes, &[name], &[])?;
    Ok((Assembly::read(&cubin, &listing, name, None)?, listing))
}

/// The listing of these kernels of a cubin. `folders` are searched for nvdisasm if the toolkit has none.
pub fn list_kernels(bytes: &[u8], names: &[&str], folders: &[PathBuf]) -> Result<String> {
    let cubin = Cubin::parse(bytes)?;
    let indices = Vec::from_iter(names.iter().filter_map(|name| Some(cubin.symbol_index(name)?.to_string())));
    let missing = || Error::input("found no nvdisasm to read it; put that on PATH, or set CUDA_HOME");
    disassemble(&find_tool("nvdisasm", folders).ok_or_else(missing)?, bytes, &["-fun", &indices.join(",")])
}

fn disassemble(nvdisasm: &Path, cubin: &[u8], flags: &[&str]) -> Result<String> {
    let listing = kept(nvdisasm, &[flags.join(" ").as_bytes(), cubin], |folder| {
        write(&folder.join("kernel.cubin"), cubin)?;
        Ok(run(nvdisasm, |command| command.current_dir(folder).args(["-c", "-hex"]).args(flags).arg("kernel.cubin"))?
            .into_bytes())
    })?;
    Ok(String::from_utf8_lossy(&listing).into_owned())
}

/// What `make` gives in an empty folder, or gave before for this tool and these inputs.
fn kept(tool: &Path, inputs: &[&[u8]], make: impl FnOnce(&Path) -> Result<Vec<u8>>) -> Result<Vec<u8>> {
    let key = xxh3_128(&[version(tool).as_bytes(), &inputs.join(&0)].join(&0));
    let folder = crate::store::cache_folder().join("sass");
    let path = folder.join(format!("{key:032x}"));
    if !path.exists() && fs::read_dir(&folder).is_ok_and(|files| files.count() >= MOST_KEPT) {
        _ = fs::remove_dir_all(&folder);
    }
    // Whoever wants the same output meanwhile waits for it, and does not run the tool too.
    let open = |()| File::options().create(true).append(true).open(&path);
    let _lock = fs::create_dir_all(&folder).and_then(open).inspect(|file| _ = file.lock());
    // Each file starts with the hash of the rest, so one that is damaged or half written counts as absent.
    if let Ok(file) = fs::read(&path)
        && let Some((hash, bytes)) = file.split_first_chunk()
        && *hash == xxh3_128(bytes).to_le_bytes()
    {
        return Ok(bytes.to_vec());
    }
    let bytes = make(scratch_folder()?.path())?;
    _ = fs::write(&path, [&xxh3_128(&bytes).to_le_bytes()[..], &bytes].concat());
    Ok(bytes)
}

fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    fs::write(path, bytes).map_err(|cause| Error::writing(path, cause))
}
