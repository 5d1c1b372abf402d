//! The pass that calls `map` on every record.

use std::ops::Range;
use std::sync::Arc;

use serde_saphyr::Spanned;

use super::launching::{THREADS, add_heap, heap, launch};
use crate::data::{Form, Room, Shape};
use crate::error::Result;
use crate::launch::Arg;
use crate::units::{KIB, MIB};
use crate::workload::job::arguments::Binder;
use crate::workload::job::declaration::Declaration;
use crate::workload::job::file::{DATA, PhaseEntry, Records};
use crate::workload::job::inputs::{Job, quoted};
use crate::workload::{
    Chunk, Collect, CpuThread, Declared, HEAP_UNIT, Initial, Lifetime, Meeting, Outline, Pass, PassBuffer, Target,
    interpret, reference_card,
};

const BLOCKS_AN_SM: u64 = 4;
/// The bytes that a warp takes at a time, unless 32 rows are more.
const SPAN_BYTES: u64 = 1024;
const SAMPLED_TEXT_BYTES: u64 = 64 * KIB;
/// Fewer, since a row may take long.
const SAMPLED_BYTES: u64 = 8 * KIB;
/// Room for some three million short keys. Others pass the table by.
const LARGEST_STORE: u64 = 128 * MIB;
const STORE_BYTES_AN_SM: u64 = 8 * MIB;
/// What one pair takes for each byte of a short word, when none is combined.
const UNCOMBINED_BYTES: f64 = 8.0;

#[derive(Clone)]
pub struct Map {
    pub job: Arc<Job>,
    pub combines: bool,
    /// The bytes of pairs that a typical row leaves.
    pub yield_per_row: f64,
}

impl Map {
    pub fn new(job: Arc<Job>) -> Result<Self> {
        let combines = job.code.entry(reference_card()?.gpu, Some("combine_pairs"))?.is_ok();
        let map = Self { job, combines, yield_per_row: 0.0 };
        let (Job { file, scope, halo, .. }, phase) = (&*map.job, map.phase());
        let is_text = Declaration::new(file, &file.split[DATA]).form(scope)? == Form::Text;
        match phase.value.records {
            _ if combines && file.reduce.is_none() => {
                Err(file.fault(phase, "values that are combined need a `reduce`"))
            }
            _ if halo[0] > 0 => Err(file.fault(phase, "a record's halo can only follow it")),
            Records::Rows => Ok(map),
            _ if is_text && halo[1] == 0 => Ok(map),
            _ => Err(file.fault(phase, "words and lines need `data: text`, and no halo")),
        }
    }

    pub fn phase(&self) -> &Spanned<PhaseEntry> {
        self.job.file.map.as_ref().expect("a MapReduce has a map")
    }

    pub fn shape(&self) -> Shape {
        self.job.data.shape()
    }

    /// The rows that are mapped to learn what a row yields.
    pub fn sample(&self) -> Range<u64> {
        let shape = self.shape();
        let bytes = if shape.row_bytes() == 1 { SAMPLED_TEXT_BYTES } else { SAMPLED_BYTES };
        0..shape.rows.min((bytes / shape.row_bytes()).max(32))
    }

    /// The first row from `row` on that is within no record of text. It gives up after `reach`.
    fn boundary(&self, mut row: u64, reach: u64) -> Result<u64> {
        let ends: &[u8] = if self.phase().value.records == Records::Words { b" \t\n\x0b\x0c\r" } else { b"\n\r" };
        let (end, mut bytes) = (self.shape().rows.min(row.saturating_add(reach)), vec![0; 256]);
        while 0 < row && row < end {
            let read = row - 1..end.min(row - 1 + bytes.len() as u64);
            let bytes_read = &mut bytes[..(read.end - read.start) as usize];
            self.job.data.read(read.clone(), bytes_read)?;
            match bytes_read.iter().position(|byte| ends.contains(byte)) {
                Some(place) => return Ok(row + place as u64),
                None => row = read.end,
            }
            bytes.resize((2 * bytes.len()).min(MIB as usize), 0);
        }
        Ok(row)
    }

