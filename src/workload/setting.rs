//! Where a workload runs. Through it a workload reads and writes the same way in one process as in many.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::data::{self, ArrayWriter, Matrix, Sink, Source, Survey};
use crate::error::Result;
use crate::launch::Scalar;
use crate::monitor::Monitor;
use crate::ranks::Ranks;

#[derive(Clone)]
pub struct Setting {
    pub sink: Sink,
    pub monitor: Monitor,
    pub ranks: Ranks,
    digest: Arc<AtomicU64>,
}

impl Setting {
    pub fn new(sink: Sink, ranks: Ranks, monitor: Monitor) -> Self {
        Self { sink, monitor, ranks, digest: Arc::default() }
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

    pub fn save_matrix(&self, name: &str, matrix: &Matrix) -> Result<()> {
        self.save(name, Scalar::F64, &[matrix.len() as u64, matrix.dims as u64], bytemuck::cast_slice(&matrix.values))
    }

    /// A file of the result in which each rank writes its own rows.
    pub fn share(&self, name: &str, element: Scalar, shape: &[u64]) -> Result<ArrayWriter> {
        let created = self.ranks.is_first().then(|| self.sink.create_by_row(name, element, shape)).transpose()?;
        self.ranks.gather(())?;
        created.map_or_else(|| ArrayWriter::join(&self.sink.path_of(name), element, shape), Ok)
    }
}
