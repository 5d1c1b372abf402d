//! One iteration: label the rows, and move each centre to the mean of its own.

use std::sync::Arc;

use rayon::prelude::*;

use super::assign::{Assign, Purpose};
use super::changes::Changes;
use super::collectors::Farthest;
use super::limbs::Limbs;
use super::offsets::FILLED_PER_TASK;
use super::options::{Metric, Options};
use super::unit_rows;
use crate::data::{Matrix, Precision, Room, Source, Survey, Table};
use crate::error::Result;
use crate::interp::vectorised;
use crate::workload::distance::distance_by_lanes;
use crate::workload::{Collect, Gauge, Sums, Sweep};

/// Fewer means than this are quicker to compute than to hand to another core.
const MEANS_PER_TASK: usize = 1 << 14;

pub struct Lloyd {
    pub source: Arc<dyn Source>,
    pub limbs: Arc<Limbs>,
    metric: Metric,
    max_shift: f64,
    max_changed: Option<(f64, Arc<Changes>)>,
}

impl Lloyd {
    pub fn new(options: &Options, source: Arc<dyn Source>, survey: &Survey, room: &Arc<Room>) -> Result<Self> {
        let counting = |share| Changes::new(source.shape().rows, room).map(|changes| (share, Arc::new(changes)));
        Ok(Self {
            limbs: Arc::new(Limbs::new(survey, source.shape(), options.clusters)?),
            metric: options.metric,
            max_shift: options.tol * survey.mean_variance(),
            max_changed: options.max_changed.map(counting).transpose()?,
            source,
        })
    }

    /// Returns the next centres, how far they moved, and whether they have converged. Without the centres from
    /// `before`, every label counts as changed.
    pub fn iterate(
        &self,
        centres: &Arc<Matrix>,
        before: Option<&Arc<Matrix>>,
        devices: &mut dyn Sweep,
    ) -> Result<(Matrix, Gauge, bool)> {
        let purpose = Purpose::Accumulate { limbs: self.limbs.clone(), labels: self.max_changed.is_some() };
        let collector: Arc<dyn Collect> = match &self.max_changed {
            Some((_, changes)) => changes.clone(),
            None => Arc::new(()),
        };
        let (mut cells, mut refilled) = (devices.sweep(Assign::new(&self.source, centres, purpose), collector)?, false);
        if cells[..centres.len()].contains(&0) {
            let mut amended = cells.into_vec();
            refilled = self.refill_empty_clusters(centres, &mut amended, devices)?;
            cells = Sums::Owned(amended);
        }
        let (next, shift) = means(&self.limbs, &cells, centres, self.metric);

        let few_changed = self.few_changed(centres, before, devices)? && !refilled;
        let gauge = Gauge { name: "squared shift of the centres", value: shift, limit: self.max_shift };
        Ok((next, gauge, few_changed || shift <= self.max_shift))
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
        let is_few = |rows: u64| rows as f64 / self.source.shape().rows as f64 <= *limit;
        let mut count = changes.take();
        let Some(before) = before else { return Ok(*limit >= 1.0) };
        while is_few(count.changed) != is_few(count.changed + count.unknown) {
            for centres in [before, centres] {
                devices.sweep(Assign::new(&self.source, centres, Purpose::Measure), changes.clone())?;
                count = changes.take();
            }
        }
        Ok(is_few(count.changed))
    }

    /// Gives each empty cluster one of the rows that are farthest from their centres, as scikit-learn does.
    fn refill_empty_clusters(&self, centres: &Arc<Matrix>, cells: &mut [i64], devices: &mut dyn Sweep) -> Result<bool> {
        let empty: Vec<usize> = (0..centres.len()).filter(|cluster| cells[*cluster] == 0).collect();
        let farthest = Arc::new(Farthest::new(empty.len(), None));
        devices.sweep(Assign::new(&self.source, centres, Purpose::Measure), farthest.clone())?;
        let farthest = farthest.rows();
        for (cluster, far) in empty.into_iter().zip(&farthest) {
            let row = Table::gather(&*self.source, &[far.row])?;
            for (cluster, sign) in [(far.label, -1), (cluster, 1)] {
                let (limbs, row) = (&self.limbs, row.bytes());
                match self.source.shape().precision() {
                    Precision::F32 => {
                        limbs.add::<f32>(cells, cluster, bytemuck::cast_slice(row), &limbs.scales_as(), sign)
                    }
                    Precision::F64 => {
                        limbs.add::<f64>(cells, cluster, bytemuck::cast_slice(row), &limbs.scales_as(), sign)
                    }
                }
            }
        }
        Ok(!farthest.is_empty())
    }
}

/// The next centres, and the sum of their squared shifts. A cluster keeps its centre if it has no rows or, under the
/// cosine metric, if its mean is zero.
pub fn means(limbs: &Limbs, cells: &[i64], centres: &Matrix, metric: Metric) -> (Matrix, f64) {
    let zeros = rayon::iter::repeat_n(0.0, centres.values.len()).with_min_len(FILLED_PER_TASK);
    let mut next = Matrix { dims: centres.dims, values: zeros.collect() };
    let means =
        next.values.par_chunks_mut(centres.dims).enumerate().with_min_len(MEANS_PER_TASK.div_ceil(centres.dims));
    let shifts = means.map(|(cluster, mean)| {
        vectorised(
            pulp::Arch::new(),
            #[inline(always)]
            || {
                if cells[cluster] > 0 {
                    limbs.write_mean(cells, cluster, mean);
                }
                if cells[cluster] == 0 || (metric == Metric::Cosine && !unit_rows::normalise(mean)) {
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
