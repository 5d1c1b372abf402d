//! The last passes of a run: they label the rows, and write all that was asked for.

use std::sync::Arc;

use super::rows::Rows;
use super::{CENTRES, nearest};
use crate::data::{Matrix, Source, Survey};
use crate::error::Result;
use crate::launch::Scalar;
use crate::workload::census::{Averaged, Census};
use crate::workload::distances::Distances;
use crate::workload::{Collect, LABELS, Labels, Profile, Setting, Sweep};

pub struct Labelling<'a> {
    /// As the metric sees them.
    pub rows: &'a Rows,
    pub survey: &'a Survey,
    /// The same rows, as their means are to be taken.
    pub averaged: &'a Arc<dyn Source>,
    pub writes_labels: bool,
    pub setting: &'a Setting,
}

impl Labelling<'_> {
    /// Returns the inertia too.
    pub fn write(&self, centres: &Arc<Matrix>, devices: &mut dyn Sweep) -> Result<(f64, Profile)> {
        let Self { rows, averaged, setting, .. } = *self;
        setting.save_points(CENTRES, centres)?;
        let is_scaled = !setting.preparation.scales.is_empty();
        let centres = if is_scaled { &Arc::new(setting.preparation.read_back(centres).into_owned()) } else { centres };
        let share = || setting.share_by_row(LABELS, Scalar::I32, &[rows.source.shape().rows]).map(Arc::new);
        let file = self.writes_labels.then(share).transpose()?;
        let census =
            Arc::new(Census::new(&**averaged, centres.len(), Averaged::Named)?.weighted_by(rows.weights.clone()));
        let distances = Distances::if_asked(setting, &rows.source, centres)?;

        // The devices count the rows, so a plain run leaves the host nothing to do for each.
        let is_plain = census.only_counts() && distances.is_none();
        let collector: Option<Arc<dyn Collect>> = match is_plain {
            true => file.map(|file| file as _),
            false => Some(Arc::new(Labels {
                file,
                distances: distances.clone(),
                ..Labels::unwritten(averaged, census.clone())
            })),
        };
        let totals = rows.total(centres, collector, devices)?;
        if is_plain {
            census.take_counts(totals.sizes())?;
        }
        if let Some(shortlists) = distances.as_ref().and_then(|distances| distances.shortlists.as_ref()) {
            nearest::write(rows, centres, shortlists, setting, devices)?;
        }
        Ok((totals.inertia(), census.finish(setting, Some((centres, self.survey)))?))
    }
}
