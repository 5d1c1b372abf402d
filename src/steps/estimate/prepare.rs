//! Turns a file and flags into a launch for one device.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_NUM_REGS;

use super::flags::LaunchFlags;
use crate::data;
use crate::device::cuda::{Card, Context, Function};
use crate::error::{Error, Result};
use crate::launch::{Arg, Arguments, Buffer, Kernel, Launch, Scalar};
use crate::model::GpuModel;
use crate::ptx::{Module, Program, Type};
use crate::sass::Cubin;
use crate::store;
use crate::timing::{Options, RegisterSource, Registers};
use crate::toolkit::{self, Compiled, CudaSource, SmTarget};
use crate::units::Bytes;

pub struct Prepared {
    pub launch: Launch,
    pub buffers: Vec<Buffer>,
    pub options: Options,
    /// What the estimator cannot know that it is assuming.
    pub assumptions: Vec<String>,
    /// For a cubin, the text that line numbers refer to.
    pub disassembly: Option<String>,
}

/// A cubin, a PTX file, or a CUDA C++ file with the PTX that it has been compiled to so far.
pub enum KernelFile<'a> {
    Cubin(Vec<u8>),
    Ptx(Arc<str>),
    Cuda(&'a Path, HashMap<(CudaSource, SmTarget), Result<Compiled>>),
}

impl<'a> KernelFile<'a> {
    pub fn open(path: &'a Path) -> Result<Self> {
        let text = store::read_source(path)?;
        if text.starts_with("\x7fELF") {
            let bytes = std::fs::read(path).map_err(|cause| Error::input(cause).at(path.display()))?;
            Cubin::parse(&bytes).map_err(|error| error.at(path.display()))?;
            return Ok(Self::Cubin(bytes));
        }
        if text.trim_start().starts_with("Fatbin") {
            let remedy = "`cuobjdump -xptx all` writes a binary's PTX to files";
            return Err(Error::input(format!("this is neither PTX nor CUDA C++; {remedy}")).at(path.display()));
        }
        let is_cuda = path
            .extension()
            .is_some_and(|extension| ["cu", "cuh"].iter().any(|cuda| extension.eq_ignore_ascii_case(cuda)));
        Ok(if is_cuda { Self::Cuda(path, HashMap::new()) } else { Self::Ptx(text.into()) })
    }

    /// The PTX, and how it was made.
    fn ptx(&mut self, flags: &LaunchFlags, architecture: SmTarget) -> Result<(Arc<str>, Option<String>)> {
        match self {
            Self::Ptx(text) if flags.includes.is_empty() && flags.defines.is_empty() => Ok((text.clone(), None)),
            Self::Ptx(_) => Err(Error::input("-I and -D apply to a .cu file, and this is PTX")),
            Self::Cubin(_) => Err(Error::input("-I and -D apply to a .cu file, and this is a cubin")),
            Self::Cuda(path, compiled) => {
                let source = CudaSource {
                    path: path.to_path_buf(),
                    includes: flags.includes.clone(),
                    defines: flags.defines.clone(),
                };
                let made = compiled
                    .entry((source, architecture))
                    .or_insert_with_key(|(source, _)| source.compile(architecture));
                let Compiled { ptx, compiler, architecture } = made.clone()?;
                Ok((ptx, Some(format!("compiled by {compiler} for sm_{}", architecture.0))))
            }
        }
    }

