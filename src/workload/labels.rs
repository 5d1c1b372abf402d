//! The labels that every clustering writes, and what the host makes of them as they arrive.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::census::{Averaged, Census};
use super::distances::Distances;
use super::{Collect, Setting};
use crate::data::{ArrayWriter, LABELS, Source};
use crate::error::Result;
use crate::launch::Scalar;
use crate::ranks::Ranks;

pub const LABEL_BYTES: u64 = size_of::<i32>() as u64;

/// Takes a pass's first output.
#[derive(Clone)]
pub struct Labels {
    /// None if they are not to be written.
    pub file: Option<Arc<ArrayWriter>>,
    /// Where the pass's rows begin in the file.
    pub first_row: u64,
    /// What to write for each label, where that is not the label itself.
    pub numbers: Option<Arc<[i32]>>,
    /// Those that are labelled.
    pub rows: Arc<dyn Source>,
    pub census: Arc<Census>,
    pub distances: Option<Arc<Distances>>,
}

impl Labels {
    /// For all rows of the run.
    pub fn create(setting: &Setting, rows: &Arc<dyn Source>, clusters: usize, averaged: Averaged) -> Result<Self> {
        let file = setting.share_by_row(LABELS, Scalar::I32, &[rows.shape().rows])?;
        Ok(Self { file: Some(file.into()), ..Self::unwritten(rows, Census::new(&**rows, clusters, averaged)?.into()) })
    }

    pub fn unwritten(rows: &Arc<dyn Source>, census: Arc<Census>) -> Self {
        Self { file: None, first_row: 0, numbers: None, rows: rows.clone(), census, distances: None }
    }
}

impl Collect for Labels {
    fn collect(&self, Range { start, .. }: Range<u64>, outputs: &[Bytes]) -> Result<()> {
        let found: &[i32] = bytemuck::cast_slice(&outputs[0]);
        let renumbered =
            self.numbers.as_ref().map(|numbers| Vec::from_iter(found.iter().map(|x| numbers[*x as usize])));
        let labels = renumbered.as_deref().unwrap_or(found);
        self.census.add(&*self.rows, start, labels)?;
        self.distances.iter().try_for_each(|distances| distances.add(start, labels))?;
        self.file.iter().try_for_each(|file| file.write(self.first_row + start, bytemuck::cast_slice(labels)))
    }

    fn meet(&self, ranks: &Ranks) -> Result<()> {
        if ranks.count() == 1 {
            return Ok(());
        }
        self.file.iter().try_for_each(|file| file.flush())?;
        self.distances.iter().try_for_each(|distances| distances.meet(ranks))?;
        self.census.meet(ranks)
    }
}