    /// The rows at which the chunk's records start, and all that they cover.
    fn records(&self, Chunk { rows, window, .. }: &Chunk, target: Target) -> Result<[Range<u64>; 2]> {
        if self.phase().value.records == Records::Rows {
            return Ok([rows.clone(), window.clone()]);
        }
        let start = self.boundary(rows.start, rows.end - rows.start)?;
        // A record that is longer than any memory need not be followed to its end.
        let end = if start < rows.end { self.boundary(rows.end, target.memory.0.max(1 << 31))? } else { start };
        Ok([start..end, start..end])
    }
}

impl Pass for Map {
    fn outline(&self) -> Outline {
        self.job.outline("map", if self.combines { 0.0 } else { self.yield_per_row })
    }

    fn room(&self) -> Arc<Room> {
        self.job.room.clone()
    }

    fn run_on_cpu(&self, rows: Range<u64>, thread: &mut CpuThread, collector: &dyn Collect) -> Result<()> {
        interpret(self, rows, thread, collector)
    }

    fn rehearsal_rows(&self) -> Option<u64> {
        self.combines.then(|| self.sample().end.max(BLOCKS_AN_SM * THREADS))
    }

    fn declare(&self, _: Target) -> Result<Declared> {
        let mut buffers = self.job.broadcasts();
        self.job.split_inputs().for_each(|(_, input)| _ = buffers.add(input));
        Ok(Declared { buffers, ..Declared::default() })
    }

    fn complete(&self, target: Target, chunk: &mut Chunk) -> Result<()> {
        let (job, row_bytes, rows) = (&*self.job, self.shape().row_bytes(), chunk.rows.clone());
        let [own, window] = self.records(chunk, target)?;
        let (count, bytes) = (own.end - own.start, self.shape().bytes_of(&window) as u64);
        if bytes > u64::from(u32::MAX / 2) {
            return Err(job.file.fault(self.phase(), format!("a record near row {} is longer than 2 GiB", rows.end)));
        }
        let scope = job.scope_for(&own, &window);
        chunk.window = window;
        let span = (SPAN_BYTES / row_bytes).next_multiple_of(32).max(32);
        let record_bytes = ((1 + job.halo[1]) * row_bytes).min(bytes);
        let numbers =
            [bytes, count, row_bytes, record_bytes, span, self.phase().value.records as u64].map(|x| x as u32);
        let records = Arg::Struct(vec![chunk.buffers.arg(&quoted(DATA)), Arg::value(own.start), Arg::value(numbers)]);

        let per_row =
            (1.25 * self.yield_per_row).max(if self.combines { UNCOMBINED_BYTES * row_bytes as f64 } else { 0.25 });
        let room = ((per_row * chunk.len() as f64) as u64 + KIB).saturating_mul(chunk.growth);
        let (inputs, buffers, sms) = (chunk.buffers.clone(), &mut chunk.buffers, u64::from(target.gpu.sms()));
        let output = add_heap(buffers, heap("a heap of pairs", room), false);
        let uncombined = heap("the pairs to combine", room).meeting(Meeting::None);
        let mapped = if self.combines { add_heap(buffers, uncombined, true) } else { output.clone() };
        let context = (job, target.gpu, &Binder { file: &job.file, scope: &scope, buffers: &inputs });
        let blocks = count.div_ceil(span * THREADS / 32).min(BLOCKS_AN_SM * sms);
        chunk.launches.push(launch(context, ("map_records", self.phase()), blocks, vec![records, mapped.clone()])?);
        if self.combines {
            let store_limit = LARGEST_STORE.min(STORE_BYTES_AN_SM * sms);
            let wanted = (target.memory.0 / 8).min(store_limit).min(16 * self.shape().bytes() + KIB);
            let slots = 1 << (wanted / HEAP_UNIT).max(1).ilog2();
            let store = add_heap(buffers, heap("the combined pairs", slots * HEAP_UNIT).lasting(Lifetime::Pass), false);
            let places = PassBuffer::whole("the table's slots", 4 * slots).lasting(Lifetime::Pass);
            let table = Arg::Struct(vec![store, buffers.add(places.starting(Initial::Zeros)), Arg::value(slots)]);
            let blocks = (room / HEAP_UNIT).div_ceil(THREADS).min(2 * BLOCKS_AN_SM * sms);
            chunk.launches.push(launch(context, ("combine_pairs", self.phase()), blocks, vec![mapped, table, output])?);
        }
        Ok(())
    }
}
