//! Runs probes on a real card.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::probe::{Probe, RECORD_BYTES, Reading};
use crate::device::cuda::{Context, DeviceMemory, Function, Stream};
use crate::error::Result;
use crate::units::{Cycles, Seconds};

const REPEATS: usize = 5;

/// The memory that probes work on. The runners for the whole card and for the partition share it.
pub struct ProbeBuffers {
    data: DeviceMemory,
    /// Read before each run, to empty L2 and to keep the card busy while the run is queued.
    flush_buffer: DeviceMemory,
    flush_bytes: u64,
    /// The timed run's record, then one for every other launch.
    records: DeviceMemory,
}

impl ProbeBuffers {
    pub fn new(context: &Context, data_bytes: u64, flush_bytes: u64) -> Result<Self> {
        let stream = Stream::new(context)?;
        let (data, flush_buffer) = (DeviceMemory::new(context, data_bytes)?, DeviceMemory::new(context, flush_bytes)?);
        stream.zero(data.address(), data_bytes)?;
        stream.zero(flush_buffer.address(), flush_bytes)?;
        stream.wait()?;
        Ok(Self { data, flush_buffer, flush_bytes, records: DeviceMemory::new(context, 2 * RECORD_BYTES)? })
    }
}

/// A context, and what probes need in it.
pub struct ProbeRunner<'a> {
    context: Context,
    stream: Stream,
    functions: HashMap<&'static str, Function>,
    buffers: &'a ProbeBuffers,
}

impl<'a> ProbeRunner<'a> {
    pub fn new(context: Context, buffers: &'a ProbeBuffers) -> Result<Self> {
        Ok(Self { stream: Stream::new(&context)?, context, functions: HashMap::new(), buffers })
    }

    /// The median of several runs.
    pub fn read(&mut self, probe: &Probe) -> Result<Reading> {
        let link = Probe { blocks: 1024, threads: 256, region: probe.region, ..Probe::of("link_lines") };
        let (region, quarter) = (self.buffers.flush_bytes, self.buffers.flush_bytes as u32 / 4);
        let flush = Probe { blocks: quarter / 4096, threads: 256, region, shape: quarter, ..Probe::of("stream_read") };
        for needed in [probe, &link, &flush] {
            if let Entry::Vacant(entry) = self.functions.entry(needed.kernel) {
                entry.insert(Function::load(&self.context, &needed.launch().kernel)?);
            }
        }
        if probe.linked {
            self.queue(&link, &self.buffers.data)?;
        }
        let runs = (0..REPEATS).map(|_| self.run(probe, &flush)).collect::<Result<Vec<_>>>()?;
        let median = |of: fn(&Reading) -> f64| {
            let mut values: Vec<f64> = runs.iter().map(of).collect();
            *values.select_nth_unstable_by(REPEATS / 2, f64::total_cmp).1
        };
        Ok(Reading { seconds: Seconds(median(|run| run.seconds.0)), cycles: Cycles(median(|run| run.cycles.0)) })
    }

    fn run(&self, probe: &Probe, flush: &Probe) -> Result<Reading> {
        let (launch, addresses) = (probe.launch(), [self.buffers.data.address(), self.buffers.records.address()]);
        self.stream.zero(self.buffers.records.address(), RECORD_BYTES)?;
        self.queue(flush, &self.buffers.flush_buffer)?;
        if probe.warm {
            self.queue(probe, &self.buffers.data)?;
        }
        let seconds = self.stream.time(|| self.stream.launch(&self.functions[probe.kernel], &launch, &addresses))?;
        let mut record = [0u64; 2];
        self.stream.read(self.buffers.records.address(), bytemuck::bytes_of_mut(&mut record))?;
        let [cycles, blocks] = record;
        Ok(Reading { seconds, cycles: Cycles(cycles as f64 / blocks.max(1) as f64) })
    }

    fn queue(&self, probe: &Probe, data: &DeviceMemory) -> Result<()> {
        let addresses = [data.address(), self.buffers.records.address() + RECORD_BYTES];
        self.stream.launch(&self.functions[probe.kernel], &probe.launch(), &addresses)
    }
}
