//! Runs a pass on a card: what fits stays there, and the rest streams through a few lanes while the card computes.

mod common;
mod input;
mod lanes;
mod looping;
mod memo;
mod queue;
mod resident;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use lanes::Flight;
use queue::Queue;
use resident::Resident;

use super::chunks::{OUTPUT_LANES, STREAM_LANES};
use super::gpu::{Gpu, landed_parts};
use super::layout::Layout;
use super::order::{Device, WorkDone, WorkOrder};
use super::spans::Tracer;
use super::storage::Storage;
use super::{Claims, pieces};
use crate::data::{CardMemory, Room};
use crate::error::Result;
use crate::model::GpuModel;
use crate::workload::{CardPass, Chunk, Declared, Pass, Target};

/// Over so many steps, what is done only once counts for little.
const STEADY_STEPS: u64 = 8;

pub struct Pipeline<G> {
    gpu: G,
    model: Arc<GpuModel>,
    layout: Layout,
    storage: Storage,
    resident: Resident,
    /// The loop whose common buffers are on the card.
    looping: Option<Looping>,
    tracer: Tracer,
    /// Of the last outputs that stayed on the card. It must outlast the copies, even if this device is given up.
    destination: Option<Arc<dyn CardMemory>>,
}

/// What need not be worked out again for each step.
struct Looping {
    pass: Arc<dyn Pass>,
    declared: Arc<Declared>,
    /// Those of the resident rows.
    chunks: HashMap<Range<u64>, Arc<Chunk>>,
}

/// An order, as this card is to carry it out.
struct Task<'a> {
    order: &'a WorkOrder,
    pass: CardPass<'a>,
    /// Whether it is a further step of the loop that the card is in.
    is_next_step: bool,
    has_resident_rows: bool,
    has_streamed_rows: bool,
}

impl<G: Gpu> Pipeline<G> {
    pub fn new(gpu: G, model: GpuModel, layout: Layout) -> Self {
        let (storage, (resident, looping, tracer)) = (Storage::new(layout.card_memory), Default::default());
        Self { gpu, model: model.into(), layout, storage, resident, looping, tracer, destination: None }
    }

    /// With no resident rows yet.
    fn task<'a>(&mut self, order: &'a WorkOrder, gpu: &'a GpuModel) -> Result<Task<'a>> {
        let (pass, target) = (&*order.pass, Target { gpu, memory: self.layout.memory });
        self.gpu.keep_within(&pass.room());
        self.looping.take_if(|looping| !Arc::ptr_eq(&looping.pass, &order.pass));
        let (is_next_step, pass) = match &self.looping {
            Some(Looping { declared, .. }) => {
                (true, CardPass { pass, target, outline: pass.outline(), declared: declared.clone() })
            }
            None => (false, order.watch.on_host(|| CardPass::new(pass, target))?),
        };
        if pass.outline.is_repeated && !is_next_step {
            let (pass, declared) = (order.pass.clone(), pass.declared.clone());
            self.looping = Some(Looping { pass, declared, chunks: HashMap::new() });
        }
        Ok(Task { order, pass, is_next_step, has_resident_rows: false, has_streamed_rows: true })
    }

    fn attempt(&mut self, order: &WorkOrder) -> Result<WorkDone> {
        self.tracer = if order.traced { Tracer::start(&mut self.gpu)? } else { Tracer::default() };
        let model = self.model.clone();
        let mut task = self.task(order, &model)?;
        let (mut queue, mut done) = match task.pass.outline.keeps_rows() {
            true => {
                let (pieces, steady) = self.deal(&mut task)?;
                (
                    Queue::dealt(pieces, order.traded_rows.map(|_| &order.claims)),
                    WorkDone { steady, ..WorkDone::default() },
                )
            }
            false => (Queue::claimed(&order.claims), WorkDone::default()),
        };

        let (mut flights, mut first) = (<[Option<Flight>; OUTPUT_LANES]>::default(), None);
        let is_lone = queue.is_lone();
        loop {
            let lane = queue.next_lane(&task.pass.outline);
            if let Some(flight) = flights[lane].take() {
                // What comes after a lone chunk is on its lane, and so needs no wait.
                let is_whole = is_lone && flight.downloads.is_empty() || self.land(&flight, &task)?;
                queue.finish(&flight.chunk, is_whole);
                order.show_progress(flight.chunk.len() * u64::from(is_whole) * done.steps.unwrap_or(1));
            }
            let Some(mut flight) = self.take(lane, &mut queue, &task)? else {
                if flights.iter().all(Option::is_none) && queue.is_drained(lane) {
                    break;
                }
                continue;
            };
            if first.is_none() && self.fill_common(&flight, &task)? && !is_lone {
                self.gpu.finish(lane)?;
            }
            self.fill(&flight, &task)?;
            if first.replace((lane, flight.chunk.clone())).is_none() {
                order.claims.start();
            }
            self.launch(&flight, &flight.chunk.launches, &task)?;
            if is_lone {
                done.steps = self.go_on_alone(&mut flight, &task)?;
            }
            self.start_downloads(&mut flight, &task)?;
            flights[lane] = Some(flight);
        }

        if let Some((lane, chunk)) = first {
            self.collect_common(lane, &chunk, &mut done, &task)?;
        }
        self.end_step(&task);
        done.steady &= !self.gpu.take_unsteadiness();
        done.steady |= done.steps >= Some(STEADY_STEPS);
        done.rows =
            (!task.pass.outline.keeps_rows() || order.traded_rows.is_some()).then(|| order.claims.finished_rows());
        Ok(WorkDone { spans: self.tracer.finish(&mut self.gpu)?, ..done })
    }

