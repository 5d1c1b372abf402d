//! `--nearest`: each centre's nearest rows, whichever cluster they are in.
//!
//! The labelling finds the nearest of each centre's own rows. The farthest of those bounds the rest, and one more pass
//! finds the few rows of other clusters that lie within it.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use rayon::prelude::*;

use super::assign::Purpose;
use super::rivals::{NO_RIVAL, SEVERAL_RIVALS};
use super::rows::Rows;
use crate::data::{Matrix, Source, Table};
use crate::error::Result;
use crate::launch::Scalar;
use crate::random::Draws;
use crate::ranks::Ranks;
use crate::workload::answers::NEAREST;
use crate::workload::distance::distance;
use crate::workload::shortlists::Shortlists;
use crate::workload::{Collect, Setting, Sweep};

/// A centre with too few rows of its own gets its bound from a sample of at least this many.
const SAMPLED_ROWS: u64 = 4096;

struct Offers {
    rows: Arc<dyn Source>,
    centres: Arc<Matrix>,
    shortlists: Arc<Shortlists>,
}

/// `shortlists` have been offered each centre's own rows.
pub fn write(
    rows: &Rows,
    centres: &Arc<Matrix>,
    shortlists: &Arc<Shortlists>,
    setting: &Setting,
    devices: &mut dyn Sweep,
) -> Result<()> {
    let offers =
        Arc::new(Offers { rows: rows.source.clone(), centres: centres.clone(), shortlists: shortlists.clone() });
    let (all, length) = (rows.source.shape().rows, shortlists.length);
    let short = Vec::from_iter((0..centres.len()).filter(|centre| shortlists.bound(*centre).is_infinite()));
    if !short.is_empty() {
        let sample = Draws::new(0).distinct(SAMPLED_ROWS.max(length as u64).min(all), all);
        sample.par_iter().try_for_each(|row| offers.offer(*row, short.iter().copied()))?;
    }
    let bounds = (0..centres.len()).map(|centre| shortlists.bound(centre)).collect();
    rows.sweep(centres, Purpose::Rivals(bounds), offers, devices)?;

    // Data with too few rows leaves -1.
    let mut places = vec![-1i64; centres.len() * length];
    for (centre, places) in places.chunks_mut(length).enumerate() {
        for (place, row) in places.iter_mut().zip(shortlists.rows(centre)) {
            *place = rows.source.origin().map_or(Ok(row), |origin| origin.place_of(row))? as i64;
        }
    }
    setting.save(NEAREST, Scalar::I64, &[centres.len() as u64, length as u64], bytemuck::cast_slice(&places))
}

impl Offers {
    fn offer(&self, row: u64, centres: impl Iterator<Item = usize>) -> Result<()> {
        let values = Table::gather(&*self.rows, &[row])?.to_matrix().values;
        centres.for_each(|centre| self.shortlists.offer(centre, distance(&values, self.centres.row(centre)), row));
        Ok(())
    }
}

impl Collect for Offers {
    fn collect(&self, rows: Range<u64>, outputs: &[Bytes]) -> Result<()> {
        let rivals = rows.zip(bytemuck::cast_slice::<_, i32>(&outputs[0])).filter(|(_, rival)| **rival != NO_RIVAL);
        Vec::from_iter(rivals).into_par_iter().try_for_each(|(row, &rival)| match rival {
            SEVERAL_RIVALS => self.offer(row, 0..self.centres.len()),
            centre => self.offer(row, std::iter::once(centre as usize)),
        })
    }

    fn meet(&self, ranks: &Ranks) -> Result<()> {
        self.shortlists.meet(ranks)
    }
}
