//! Runs a job's batches on a card, a few at a time, so that copies in both directions overlap the launches.

use std::collections::VecDeque;
use std::ops::Range;

use super::{Pipeline, upload_in_parts};
use crate::device::gpu::{Gpu, landed_parts};
use crate::device::spans::{Activity, Tracer};
use crate::device::storage::Role as Place;
use crate::device::{BatchJob, Outcome};
use crate::error::Result;
use crate::plan::{STREAM_LANES, first_batch, lane_room};
use crate::workload::{Allowance, Batch, GROWTH, HEAP_UNIT, Part, Role, Start};

/// Rows that are still to do, and the factor on their heap.
type Task = (Range<u64>, u64);

/// A batch that a lane is working on.
struct Flight {
    task: Task,
    batch: Batch,
    addresses: Vec<u64>,
}

impl<G: Gpu> Pipeline<G> {
    /// Does beforehand what would spoil the time of a pass that runs only once: allocating, pinning and compiling.
    pub(super) fn prepare(&mut self, job: &BatchJob) -> Result<Outcome> {
        self.storage.free_all(&mut self.gpu);
        self.loaded.clear();
        let mut tasks = tasks_of(job);
        for lane in 0..STREAM_LANES {
            let Some(Flight { batch, addresses, .. }) = self.take(lane, &mut tasks, job)? else { break };
            let own = batch.parts.iter().filter(|part| !part.is_common() && !matches!(part.start, Start::Zeros(_)));
            let landed = downloads(&batch, &addresses).iter().map(|part| part.end - part.start).sum();
            self.gpu.prepare(
                lane,
                &[&batch.setup[..], &batch.launches].concat(),
                own.map(|part| part.bytes).sum(),
                landed,
            )?;
        }
        Ok(Outcome { peak_memory: self.storage.peak(), ..Outcome::default() })
    }

    pub(super) fn stream_batches(&mut self, job: &BatchJob) -> Result<Outcome> {
        self.tracer = if job.traced { Tracer::start(&mut self.gpu)? } else { Tracer::default() };
        let (mut tasks, mut flights) = (tasks_of(job), <[Option<Flight>; STREAM_LANES]>::default());
        let mut landed = None;
        for (turn, lane) in (0..STREAM_LANES).cycle().enumerate() {
            if let Some(flight) = flights[lane].take() {
                if !self.land(lane, &flight, job)? {
                    let grown = flight.task.1.saturating_mul(GROWTH);
                    // The rows still to come may be like these, but not like one freak among them.
                    tasks.iter_mut().for_each(|(_, growth)| *growth = grown.min(GROWTH * GROWTH).max(*growth));
                    tasks.push_front((flight.task.0.clone(), grown));
                }
                landed = Some(flight);
            }
            flights[lane] = self.take(lane, &mut tasks, job)?;
            match &flights[lane] {
                Some(flight) => self.send(lane, flight, turn == 0, job)?,
                None if flights.iter().all(Option::is_none) => break,
                None => {}
            }
        }
        if let Some(Flight { batch, addresses, .. }) = landed
            && let Some((index, store)) = batch.with_role(Role::Store).next()
        {
            self.gpu.download(0, &[first_unit(addresses[index])])?;
            self.gather_heap(0, (store, addresses[index]), 0..0, job)?;
        }
        let spans = self.tracer.finish(&mut self.gpu)?;
        Ok(Outcome { peak_memory: self.storage.peak(), spans, ..Outcome::default() })
    }

    /// Cuts the next batch from the tasks, and finds its parts their places on an idle lane.
    fn take(&mut self, lane: usize, tasks: &mut VecDeque<Task>, job: &BatchJob) -> Result<Option<Flight>> {
        let Some((rows, growth)) = tasks.pop_front() else { return Ok(None) };
        let allowance = Allowance { gpu: &self.model, memory: self.layout.memory, growth };
        let (batch, end) = job.watch.on_host(|| first_batch(&*job.stage, allowance, rows.clone()))?;
        if end < rows.end {
            tasks.push_front((end..rows.end, growth));
        }
        let place = |index, part: &Part| Place::Part { lane: Some(lane).filter(|_| !part.is_common()), index };
        let own = || batch.parts.iter().enumerate().filter(|(_, part)| !part.is_common());
        // Buffers keep their size from batch to batch while the lane has room for that.
        let kept: u64 = own().map(|(index, part)| self.storage.size(place(index, part)).max(part.bytes)).sum();
        if kept > lane_room(&batch, allowance) {
            own().for_each(|(index, part)| self.storage.free(&mut self.gpu, place(index, part)));
        }
        let reserve =
            |(index, part)| self.storage.reserve_as(&mut self.gpu, place(index, part), &part.name, part.bytes);
        let addresses = batch.parts.iter().enumerate().map(reserve).collect::<Result<_>>()?;
        Ok(Some(Flight { task: (rows.start..end, growth), batch, addresses }))
    }

