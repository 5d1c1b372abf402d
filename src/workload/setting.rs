//! Where a workload runs. Through it a workload reads and writes the same way in one process as in many.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Answers;
use super::input::{preparation_of, weights_of};
use crate::data::{self, ArrayWriter, Dropped, Matrix, Preparation, Sink, Source, Survey};
use crate::error::Result;
use crate::launch::Scalar;
use crate::monitor::Monitor;
use crate::packed::Packed;
use crate::ranks::Ranks;

#[derive(Clone)]
pub struct Setting {
    pub sink: Sink,
    pub monitor: Monitor,
    pub ranks: Ranks,
    pub answers: Answers,
    /// What was done to the rows. A model is saved in the units that they had before.
    pub preparation: Arc<Preparation>,
    dropped: Option<Arc<Dropped>>,
    digest: Arc<AtomicU64>,
}

impl Setting {
    pub fn new(sink: Sink, ranks: Ranks, monitor: Monitor) -> Self {
        let (answers, preparation, dropped, digest) = Default::default();
        Self { sink, monitor, ranks, answers, preparation, dropped, digest }
    }

    /// The run then depends on how these rows were prepared and weighted.
    pub fn for_rows(self, source: &dyn Source, answers: Answers) -> Result<Self> {
        let dropped = source.origin().and_then(|origin| origin.dropped.clone());
        let setting = Self { answers, preparation: preparation_of(source), dropped, ..self };
        weights_of(source).iter().for_each(|weights| setting.depend_on(&weights.digest.to_le_bytes()));
        if !setting.preparation.inputs.is_empty() {
            setting.depend_on(&Packed::of(&setting.preparation)?.0);
        }
        let depend = |place: u64| {
            setting.depend_on(&place.to_le_bytes());
            Ok(())
        };
        setting.dropped.iter().try_for_each(|dropped| dropped.for_each(0..dropped.count(), depend))?;
        Ok(setting)
    }

    pub fn dropped_rows(&self) -> u64 {
        self.dropped.as_ref().map_or(0, |dropped| dropped.count())
    }

    /// In one process.
    #[cfg(test)]
    pub fn alone(folder: &std::path::Path) -> Self {
        Self::new(Sink::Folder(folder.into()), Ranks::default(), Monitor::default())
    }

    /// Reads and checks all rows, a part on each rank. The run then depends on every one of their bytes.
    pub fn survey(&self, source: &dyn Source) -> Result<Survey> {
        let survey = Survey::among(&self.ranks, source, &self.monitor)?;
        self.depend_on(&survey.digest.to_le_bytes());
        Ok(survey)
    }

    /// As `survey`, for rows that may hold anything.
    pub fn read_through(&self, source: &dyn Source) -> Result<()> {
        self.depend_on(&data::digest(source, source.shape().rows, &self.ranks, &self.monitor)?.to_le_bytes());
        Ok(())
    }

    /// For what a workload reads as it starts, such as first centres: a run is not resumed if that has changed.
    pub fn depend_on(&self, bytes: &[u8]) {
        self.digest.store(xxh3_64_with_seed(bytes, self.digest()), Relaxed);
    }

    /// A hash of all that the run depends on.
    pub fn digest(&self) -> u64 {
        self.digest.load(Relaxed)
    }

    /// A file of the result that every rank knows in full.
    pub fn save(&self, name: &str, element: Scalar, shape: &[u64], bytes: &[u8]) -> Result<()> {
        match self.ranks.is_first() {
            true => self.sink.create(name, element, shape)?.write(0, bytes),
            false => Ok(()),
        }
    }

    /// Points among the prepared rows, in the data's own units.
    pub fn save_points(&self, name: &str, points: &Matrix) -> Result<()> {
        let is_scaled = !self.preparation.scales.is_empty();
        let matrix = if is_scaled { &self.preparation.in_own_units(points.clone()) } else { points };
        self.save(name, Scalar::F64, &[matrix.len() as u64, matrix.dims as u64], bytemuck::cast_slice(&matrix.values))
    }

    /// As `share`, for a file with an entry for each of the first rows. It has gaps for those that were dropped.
    pub fn share_by_row(&self, name: &str, element: Scalar, shape: &[u64]) -> Result<ArrayWriter> {
        let Some(dropped) = &self.dropped else { return self.share(name, element, shape) };
        let gaps = dropped.before_kept(shape[0])?;
        Ok(self.share(name, element, &[&[shape[0] + gaps], &shape[1..]].concat())?.with_gaps(dropped.clone(), gaps))
    }

    /// A file of the result in which each rank writes its own rows.
    pub fn share(&self, name: &str, element: Scalar, shape: &[u64]) -> Result<ArrayWriter> {
        let created = self.ranks.is_first().then(|| self.sink.create_by_row(name, element, shape)).transpose()?;
        self.ranks.gather(())?;
        created.map_or_else(|| ArrayWriter::join(&self.sink.path_of(name), element, shape), Ok)
    }
}