    /// `card` is the real one that `model` stands for, if there is one.
    pub fn prepare(&mut self, flags: &LaunchFlags, model: &GpuModel, card: Option<&Card>) -> Result<Prepared> {
        let architecture = SmTarget::of(model);
        let (cubin, disassembly) = match self {
            Self::Cubin(bytes) if flags.includes.is_empty() && flags.defines.is_empty() => {
                Some(toolkit::read_cubin(bytes, flags.kernel.as_deref())?)
            }
            _ => None,
        }
        .unzip();
        let (ptx, origin) = match &cubin {
            Some(cubin) if cubin.target / 10 != architecture.0 / 10 || cubin.target > architecture.0 => {
                return Err(Error::input(format!(
                    "the cubin is for sm_{}, which {} cannot run",
                    cubin.target,
                    model.name()
                )));
            }
            Some(cubin) => (cubin.ptx.clone(), None),
            None => self.ptx(flags, architecture)?,
        };
        let module = Module::parse(&ptx)?;
        let program = module.program(flags.kernel.as_deref().filter(|_| cubin.is_none()))?;
        let (Some(grid), Some(block)) = (&flags.grid, &flags.block) else {
            return Err(Error::input(format!(
                "give --grid, --block and an --arg for each parameter of {}",
                program.signature()
            )));
        };

        let (grid, block) = (flags.shape("grid", grid)?, flags.shape("block", block)?);
        let mut arguments = Arguments::new(data::read_elements);
        let args = read_args(&flags.args, &program, &mut arguments).map_err(|error| program.with_signature(error))?;
        let symbols = flags.symbols.iter().map(|text| symbol(text, &module, &mut arguments)).collect::<Result<_>>()?;
        let shared_bytes = flags.shared.map_or(0, |bytes| bytes.0.try_into().unwrap_or(u32::MAX));
        let launch = Launch { kernel: Kernel::new(ptx.clone(), program.name()), grid, block, shared_bytes, args };
        launch.check_against(&program)?;

        let mut assumptions = Vec::from_iter(origin);
        let needed = Bytes(arguments.buffers.iter().map(Buffer::bytes).fold(0, u64::saturating_add));
        if needed > model.memory() {
            assumptions.push(format!("the buffers fit, though they take {needed} and the card has {}", model.memory()));
        }
        let assembly =
            cubin.map(Arc::new).or_else(|| toolkit::machine_code(&launch.kernel, architecture, &mut assumptions));
        let registers = match flags.registers {
            Some(count) => Some(Registers { count, source: RegisterSource::Given }),
            None if assembly.is_some() => None,
            None => find_registers(&launch.kernel, architecture, card, &mut assumptions),
        };
        let cache = flags.cache.unwrap_or_default();
        let options = Options {
            assembly,
            registers,
            cache,
            carveout: flags.carveout,
            cluster: flags.cluster,
            cooperative: flags.cooperative,
            symbols,
            ..Options::default()
        };
        Ok(Prepared { launch, buffers: arguments.buffers, options, assumptions, disassembly })
    }
}

fn read_args(texts: &[String], program: &Program, arguments: &mut Arguments) -> Result<Vec<Arg>> {
    // Bytes alone cannot show that `i32=2` was given for a float.
    for ((number, text), param) in
        (1..).zip(texts).zip(program.params()).filter(|_| texts.len() == program.params().count())
    {
        let given = text.split_once('=').and_then(|(name, _)| name.trim().parse::<Scalar>().ok());
        let kind = match (given.map(Scalar::is_float), param.ty) {
            (Some(false), Type::F32 | Type::F64) => "an integer",
            (Some(true), Type::U32 | Type::S32 | Type::U64 | Type::S64) => "a float",
            _ => continue,
        };
        return Err(Error::input(format!("argument {number} is {kind}, and its parameter is {}", param.description())));
    }
    (1..).zip(texts).map(|(number, text)| arguments.parse(&format!("argument {number}"), text)).collect()
}

fn symbol(text: &str, module: &Module, arguments: &mut Arguments) -> Result<(String, Arg)> {
    let malformed = || Error::input(format!("--symbol {text}: write NAME=ARG, as in 'weights=f32[9]=0.1'"));
    let (name, value) = text.split_once('=').ok_or_else(malformed)?;
    let (symbol, room) = module.variable(name.trim())?;
    let value = arguments.parse(&format!("the symbol `{name}`"), value)?;
    let bytes = if let Arg::Buffer(index) = value { arguments.buffers[index].bytes() } else { value.size() as u64 };
    match value {
        _ if bytes <= room => Ok((symbol.to_owned(), value)),
        // A variable of a pointer's size points to a buffer that it cannot hold.
        Arg::Buffer(_) if room == size_of::<u64>() as u64 => Ok((symbol.to_owned(), Arg::Struct(vec![value]))),
        _ => Err(Error::input(format!("--symbol {text}: that is {bytes} bytes, and `{name}` has {room}"))),
    }
}

/// From ptxas, else from the driver. Without either, the estimator goes by liveness.
fn find_registers(
    kernel: &Kernel,
    architecture: SmTarget,
    card: Option<&Card>,
    assumptions: &mut Vec<String>,
) -> Option<Registers> {
    match toolkit::assemble(kernel, architecture) {
        Some(Ok(assembly)) => {
            let spills = format!(
                "ptxas spills {} bytes a thread, and spills are priced only where nvdisasm is found too",
                assembly.spilled
            );
            assumptions.extend((assembly.spilled > 0).then_some(spills));
            return Some(Registers { count: assembly.registers, source: RegisterSource::Ptxas });
        }
        Some(Err(error)) => assumptions
            .push(format!("ptxas refused the kernel: {}", error.to_string().lines().next().unwrap_or_default())),
        None => {}
    }
    let function = Function::load(&Context::whole(card?).ok()?, kernel).ok()?;
    Some(Registers { count: function.attribute(CU_FUNC_ATTRIBUTE_NUM_REGS).ok()?, source: RegisterSource::Driver })
}
