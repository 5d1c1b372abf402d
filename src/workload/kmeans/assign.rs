//! The one stage of k-means: label every row, then add it to its cluster or measure its distance.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::cpu::{Labeller, Verdict};
use super::doubts::Doubts;
use super::fragments::CardScreen;
use super::kernels::AssignKernel;
use super::launches::{self, Assignment, Paths};
use super::limbs::Limbs;
use super::offsets::Offsets;
use super::sample::Sample;
use super::totals::Totals;
use crate::data::{AlignedBytes, Matrix, Precision, Real, Shape, Source, Table};
use crate::error::Result;
use crate::interp::vectorised;
use crate::launch::{Arg, Launch};
use crate::model::GpuModel;
use crate::timing::RarePaths;
use crate::workload::distance::distance;
use crate::workload::{Broadcast, LABEL_BYTES, Results, RowPass, Slot, broadcast_of};

/// In a typical pass, one row in this many changes its cluster. Early passes move more and late ones fewer.
const ROWS_PER_MOVE: usize = 32;

pub enum Purpose {
    /// Sum each cluster's rows. The labels are an output only if asked for.
    Accumulate { limbs: Arc<Limbs>, labels: bool },
    /// The outputs are each row's label and its float64 distance.
    Measure,
    /// The sums are the [`Totals`]. The labels are an output only if asked for.
    Total { labels: bool },
}

/// The screen for each kind of device is built when such a device first needs it.
pub struct Assign {
    source: Arc<dyn Source>,
    offsets: Offsets,
    purpose: Purpose,
    labeller: OnceLock<Labeller>,
    card_screens: Mutex<Vec<(AssignKernel, Arc<CardScreen>)>>,
    /// Present only if the stage is priced and not run.
    sample: Option<Arc<Sample>>,
}

impl Assign {
    pub fn new(source: &Arc<dyn Source>, centres: &Arc<Matrix>, purpose: Purpose) -> Arc<Self> {
        Arc::new(Self::over(source, centres, purpose))
    }

    pub fn priced_on(sample: &Arc<Sample>, purpose: Purpose) -> Arc<Self> {
        Arc::new(Self { sample: Some(sample.clone()), ..Self::over(&sample.held, &sample.centres, purpose) })
    }

    fn over(source: &Arc<dyn Source>, centres: &Arc<Matrix>, purpose: Purpose) -> Self {
        let (source, offsets) = (source.clone(), Offsets::new(centres.clone(), source.shape().precision()));
        Self { source, offsets, purpose, labeller: OnceLock::new(), card_screens: Mutex::default(), sample: None }
    }

    // This is built outside any lock, since a thread that waits for rayon may pick up a task that needs the same lock.
    fn labeller(&self) -> &Labeller {
        self.labeller.get().unwrap_or_else(|| {
            let labeller = Labeller::new(&self.offsets);
            self.labeller.get_or_init(|| labeller)
        })
    }

    fn kernel_for(&self, gpu: &GpuModel) -> (AssignKernel, Arc<CardScreen>) {
        let kernel =
            AssignKernel::suiting(gpu, self.offsets.dims(), self.offsets.clusters(), self.source.shape().precision());
        let screens = || self.card_screens.lock();
        let known = screens().iter().find(|(known, _)| *known == kernel).cloned();
        known.unwrap_or_else(|| {
            let made = (kernel, Arc::new(kernel.screen(&self.offsets)));
            screens().push(made.clone());
            made
        })
    }

    fn limbs(&self) -> Option<&Limbs> {
        match &self.purpose {
            Purpose::Accumulate { limbs, .. } => Some(limbs),
            Purpose::Measure | Purpose::Total { .. } => None,
        }
    }

    fn labelling(&self, gpu: &GpuModel, rows: u64, paths: Paths) -> Launch {
        let (results, shape, limbs) = (self.results(), Shape { rows, ..self.source.shape() }, self.limbs());
        let buffer_if = |present: bool, slot| if present { results.arg(slot) } else { Arg::value(0u64) };
        let [rows, centres, origin, table] =
            [Slot::Rows, Slot::Broadcast(0), Slot::Broadcast(1), Slot::Broadcast(2)].map(|slot| results.arg(slot));
        let [scales, cells] = [Slot::Broadcast(3), Slot::Sums].map(|slot| buffer_if(limbs.is_some(), slot));
        let memo = buffer_if(limbs.is_some() && paths.memo, Slot::Memo);
        let labels = buffer_if(limbs.is_none() || !results.outputs.is_empty(), Slot::Output(0));

        let (kernel, screen) = self.kernel_for(gpu);
        let assignment = Assignment { kernel, screen: &screen, paths, shape, clusters: self.offsets.clusters(), limbs };
        launches::assign(gpu, assignment, [rows, centres, origin, table, scales, cells, memo, labels])
    }

    fn run<T: Real>(&self, rows: &[T], outputs: &mut [AlignedBytes], sums: &mut [i64]) {
        let (dims, labels) = (self.offsets.dims(), self.labeller().label(rows));
        if let Some(output) = outputs.first_mut() {
            output.copy_from_slice(bytemuck::cast_slice(&labels));
        }
        let labelled = rows.chunks_exact(dims).zip(labels.iter().map(|label| *label as usize));
        let distance = |row, label| distance(row, self.offsets.centres.row(label));
        match &self.purpose {
            Purpose::Accumulate { limbs, .. } => vectorised(
                pulp::Arch::new(),
                #[inline(always)]
                || {
                    let scales = limbs.scales_as();
                    for (row, label) in labelled {
                        limbs.add(sums, label, row, &scales, 1);
                    }
                },
            ),
            Purpose::Measure => {
                for (output, (row, label)) in bytemuck::cast_slice_mut(&mut outputs[1]).iter_mut().zip(labelled) {
                    *output = distance(row, label);
                }
            }
            Purpose::Total { .. } => labelled.for_each(|(row, label)| Totals::add(sums, label, distance(row, label))),
        }
    }
}

