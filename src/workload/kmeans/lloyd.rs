//! One iteration: label the rows, and move each centre to the mean of its own.

use std::sync::Arc;

use rayon::prelude::*;

use super::adding::Adding;
use super::assign::Purpose;
use super::changes::Changes;
use super::collectors::Farthest;
use super::onward::{self, Onward};
use super::options::{Metric, Options};
use super::rows::Rows;
use super::unit_rows;
use crate::data::{Matrix, Precision, Room, Shape, Survey, Table};
use crate::error::Result;
use crate::interp::vectorised;
use crate::workload::distance::distance_by_lanes;
use crate::workload::{Gauge, Sums, Sweep, Swept};

/// Fewer means than this are quicker to compute than to hand to another core.
const MEANS_PER_TASK: usize = 1 << 12;

pub struct Lloyd {
    pub rows: Rows,
    /// For the most clusters that are fitted.
    pub adding: Adding,
    metric: Metric,
    max_shift: f64,
    max_changed: Option<(f64, Arc<Changes>)>,
}

pub struct Iterated {
    pub centres: Matrix,
    pub count: u64,
    /// How far the centres moved in the last.
    pub gauge: Gauge,
    pub has_converged: bool,
}

impl Lloyd {
    /// `variance` is the mean of the columns'.
    pub fn new(options: &Options, rows: Rows, survey: &Survey, variance: f64, room: &Arc<Room>) -> Result<Self> {
        let shape = Shape { element: rows.source.stored_element(), ..rows.source.shape() };
        let counting = |share| Changes::new(shape.rows, room).map(|changes| (share, Arc::new(changes)));
        Ok(Self {
            adding: Adding::new(survey, shape, rows.weights.as_deref(), options.clusters)?,
            metric: options.metric,
            max_shift: options.tol * variance,
            max_changed: options.max_changed.map(counting).transpose()?,
            rows,
        })
    }

    /// Makes one iteration, or up to `most` if a card can go on alone. Without the centres from `before`, every label
    /// counts as changed.
    pub fn iterate(
        &self,
        centres: &Arc<Matrix>,
        before: Option<&Arc<Matrix>>,
        most: u64,
        devices: &mut dyn Sweep,
    ) -> Result<Iterated> {
        let adding = self.adding.for_clusters(centres.len());
        let pass = self.rows.pass(centres, adding.purpose(self.max_changed.is_some()));
        let swept = match &self.max_changed {
            Some((_, changes)) => Swept::once(devices.sweep(Arc::new(pass), changes.clone())?),
            None => {
                let onward = Onward::Lloyd { max_shift: self.max_shift };
                devices.sweep_onward(Arc::new(pass.going_on(onward, self.metric)), most)?
            }
        };
        let centres = &onward::last_centres(&swept, centres.dims).map_or_else(|| centres.clone(), Arc::new);
        let (mut cells, mut refilled) = (swept.sums, false);
        let empty = Vec::from_iter((0..centres.len()).filter(|cluster| adding.is_empty(&cells, *cluster)));
        if !empty.is_empty() {
            let mut amended = cells.into_vec();
            refilled = self.refill(&empty, centres, (&adding, &mut amended), devices)?;
            cells = Sums::Owned(amended);
        }
        let (next, shift) = means(&adding, &cells, centres, self.metric);

        let few_changed = self.few_changed(centres, before, devices)? && !refilled;
        let gauge = Gauge { name: "squared shift of the centres", value: shift, limit: self.max_shift };
        Ok(Iterated { centres: next, count: swept.steps, gauge, has_converged: few_changed || shift <= self.max_shift })
    }

    /// After a restart, or after rows have moved between ranks, some previous labels are unknown. If they could change
    /// the answer, the rows are labelled again with both sets of centres.
    fn few_changed(
        &self,
        centres: &Arc<Matrix>,
        before: Option<&Arc<Matrix>>,
        devices: &mut dyn Sweep,
    ) -> Result<bool> {
        let Some((limit, changes)) = &self.max_changed else { return Ok(false) };
        let is_few = |rows: u64| rows as f64 / self.rows.source.shape().rows as f64 <= *limit;
        let mut count = changes.take();
        let Some(before) = before else { return Ok(*limit >= 1.0) };
        while is_few(count.changed) != is_few(count.changed + count.unknown) {
            for centres in [before, centres] {
                self.rows.sweep(centres, Purpose::Measure, changes.clone(), devices)?;
                count = changes.take();
            }
        }
        Ok(is_few(count.changed))
    }

    /// Gives each empty cluster one of the rows that are farthest from their centres, as scikit-learn does.
    /// A heavy row counts as its copies, each of which weighs at most 1.
    fn refill(
        &self,
        empty: &[usize],
        centres: &Arc<Matrix>,
        (adding, cells): (&Adding, &mut [i64]),
        devices: &mut dyn Sweep,
    ) -> Result<bool> {
        let Rows { source, weights, .. } = &self.rows;
        let farthest = Arc::new(Farthest::new(empty.len(), None).weighted_by(weights.clone()));
        self.rows.sweep(centres, Purpose::Measure, farthest.clone(), devices)?;
        let farthest = farthest.rows();
        let copies = farthest.iter().flat_map(|far| {
            let weight = weights.as_ref().map_or(1.0, |weights| weights.all()[far.row as usize]);
            (0..weight.ceil() as u64).map(move |copy| (far, (weight - copy as f64).min(1.0)))
        });
        for (&cluster, (far, weight)) in empty.iter().zip(copies) {
            let row = Table::gather(&**source, &[far.row])?;
            for (cluster, weight) in [(far.label, -weight), (cluster, weight)] {
                match source.shape().precision() {
                    Precision::F32 => adding.add::<f32>(cells, cluster, bytemuck::cast_slice(row.bytes()), weight),
                    Precision::F64 => adding.add::<f64>(cells, cluster, bytemuck::cast_slice(row.bytes()), weight),
                }
            }
        }
        Ok(!farthest.is_empty())
    }
}

/// The next centres, and the sum of their squared shifts. A cluster keeps its centre if it has no rows or, under the
/// cosine metric, if its mean is zero.
pub fn means(adding: &Adding, cells: &[i64], centres: &Matrix, metric: Metric) -> (Matrix, f64) {
    let mut next = Matrix::zeros(centres.len(), centres.dims);
    let means =
        next.values.par_chunks_mut(centres.dims).enumerate().with_min_len(MEANS_PER_TASK.div_ceil(centres.dims));
    let shifts = means.map(|(cluster, mean)| {
        vectorised(
            pulp::Arch::new(),
            #[inline(always)]
            || {
                let is_empty = adding.is_empty(cells, cluster);
                if !is_empty {
                    adding.write_mean(cells, cluster, mean);
                }
                if is_empty || (metric == Metric::Cosine && !unit_rows::normalise(mean)) {
                    mean.copy_from_slice(centres.row(cluster));
                }
                distance_by_lanes(mean, centres.row(cluster))
            },
        )
    });
    // Summed in order, so that the threads cannot change when a run stops.
    let shift = shifts.collect::<Vec<f64>>().iter().sum();
    (next, shift)
}
