//! Each cluster's size and means, taken on the host as the labels arrive. No order of their arrival changes a bit.

mod binned_sum;
mod files;
mod profile;
mod tally;

use std::sync::Arc;

use parking_lot::Mutex;
use rayon::prelude::*;
use serde_bytes::ByteBuf;

pub use profile::{Profile, ProfiledCluster, ProfiledColumn};

use super::Setting;
use super::input::{room_of, weights_of};
use crate::data::{AlignedBytes, Matrix, Precision, Room, Source, Survey, Table, Weights};
use crate::error::Result;
use crate::ranks::Ranks;
use binned_sum::BinnedSum;
use files::Clusters;
use tally::Tally;

/// Threads have tallies of their own as far as those fit in this share of the room.
const ROOM_PER_TALLIES: u64 = 16;
const COUNTED_AT_ONCE: usize = 1 << 16;

/// The columns whose means are taken. Any at all cost one more read of the rows.
#[derive(Clone, Copy, PartialEq)]
pub enum Averaged {
    Named,
    /// Or else all, if none has a name.
    NamedOrAll,
}

pub struct Census {
    /// Of all columns. A column with no name of its own, such as one of a list's, has an empty one.
    names: Vec<String>,
    /// Each with a value of its own, about which its squares are summed.
    averaged: Vec<(usize, f64)>,
    weights: Option<Arc<Weights>>,
    precision: Precision,
    room: Arc<Room>,
    clusters: Mutex<usize>,
    tallies: Vec<Mutex<Option<Tally>>>,
}

impl Census {
    pub fn new(source: &dyn Source, clusters: usize, which: Averaged) -> Result<Self> {
        let (shape, room) = (source.shape(), room_of(source));
        let mut names = source.origin().map(|origin| origin.provenance.columns.clone()).unwrap_or_default();
        names.resize(shape.dims, String::new());
        names.iter_mut().filter(|name| is_element_of_a_list(name)).for_each(String::clear);
        let takes_all = which == Averaged::NamedOrAll && names.iter().all(String::is_empty);
        let columns = Vec::from_iter((0..shape.dims).filter(|column| takes_all || !names[*column].is_empty()));
        let first = if columns.is_empty() { Vec::new() } else { Table::gather(source, &[0])?.to_matrix().values };
        let bytes = (1 + clusters) * (1 + columns.len()) * size_of::<BinnedSum>();
        let copies = (room.limit().0 / ROOM_PER_TALLIES / bytes as u64).clamp(1, rayon::current_num_threads() as u64);
        Ok(Self {
            names,
            averaged: columns.into_iter().map(|column| (column, first[column])).collect(),
            weights: weights_of(source),
            precision: shape.precision(),
            room,
            clusters: clusters.into(),
            tallies: (0..copies).map(|_| Mutex::default()).collect(),
        })
    }

    /// For a sample, whose weights are not those of the run's rows.
    pub fn weighted_by(self, weights: Option<Arc<Weights>>) -> Self {
        Self { weights, ..self }
    }

    /// Whether counts of the rows are all that it takes.
    pub fn only_counts(&self) -> bool {
        self.averaged.is_empty() && self.weights.is_none()
    }

    /// A stream's model may gain clusters from one block to the next.
    pub fn allow(&self, clusters: usize) {
        let mut most = self.clusters.lock();
        *most = clusters.max(*most);
    }

