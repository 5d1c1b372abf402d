//! The launches of the stage on a card: those that ready a chunk's rows, label them, and use the labels.

use super::card_buffers::PACKED;
use super::on_card::{OnCard, Screening};
use super::stage::Purpose;
use crate::data::{Batch, Shape, gathering, widen};
use crate::launch::{Arg, Launch};
use crate::workload::kmeans::hopper::Hopper;
use crate::workload::kmeans::launches::{self, Assignment, Paths};
use crate::workload::{Buffers, Chunk};

impl OnCard<'_> {
    pub fn launches(&self, chunk: &Chunk, batch: Option<Batch>) -> Vec<Launch> {
        let rows = batch.map_or(chunk.rows.clone(), |batch| batch.among(&chunk.rows));
        let (count, buffers, mut readying) = (rows.end - rows.start, &chunk.buffers, Vec::new());
        if count == 0 {
            return Vec::new();
        }
        if let Some(batch) = batch.filter(|_| !chunk.is_streamed) {
            readying.extend(PACKED.into_iter().filter_map(|(all, packed)| {
                let (row_bytes, from) =
                    (buffers[buffers.index_of(all)?].bytes(1), (buffers.arg(all), chunk.rows.start));
                Some(gathering(batch, rows.clone(), row_bytes, from, buffers.arg(packed)))
            }));
        }
        if self.widens() {
            let shape = Shape { rows: count, ..self.stage.source.shape() };
            readying.push(widen(self.dense(chunk, "rows"), self.kept, shape, buffers.arg("widened rows")));
        }
        let rest = [self.labelling(chunk, count, Paths::ALL), self.using_labels(chunk, count)].concat();
        // A price is scaled by its first launch.
        if self.stage.sample.is_some() { [rest, readying] } else { [readying, rest] }.concat()
    }

    pub fn further_step(&self, chunk: &Chunk, step: u64) -> Option<Vec<Launch>> {
        let Screening::Hopper(hopper) = &self.screening else { return None };
        let onward = self.stage.onward.as_ref()?;
        let (absorbing, batch) = onward.prepare(step, self.stage.limbs()?, &chunk.buffers).unzip();
        let laying_out = self.laying_out(hopper, onward.updated_centres(), &chunk.buffers);
        Some([Vec::from_iter(absorbing), laying_out, self.launches(chunk, batch)].concat())
    }

    pub fn withdrawal(&self, chunk: &Chunk) -> Option<Launch> {
        let shape = Shape { rows: chunk.len(), element: self.kept, ..self.stage.source.shape() };
        let buffers = ["rows", "scales", "memo", "sums"].map(|name| chunk.buffers.arg(name));
        Some(launches::withdraw(self.gpu, shape, self.stage.limbs().filter(|_| self.stage.batch.is_none())?, buffers))
    }

    /// Begins a pass with the centres in this buffer. They are then in "centres" too.
    pub fn laying_out(&self, hopper: &Hopper, from: &str, buffers: &Buffers) -> Vec<Launch> {
        let copy = if from == "centres" { "" } else { "centres" };
        let lay_out = hopper.lay_out([from, "origin", "table", copy, self.order()].map(|name| buffers.arg(name)));
        [lay_out].into_iter().chain(self.bounds_in_use().iter().flat_map(|bounds| bounds.begin_pass(buffers))).collect()
    }

    /// The name of the buffer with the table's order, if there is one.
    fn order(&self) -> &'static str {
        if self.bounds_in_use().is_some() { "order" } else { "" }
    }

    /// The buffer in which the entries of this one lie together for the rows that the stage takes.
    fn dense(&self, chunk: &Chunk, name: &str) -> Arg {
        let packed = PACKED.iter().find(|(all, _)| *all == name && self.stage.batch.is_some() && !chunk.is_streamed);
        chunk.buffers.arg(packed.map_or(name, |(_, packed)| packed))
    }

    pub fn labelling(&self, chunk: &Chunk, count: u64, paths: Paths) -> Vec<Launch> {
        let (stage, limbs) = (self.stage, self.stage.limbs());
        let buffer_if = |is_present: bool, name| chunk.buffers.arg(if is_present { name } else { "" });
        let rows = if self.widens() { chunk.buffers.arg("widened rows") } else { self.dense(chunk, "rows") };
        let [centres, origin, table, scales, labels, rounded, candidates] =
            ["centres", "origin", "table", "scales", "output 0", "rounded rows", "candidates"]
                .map(|name| chunk.buffers.arg(name));
        let screened = [rows.clone(), origin.clone(), table.clone(), rounded, candidates.clone()];
        let cells = buffer_if(limbs.is_some(), "sums");
        let memo = buffer_if(limbs.is_some() && paths.memo && stage.batch.is_none(), "memo");
        let buffers = [rows, centres, origin, table, scales, cells, memo, labels];
        match &self.screening {
            Screening::Hopper(hopper) => {
                let bounds = self.bounds_in_use().filter(|_| !chunk.is_streamed);
                let mut launches = bounds.map_or_else(Vec::new, |bounds| bounds.sift(count, &chunk.buffers));
                launches.push(hopper.screen(count, screened, bounds.map(|bounds| bounds.sifted(&chunk.buffers))));
                launches.push(hopper.settle(count, limbs, buffers, [candidates, chunk.buffers.arg(self.order())]));
                launches
            }
            Screening::Fused(kernel, screen) => {
                let (shape, clusters) = (Shape { rows: count, ..stage.source.shape() }, stage.offsets.clusters());
                let assignment = Assignment { kernel: *kernel, screen, paths, shape, clusters, limbs };
                vec![launches::assign(self.gpu, assignment, buffers)]
            }
        }
    }

    fn using_labels(&self, chunk: &Chunk, count: u64) -> Vec<Launch> {
        let (stage, clusters) = (self.stage, self.stage.offsets.clusters());
        let shape = Shape { rows: count, element: self.kept, ..stage.source.shape() };
        let args = |names: &[&str]| Vec::from_iter(names.iter().map(|name| self.dense(chunk, name)));
        let (labels, distances, memo) = ("output 0", "output 1", if stage.batch.is_some() { "" } else { "memo" });
        let measure = || launches::distance(shape, args(&["rows", "centres", labels, distances]));
        match &stage.purpose {
            Purpose::Accumulate { .. } => Vec::new(),
            Purpose::Measure => vec![measure()],
            Purpose::Total { .. } => {
                let weigh =
                    stage.weights.iter().map(|_| launches::weigh_distances(count, args(&["weights", distances])));
                let add = launches::totals(self.gpu, count, clusters, args(&[labels, distances, "sums"]));
                [measure()].into_iter().chain(weigh).chain([add]).collect()
            }
            Purpose::Weigh(weighing) => {
                vec![launches::weigh(
                    shape,
                    weighing,
                    args(&["rows", "weights", "float64 scales", labels, memo, "sums"]),
                )]
            }
            Purpose::Rivals(_) => {
                vec![
                    measure(),
                    launches::rivals(shape, clusters, args(&["rows", "centres", "bounds", distances, labels])),
                ]
            }
        }
    }
}
