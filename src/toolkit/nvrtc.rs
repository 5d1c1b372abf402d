//! Compiles CUDA C++ with NVRTC, which needs no host compiler.
//!
//! It is loaded by hand: cudarc looks for one major version alone, and panics when a symbol is missing.

use std::ffi::{CStr, CString, OsString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::{fs, ptr};

use libloading::Library;

use super::{Compiled, CudaSource, SmTarget, roots};
use crate::error::{Error, Result};
use crate::store::{folder_of, read_source};

const NAMES: [&str; 4] = ["libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2", "libnvrtc.so"];

type Program = *mut c_void;

pub struct Nvrtc {
    library: Library,
    /// Kept loaded, since NVRTC would not find it outside the loader's path.
    _builtins: Option<Library>,
}

/// Calls a function of NVRTC's, and says whether it succeeded.
macro_rules! call {
    ($nvrtc:expr, $name:expr $(, $argument:expr => $ty:ty)*) => {{
        // SAFETY: the types are those of nvrtc.h, and each pointer is valid for what the function does with it.
        let status = unsafe {
            $nvrtc.library.get::<unsafe extern "C" fn($($ty),*) -> c_int>($name).map(|function| function($($argument),*))
        };
        matches!(status, Ok(0))
    }};
}

impl Nvrtc {
    pub fn find() -> Option<Self> {
        let folders = roots().into_iter().flat_map(|root| ["lib64", "lib"].map(|lib| root.join(lib)));
        folders.chain([PathBuf::new()]).find_map(|folder| {
            let library = NAMES.iter().find_map(|name| load(folder.join(name)))?;
            let mut beside = fs::read_dir(&folder).into_iter().flatten().flatten();
            let builtins = beside.find(|file| file.file_name().to_string_lossy().starts_with("libnvrtc-builtins.so."));
            Some(Self { library, _builtins: builtins.and_then(|file| load(file.path())) })
        })
    }

    pub fn compile(&self, source: &CudaSource, wanted: SmTarget) -> Result<Compiled> {
        let (mut major, mut minor) = (0, 0);
        call!(self, "nvrtcVersion", &mut major => *mut c_int, &mut minor => *mut c_int);
        let compiler = format!("NVRTC {major}.{minor}");
        let architecture = wanted.nearest(self.architectures().into_iter());

        let headers = roots().into_iter().flat_map(|root| ["include", "include/cccl"].map(|folder| root.join(folder)));
        let mut searched = source.clone();
        searched.includes.extend([folder_of(&source.path).to_owned()].into_iter().chain(headers));
        let ours = ["-std=c++17", "-lineinfo", &architecture.flag(wanted, major as u32)].map(OsString::from);
        let flags = searched.preprocessor_options()?.into_iter().chain(ours);
        let flags = flags.map(|flag| c_string(flag.into_vec())).collect::<Result<Vec<_>>>()?;
        let (text, name) = (c_string(read_source(&source.path)?)?, c_string(source.path.display().to_string())?);
        let ptx =
            self.run(&text, &name, &flags).map_err(|log| Error::input(format!("{compiler} failed: {}", log.trim())))?;
        Ok(Compiled { ptx: ptx.into(), compiler, architecture })
    }

    /// The PTX, or else the compiler's log.
    fn run(&self, text: &CStr, name: &CStr, flags: &[CString]) -> Result<String, String> {
        let mut program: Program = ptr::null_mut();
        let flags: Vec<_> = flags.iter().map(|flag| flag.as_ptr()).collect();
        if !call!(self, "nvrtcCreateProgram", &mut program => *mut Program, text.as_ptr() => *const c_char,
            name.as_ptr() => *const c_char, 0 => c_int, ptr::null() => *const c_void, ptr::null() => *const c_void)
        {
            return Err("it could not take the source".to_owned());
        }
        let compiled = call!(self, "nvrtcCompileProgram", program => Program, flags.len() as c_int => c_int, flags.as_ptr() => *const *const c_char);
        let (size_of_output, output) = if compiled {
            ("nvrtcGetPTXSize", "nvrtcGetPTX")
        } else {
            ("nvrtcGetProgramLogSize", "nvrtcGetProgramLog")
        };
        let mut len = 0;
        let sized = call!(self, size_of_output, program => Program, &mut len => *mut usize);
        let mut bytes = vec![0u8; len];
        if sized {
            call!(self, output, program => Program, bytes.as_mut_ptr() => *mut u8);
        }
        call!(self, "nvrtcDestroyProgram", &mut program => *mut Program);
        let output = String::from_utf8_lossy(&bytes).trim_end_matches('\0').to_owned();
        if compiled { Ok(output) } else { Err(output) }
    }

    fn architectures(&self) -> Vec<u32> {
        let mut count: c_int = 0;
        let counted = call!(self, "nvrtcGetNumSupportedArchs", &mut count => *mut c_int);
        let mut numbers = vec![0u32; count.max(0) as usize];
        if counted {
            call!(self, "nvrtcGetSupportedArchs", numbers.as_mut_ptr() => *mut u32);
        }
        numbers
    }
}

fn load(path: PathBuf) -> Option<Library> {
    // SAFETY: loading NVRTC runs nothing that needs more of us.
    unsafe { Library::new(&path) }.ok()
}

fn c_string(text: impl Into<Vec<u8>>) -> Result<CString> {
    CString::new(text).map_err(|_| Error::input("a source file or a flag holds a NUL character"))
}
