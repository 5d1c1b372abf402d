//! One launch on a real card, with buffers of its own: to time it, or to see what it computes.

use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT;
use rayon::prelude::*;

use super::cuda::{Context, DeviceMemory, Event, Function, Stream};
use crate::error::{Error, Result};
use crate::launch::{Arg, Buffer, Kernel, Launch};
use crate::timing::{CacheState, Options};
use crate::units::{Bytes, MIB, Seconds};

const LAUNCHES: usize = 11;

/// Several times any card's L2.
const EVICTING_BYTES: u64 = 512 * MIB;

/// Longer than the host needs to queue a launch and two events.
const SETTLING_CYCLES: u64 = 200_000;

const UPLOADED_AT_ONCE: u64 = 64 * MIB;

pub struct Trial<'a> {
    context: &'a Context,
    launch: &'a Launch,
    buffers: &'a [Buffer],
    stream: Stream,
    function: Function,
    memories: Vec<DeviceMemory>,
    /// See [`Options::repeats`].
    repeats: f64,
}

impl<'a> Trial<'a> {
    /// Loads the kernel, and fills its buffers and variables as the interpreter does.
    pub fn new(context: &'a Context, launch: &'a Launch, buffers: &'a [Buffer], options: &Options) -> Result<Self> {
        let (needed, free) = (buffers.iter().map(Buffer::bytes).fold(0, u64::saturating_add), context.free_memory()?);
        if needed > free.0 {
            return Err(Error::input(format!("the buffers take {}, and the card has {free} free", Bytes(needed))));
        }
        let function = Function::load(context, &launch.kernel)?;
        if let Some(percent) = options.carveout {
            function.set_attribute(CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, percent)?;
        }
        let memories =
            buffers.iter().map(|buffer| DeviceMemory::new(context, buffer.bytes())).collect::<Result<_>>()?;
        let repeats = options.repeats.unwrap_or(1.0);
        let trial = Self { context, launch, buffers, stream: Stream::new(context)?, function, memories, repeats };
        trial.addresses().into_iter().enumerate().try_for_each(|(index, address)| trial.upload(index, address))?;
        for (symbol, value) in &options.symbols {
            let address = trial.function.variable(symbol)?;
            match value {
                Arg::Buffer(index) => trial.upload(*index, address)?,
                _ => trial.stream.write(address, &value.bytes(&trial.addresses()))?,
            }
        }
        Ok(trial)
    }

    pub fn run(&self) -> Result<()> {
        self.stream.launch(&self.function, self.launch, &self.addresses())?;
        self.stream.wait()
    }

    #[cfg(test)]
    pub fn contents(&self, index: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.buffers[index].bytes() as usize];
        self.stream.read(self.memories[index].address(), &mut bytes).map(|()| bytes)
    }

    /// The median time between two events around the launch, which includes its overhead.
    pub fn time(&self, cache: CacheState) -> Result<Seconds> {
        let is_cold = cache == CacheState::Cold;
        let evicting = if is_cold { EVICTING_BYTES } else { 0 };
        let zeros = DeviceMemory::new(self.context, evicting)?;
        self.stream.zero(zeros.address(), evicting)?;
        let settle = Launch {
            kernel: Kernel::built_in("measure/settle", "settle"),
            grid: if is_cold { 1024 } else { 1 }.into(),
            block: 256.into(),
            shared_bytes: 0,
            args: vec![Arg::Buffer(0), Arg::value(evicting / 16), Arg::value(SETTLING_CYCLES), Arg::Buffer(0)],
        };
        let settling = Function::load(self.context, &settle.kernel)?;
        let (start, end, addresses) = (Event::new(self.context)?, Event::new(self.context)?, self.addresses());
        let originals = if is_cold { self.copy_buffers() } else { Vec::new() };

        self.run()?;
        let time_once = |_| {
            for ((original, address), buffer) in originals.iter().zip(&addresses).zip(self.buffers) {
                self.stream.copy(*address, original.address(), buffer.bytes())?;
            }
            self.stream.launch(&settling, &settle, &[zeros.address()])?;
            self.stream.record(&start)?;
            self.stream.launch(&self.function, self.launch, &addresses)?;
            self.stream.record(&end)?;
            self.stream.wait()?;
            end.since(&start)
        };
        let mut times = (0..LAUNCHES).map(time_once).collect::<Result<Vec<_>>>()?;
        times.sort_by(|a, b| a.0.total_cmp(&b.0));
        Ok(times[LAUNCHES / 2] * self.repeats)
    }

    /// Copies from which each launch can start afresh, as far as the card has room for them.
    fn copy_buffers(&self) -> Vec<DeviceMemory> {
        let copy = |(memory, buffer): (&DeviceMemory, &Buffer)| {
            let copy = DeviceMemory::new(self.context, buffer.bytes()).ok()?;
            self.stream.copy(copy.address(), memory.address(), buffer.bytes()).ok().map(|()| copy)
        };
        self.memories.iter().zip(self.buffers).map_while(copy).collect()
    }

    fn upload(&self, index: usize, address: u64) -> Result<()> {
        let (contents, bytes) =
            (self.buffers[index].placed(&self.addresses()).contents(index), self.buffers[index].bytes());
        let mut staged = vec![0; bytes.min(UPLOADED_AT_ONCE) as usize];
        for start in (0..bytes).step_by(UPLOADED_AT_ONCE as usize) {
            let part = &mut staged[..(bytes - start).min(UPLOADED_AT_ONCE) as usize];
            let pieces = part.par_chunks_mut(MIB as usize).enumerate();
            pieces.for_each(|(piece, bytes)| contents.fill(start + piece as u64 * MIB, bytes));
            self.stream.write(address + start, part)?;
        }
        Ok(())
    }

    fn addresses(&self) -> Vec<u64> {
        self.memories.iter().map(DeviceMemory::address).collect()
    }
}