impl RowPass for Assign {
    fn kind(&self) -> &'static str {
        if self.limbs().is_some() { "accumulate" } else { "measure" }
    }

    fn source(&self) -> &Arc<dyn Source> {
        &self.source
    }

    fn results(&self) -> Results {
        let measured = || vec![LABEL_BYTES, size_of::<f64>() as u64];
        match &self.purpose {
            Purpose::Accumulate { limbs, labels } => Results {
                outputs: Vec::from_iter(labels.then_some(LABEL_BYTES)),
                sum_cells: limbs.cells(),
                memo_bytes: LABEL_BYTES,
                ..Results::default()
            },
            Purpose::Measure => Results { outputs: measured(), ..Results::default() },
            Purpose::Total { labels } => {
                let mut outputs = measured();
                let scratch = outputs.split_off(usize::from(*labels));
                Results { outputs, scratch, sum_cells: Totals::cells(self.offsets.clusters()), memo_bytes: 0 }
            }
        }
    }

    fn broadcasts(&self, gpu: &GpuModel) -> Vec<Broadcast> {
        let (precision, screen) = (self.source.shape().precision(), self.kernel_for(gpu).1);
        let origin: Vec<f64> = self.offsets.origin.iter().map(|value| value * f64::from(screen.scale)).collect();
        let centres = broadcast_of(self.offsets.centres.clone(), |centres| &centres.values);
        let mut inputs = vec![centres, precision.encoded(&origin).into(), screen.table.clone()];
        inputs.extend(self.limbs().map(|limbs| precision.encoded(&limbs.scales).into()));
        inputs
    }

    fn launches(&self, gpu: &GpuModel, rows: Range<u64>) -> Vec<Launch> {
        let (results, shape) = (self.results(), Shape { rows: rows.end - rows.start, ..self.source.shape() });
        let measuring = [Slot::Rows, Slot::Broadcast(0), Slot::Output(0), Slot::Output(1)];
        let measure =
            self.limbs().is_none().then(|| launches::distance(shape, measuring.map(|slot| results.arg(slot))));
        let adding = [Slot::Output(0), Slot::Output(1), Slot::Sums].map(|slot| results.arg(slot));
        let total = matches!(self.purpose, Purpose::Total { .. })
            .then(|| launches::totals(gpu, shape.rows, self.offsets.clusters(), adding));
        [self.labelling(gpu, shape.rows, Paths::ALL)].into_iter().chain(measure).chain(total).collect()
    }

    fn rare_paths(&self, gpu: &GpuModel, rows: u64, has_memo: bool) -> Result<Option<RarePaths>> {
        let (kernel, screen) = self.kernel_for(gpu);
        // The wide kernel often has rows in doubt and its tiles are long, so those paths need no separate price.
        let Some(sample) = self.sample.as_ref().filter(|_| kernel.doubts_by_tile()) else { return Ok(None) };
        let Doubts { share, tile } =
            Doubts::among(sample.verdicts(|| self.labeller())?, &screen, kernel.tile_rows as usize);
        let plain = Paths { doubts: false, moves: !has_memo, memo: has_memo };
        let rare = [
            (Paths { doubts: true, ..plain }, share),
            (Paths { moves: true, memo: false, ..plain }, 1.0 / ROWS_PER_MOVE as f64),
        ];
        let (trip, tiles) = (|paths| self.labelling(gpu, tile.len() as u64, paths), rows as f64 / tile.len() as f64);
        let rare = rare.into_iter().filter(|(paths, _)| *paths != plain);
        Ok(Some(RarePaths {
            avoiding: self.labelling(gpu, rows, plain),
            plain_trip: trip(plain),
            paths: rare.map(|(paths, share)| (trip(paths), share * tiles)).collect(),
            data: Table::gather(&*sample.rows, &tile)?.bytes().into(),
        }))
    }

    fn repeats(&self) -> f64 {
        self.sample.as_ref().map_or(1.0, |sample| sample.repeats)
    }

    fn typical_memo(&self) -> Result<Vec<u8>> {
        let Some(sample) = &self.sample else { return Ok(Vec::new()) };
        let verdicts = &sample.verdicts(|| self.labeller())?[..sample.held.shape().rows as usize];
        let clusters = self.offsets.clusters() as i32;
        let before =
            |(row, verdict): (usize, &Verdict)| 1 + (verdict.leader + i32::from(row % ROWS_PER_MOVE == 0)) % clusters;
        Ok(verdicts.iter().enumerate().map(before).flat_map(i32::to_ne_bytes).collect())
    }

    fn run_on_cpu(&self, _: u64, rows: &[u8], outputs: &mut [AlignedBytes], sums: &mut [i64]) {
        match self.source.shape().precision() {
            Precision::F32 => self.run::<f32>(bytemuck::cast_slice(rows), outputs, sums),
            Precision::F64 => self.run::<f64>(bytemuck::cast_slice(rows), outputs, sums),
        }
    }
}