    /// These rows of `source` have these labels.
    pub fn add(&self, source: &dyn Source, first_row: u64, labels: &[i32]) -> Result<()> {
        let (shape, is_read) = (source.shape(), !self.averaged.is_empty());
        let step = if is_read { shape.block_rows() as usize } else { COUNTED_AT_ONCE };
        let add_block = |(index, labels): (usize, &[i32])| {
            let first = first_row + (index * step) as u64;
            let (rows, mut buffer) = (first..first + labels.len() as u64, AlignedBytes::default());
            let bytes = is_read.then(|| source.view(rows.clone(), &mut buffer)).transpose()?;
            let values = bytes.map(|bytes| shape.precision().widened(bytes)).unwrap_or_default();
            let weights = self.weights.as_ref().map(|weights| weights.of(rows));
            self.with_tally(|tally| {
                let counts = &mut *tally.counts;
                labels.iter().for_each(|label| counts[*label as usize] += 1);
                for (row, label) in labels.iter().enumerate().take(if self.only_counts() { 0 } else { usize::MAX }) {
                    let values =
                        self.averaged.iter().map(|(column, shift)| (values[row * shape.dims + column], *shift));
                    tally.add_row(*label as usize, weights.map_or(1.0, |weights| weights[row]), values);
                }
            })
        };
        if labels.len() <= step {
            add_block((0, labels))
        } else {
            labels.par_chunks(step).enumerate().try_for_each(add_block)
        }
    }

    /// In place of `add`, where it [only counts](Self::only_counts) and the devices have counted all rows.
    pub fn take_counts(&self, counts: &[i64]) -> Result<()> {
        self.with_tally(|tally| tally.merge(bytemuck::cast_slice(counts), std::iter::empty()))
    }

    fn empty_tally(&self) -> Result<Tally> {
        Tally::new(*self.clusters.lock(), if self.only_counts() { 0 } else { 1 + self.averaged.len() }, &self.room)
    }

    fn with_tally(&self, work: impl FnOnce(&mut Tally)) -> Result<()> {
        let any = || self.tallies[rayon::current_thread_index().unwrap_or(0) % self.tallies.len()].lock();
        let mut held = self.tallies.iter().find_map(Mutex::try_lock).unwrap_or_else(any);
        if held.as_ref().is_none_or(|tally| tally.counts.len() < *self.clusters.lock()) {
            let mut larger = self.empty_tally()?;
            held.iter().for_each(|smaller| larger.merge(&smaller.counts, smaller.sums.iter().copied()));
            *held = Some(larger);
        }
        if let Some(tally) = &mut *held {
            work(tally);
        }
        Ok(())
    }

    /// Of all threads.
    fn merged(&self) -> Result<Tally> {
        let mut all = self.empty_tally()?;
        for tally in &self.tallies {
            tally.lock().iter().for_each(|part| all.merge(&part.counts, part.sums.iter().copied()));
        }
        Ok(all)
    }

    /// Each rank adds what the others have taken.
    pub fn meet(&self, ranks: &Ranks) -> Result<()> {
        let mine = self.merged()?;
        let all = ranks.gather((mine.counts.to_vec(), ByteBuf::from(bytemuck::cast_slice(&mine.sums))))?;
        all.iter().enumerate().filter(|(rank, _)| *rank != ranks.index()).try_for_each(|(_, (counts, sums))| {
            let sums = sums.chunks(size_of::<BinnedSum>()).map(bytemuck::pod_read_unaligned);
            self.with_tally(|tally| tally.merge(counts, sums))
        })
    }

    /// Writes `sizes.npy` and `clusters.csv`. Where no means were taken, the profile has those of the `model`: a point
    /// for each cluster, and the survey of the rows.
    pub fn finish(&self, setting: &Setting, model: Option<(&Matrix, &Survey)>) -> Result<Profile> {
        let clusters = Clusters {
            tally: self.merged()?,
            names: &self.names,
            averaged: &self.averaged,
            is_weighted: self.weights.is_some(),
            precision: self.precision,
            preparation: &setting.preparation,
        };
        clusters.save(setting)?;
        Ok(Profile { dropped_rows: setting.dropped_rows(), ..Profile::of(&clusters, model) })
    }
}

/// Such as `vector[7]`.
fn is_element_of_a_list(name: &str) -> bool {
    let index = name.strip_suffix(']').and_then(|rest| rest.rsplit_once('['));
    index.is_some_and(|(_, index)| index.parse::<usize>().is_ok())
}