    fn let_go(&mut self) {
        self.storage.free_all(&mut self.gpu);
        (self.resident, self.looping) = Default::default();
    }

    /// Lets go of everything, and keeps a quarter fewer rows from now on.
    fn make_room(&mut self) -> Result<()> {
        (0..OUTPUT_LANES).try_for_each(|lane| self.gpu.finish(lane).map(drop))?;
        // Both are whole slabs, so this power of two is too.
        let unit = 1 << (self.layout.chunk_rows | self.layout.resident_capacity).trailing_zeros();
        self.layout.resident_capacity = self.resident.rows() * 3 / 4 / unit * unit;
        self.let_go();
        Ok(())
    }
}

impl<G: Gpu> Device for Pipeline<G> {
    /// Does beforehand what would spoil the time of a pass that runs only once: allocating, pinning and compiling.
    fn prepare(&mut self, order: &WorkOrder) -> Result<WorkDone> {
        self.let_go();
        let (model, planned) = (self.model.clone(), Claims::alone(order.rows.clone()));
        let (task, mut queue) = (self.task(order, &model)?, Queue::claimed(&planned));
        let (mut chunk_rows, mut landed) = (1, 0);
        for lane in 0..STREAM_LANES {
            let Some(flight @ Flight { chunk, .. }) = &self.take(lane, &mut queue, &task)? else { break };
            self.gpu.prepare_launches(&[&task.pass.declared.setup[..], &chunk.launches].concat())?;
            for (buffer, source) in chunk.buffers.iter().filter_map(|buffer| Some((buffer, buffer.source()?))) {
                let sent = source.stored().unwrap_or(&source);
                order.watch.on_host(|| {
                    self.gpu.prepare_rows(sent, &order.rows);
                    self.gpu.prepare_uploads(sent, lanes::with_slack(chunk.bytes(buffer)))
                })?;
            }
            chunk_rows = chunk.len().max(chunk_rows);
            let parts = Vec::from_iter(flight.wanted_downloads(&task).into_iter().map(|download| download.bytes));
            landed = landed_parts(&parts).last().map_or(0, |last| lanes::with_slack(last.end as u64)).max(landed);
        }
        let chunks = pieces::count(&order.rows).div_ceil(chunk_rows);
        let held = if landed >= Room::LEAST_HELD { (chunks as f64 * order.held_share) as u64 } else { 0 };
        order.watch.on_host(|| self.gpu.prepare_landings(chunks.min(held + STREAM_LANES as u64), landed))?;
        Ok(WorkDone { peak_memory: self.storage.peak(), ..WorkDone::default() })
    }

    fn run(&mut self, order: &WorkOrder) -> Result<WorkDone> {
        let planned = self.layout.resident_capacity;
        let done = loop {
            match self.attempt(order) {
                Err(_) if self.storage.take_refusal() && self.resident.rows() > 0 => self.make_room()?,
                done => break done?,
            }
            // What the last step left on the card is gone, and so are the sums of any rows that it has claimed.
            if order.version.is_some() || order.traded_rows.is_some() {
                break WorkDone { is_unfinished: true, ..WorkDone::default() };
            }
        };
        let reduced_capacity = Some(self.layout.resident_capacity).filter(|rows| *rows < planned);
        Ok(WorkDone { peak_memory: self.storage.peak(), reduced_capacity, ..done })
    }

    fn save(&mut self, order: &WorkOrder) -> Result<WorkDone> {
        let model = self.model.clone();
        let task = self.task(order, &model)?;
        self.save_leaving_rows(&task)?;
        Ok(WorkDone { peak_memory: self.storage.peak(), ..WorkDone::default() })
    }
}
