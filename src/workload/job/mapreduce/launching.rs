//! What the launches of `map` and `reduce` have in common. `kernels/mapreduce` has their parameters.

use serde_saphyr::Spanned;

use crate::error::Result;
use crate::launch::{Arg, Launch};
use crate::model::GpuModel;
use crate::ptx::Type;
use crate::workload::job::arguments::Binder;
use crate::workload::job::file::PhaseEntry;
use crate::workload::job::inputs::Job;
use crate::workload::{Buffers, HEAP_UNIT, Initial, Meeting, PassBuffer};

pub const THREADS: u64 = 256;

/// Heaps count their units in 32 bits, with room to spare for reservations that fail.
const MOST_UNITS: u64 = 1 << 31;

/// A heap with room for this many bytes.
pub fn heap(name: &str, bytes: u64) -> PassBuffer {
    let bytes = (1 + bytes.div_ceil(HEAP_UNIT)).saturating_mul(HEAP_UNIT);
    PassBuffer::whole(name, bytes).starting(Initial::EmptyHeap).meeting(Meeting::Heap)
}

/// With `starts`, the heap notes where its pairs start.
pub fn add_heap(buffers: &mut Buffers, heap: PassBuffer, starts: bool) -> Arg {
    let units = heap.bytes(0) / HEAP_UNIT - 1;
    let starts = starts.then(|| buffers.add(PassBuffer::whole("the starts of pairs", units)));
    Arg::Struct(vec![buffers.add(heap), starts.unwrap_or(Arg::value(0u64)), Arg::value(units.min(MOST_UNITS))])
}

/// A launch of the framework's kernel `name`: its `own` arguments, and then those of the job's function.
pub fn launch(
    (job, gpu, binder): (&Job, &GpuModel, &Binder),
    (name, phase): (&str, &Spanned<PhaseEntry>),
    blocks: u64,
    mut args: Vec<Arg>,
) -> Result<Launch> {
    let missing = |_| {
        let needed = if name == "reduce_groups" { "REDUCE(reduce)" } else { "MAP(map)" };
        job.file.fault(phase, format!("{} must include mapreduce.cuh and end with {needed}", job.file.source.value))
    };
    let found = job.code.entry(gpu, Some(name))?.map_err(missing)?;
    let extras = Vec::from_iter(found.program.params().skip(args.len()));
    if !extras.is_empty() {
        let used = extras.iter().rposition(|param| (param.ty, param.bytes) != (Type::B8, 1)).map_or(0, |last| last + 1);
        args.extend(binder.bind(&job.file.place(phase), &phase.value.args, &found.program, &extras[..used])?);
        args.extend(extras[used..].iter().map(|_| Arg::value(0u8)));
    }
    let (grid, block) = ((blocks.max(1) as u32).into(), (THREADS as u32).into());
    Ok(Launch { kernel: found.kernel.clone(), grid, block, shared_bytes: 0, args })
}