    fn send(&mut self, lane: usize, flight: &Flight, is_first: bool, job: &BatchJob) -> Result<()> {
        let Flight { task: (rows, _), batch, addresses } = flight;
        let fill = |gpu: &mut G, common: bool| {
            let mut parts = batch.parts.iter().zip(addresses).filter(|(part, _)| part.is_common() == common);
            parts.try_for_each(|(part, address)| match &part.start {
                Start::Zeros(0) => Ok(()),
                Start::Zeros(bytes) => gpu.zero(lane, *address, *bytes),
                Start::Rows(_, rows) if rows.is_empty() => Ok(()),
                Start::Rows(source, rows) => {
                    job.watch.on_host(|| gpu.upload_rows(lane, *address, source, rows.clone(), false))
                }
                Start::Bytes(bytes) => upload_in_parts(gpu, lane, *address, bytes),
            })
        };
        if is_first {
            fill(&mut self.gpu, true)?;
            self.launch(lane, &(0..0), &batch.setup, addresses, &job.watch)?;
            self.gpu.finish(lane)?;
        }
        self.tracer.around(&mut self.gpu, (Activity::CopyIn, lane, rows), |gpu| fill(gpu, false))?;
        self.launch(lane, rows, &batch.launches, addresses, &job.watch)?;
        let download = |gpu: &mut G| gpu.download(lane, &downloads(batch, addresses));
        self.tracer.around(&mut self.gpu, (Activity::CopyOut, lane, rows), download)
    }

    /// Waits for the batch and hands on its outputs. False if its heap has overflowed.
    fn land(
        &mut self,
        lane: usize,
        Flight { task: (rows, _), batch, addresses }: &Flight,
        job: &BatchJob,
    ) -> Result<bool> {
        if let Some((index, heap)) = batch.with_role(Role::Heap).next() {
            if !self.gather_heap(lane, (heap, addresses[index]), rows.clone(), job)? {
                return Ok(false);
            }
        } else {
            let landed = self.gpu.finish(lane)?;
            let outputs = Vec::from_iter(landed_parts(&downloads(batch, addresses)).map(|part| &landed[part]));
            job.watch.on_host(|| job.collector.gather(rows.clone(), &outputs))?;
        }
        job.show_progress(rows);
        Ok(true)
    }

    /// The lane is downloading the heap's first unit.
    fn gather_heap(&mut self, lane: usize, (heap, at): (&Part, u64), rows: Range<u64>, job: &BatchJob) -> Result<bool> {
        let Some(used) = heap.used(self.gpu.finish(lane)?) else { return Ok(false) };
        let download = |gpu: &mut G| gpu.download(lane, &[Range { start: at + used.start, end: at + used.end }]);
        self.tracer.around(&mut self.gpu, (Activity::CopyOut, lane, &rows), download)?;
        let landed = self.gpu.finish(lane)?;
        job.watch.on_host(|| job.collector.gather(rows, &[landed])).map(|()| true)
    }
}

fn tasks_of(job: &BatchJob) -> VecDeque<Task> {
    job.rows.iter().map(|rows| (rows.clone(), 1)).collect()
}

fn first_unit(heap: u64) -> Range<u64> {
    heap..heap + HEAP_UNIT
}

/// What can be asked for before the launches have run.
fn downloads(batch: &Batch, addresses: &[u64]) -> Vec<Range<u64>> {
    let outputs = batch.with_role(Role::Output).map(|(index, part)| addresses[index]..addresses[index] + part.bytes);
    outputs.chain(batch.with_role(Role::Heap).map(|(index, _)| first_unit(addresses[index]))).collect()
}
