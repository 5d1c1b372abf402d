//! Loads and starts the driver, or says what is wrong with it.

use std::error::Error as _;
use std::fmt;

use cudarc::driver::sys::{self, CUresult};
use libloading::Library;

use super::Doing;
use crate::error::Error;

/// The version of our PTX, and the first with SM partitions.
const OLDEST: Version = Version { major: 12, minor: 4 };
const LIBRARY: &str = "libcuda.so.1";

/// The newest CUDA that a driver supports.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub major: u32,
    pub minor: u32,
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

/// Why there is no card at all.
#[derive(Debug, Clone)]
pub enum NoCards {
    /// The machine has no driver or no GPU, which is nothing to warn of.
    Absent(&'static str),
    /// It has a driver that we cannot use.
    Broken(Error),
}

pub fn start() -> Result<Version, NoCards> {
    // SAFETY: this only tries to load the driver's library. Without it, any other call would panic.
    if !unsafe { sys::is_culib_present() } {
        return Err(why_not_loaded());
    }
    let mut number = 0;
    // SAFETY: `number` outlives the call, which needs no initialisation.
    check(unsafe { sys::cuDriverGetVersion(&mut number) })?;
    let version = Version { major: number as u32 / 1000, minor: number as u32 % 1000 / 10 };
    if version < OLDEST {
        return Err(broken(format!("the NVIDIA driver supports CUDA {version}, and {OLDEST} is needed")));
    }
    // SAFETY: the only valid flags are 0.
    check(unsafe { sys::cuInit(0) }).map(|()| version)
}

fn check(status: CUresult) -> Result<(), NoCards> {
    match status {
        CUresult::CUDA_ERROR_NO_DEVICE => Err(NoCards::Absent("the NVIDIA driver sees no GPU")),
        // A stub cannot even describe its own error.
        CUresult::CUDA_ERROR_STUB_LIBRARY => {
            Err(broken("libcuda is a toolkit's stub and not the driver; take its `stubs` folder off LD_LIBRARY_PATH"))
        }
        _ => status.doing("starting the NVIDIA driver").map_err(NoCards::Broken),
    }
}

fn why_not_loaded() -> NoCards {
    // SAFETY: loading has just failed, and would run nothing that needs more of us.
    let cause = unsafe { Library::new(LIBRARY) }.err().and_then(|error| Some(error.source()?.to_string()));
    // The loader names a file that it found by its path, and a missing dependency by that one's name.
    match cause.filter(|cause| !cause.starts_with(&format!("{LIBRARY}: cannot open"))) {
        Some(cause) => broken(format!("the NVIDIA driver cannot be loaded: {cause}")),
        None => NoCards::Absent("no NVIDIA driver is installed (libcuda was not found)"),
    }
}

fn broken(cause: impl fmt::Display) -> NoCards {
    NoCards::Broken(Error::device(cause))
}
