//! All groups in their order. Each portion of the pairs is grouped alone, and the runs that this leaves are merged.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::sync::Arc;

use bytes::Bytes;
use rayon::prelude::*;

use super::group::{self, Ranking};
use super::heaps::Heaps;
use super::pairs::Pair;
use crate::data::{Room, SpillArray};
use crate::error::Result;
use crate::workload::{HEAP_UNIT, Sweep, broadcast_of};

/// In memory or in scratch.
pub struct Groups {
    /// Group after group.
    pub pairs: Bytes,
    /// The unit at which each starts, and at which the last ends, in 64 bits.
    pub starts: Bytes,
}

impl Groups {
    pub fn of(mapped: &Heaps, ranking: Ranking, devices: &mut dyn Sweep) -> Result<Self> {
        let mut packed = SpillArray::zeroed(mapped.bytes() as usize, &mapped.room)?;
        let (mut ends, mut starts, mut most_groups) = (vec![0], vec![0], 0);
        mapped.by_portions(ranking.fields, |pairs| {
            let (mut together, before) = (group::by_key(&pairs, devices)?, ends[ends.len() - 1]);
            starts = pack(&group::in_order(&mut together, ranking), &mut packed[before..]);
            ends.push(before + (starts[starts.len() - 1] * HEAP_UNIT) as usize);
            most_groups += starts.len() - 1;
            Ok(())
        })?;
        packed.truncate(ends[ends.len() - 1]);
        if ends.len() <= 2 {
            return Ok(Self { pairs: packed.into(), starts: broadcast_of(starts, Vec::as_slice) });
        }
        let runs = Vec::from_iter(ends.windows(2).map(|run| &packed[run[0]..run[1]]));
        merge(&runs, most_groups, ranking, &mapped.room)
    }

    pub fn copy_of(groups: &[&[Pair]]) -> Self {
        let mut pairs = vec![0; groups.iter().copied().map(bytes_of).sum()];
        let starts = pack(groups, &mut pairs);
        Self { pairs: pairs.into(), starts: broadcast_of(starts, Vec::as_slice) }
    }

    pub fn count(&self) -> u64 {
        (self.starts.len() / size_of::<u64>()) as u64 - 1
    }
}

fn bytes_of(group: &[Pair]) -> usize {
    group.iter().map(|pair| pair.0.len()).sum()
}

/// Copies the groups to the start of `rest`, and returns their `starts`.
fn pack(groups: &[&[Pair]], mut rest: &mut [u8]) -> Vec<u64> {
    let sizes: Vec<usize> = groups.par_iter().copied().map(bytes_of).collect();
    let (mut starts, mut places) = (vec![0], Vec::new());
    for size in sizes {
        starts.push(starts[places.len()] + size as u64 / HEAP_UNIT);
        places.extend(rest.split_off_mut(..size));
    }
    places.into_par_iter().zip(groups).for_each(|(mut place, group)| {
        for Pair(pair) in *group {
            place.split_off_mut(..pair.len()).into_iter().for_each(|place| place.copy_from_slice(pair));
        }
    });
    starts
}

/// It reads each run from its start to its end, and writes likewise, which suits scratch.
fn merge(runs: &[&[u8]], most_groups: usize, ranking: Ranking, room: &Arc<Room>) -> Result<Groups> {
    let mut pairs = SpillArray::<u8>::zeroed(runs.iter().map(|run| run.len()).sum(), room)?;
    let mut starts = SpillArray::<u64>::zeroed(most_groups + 1, room)?;
    let mut heads =
        BinaryHeap::from_iter(runs.iter().enumerate().map(|(run, rest)| Head { rest, run, ranking: &ranking }));
    let (mut end, mut groups, mut key) = (0, 0, None);
    while let Some(mut head) = heads.peek_mut() {
        let pair = Pair::first(head.rest);
        groups += usize::from(key.replace(pair.key()) != Some(pair.key()));
        pairs[end..][..pair.0.len()].copy_from_slice(pair.0);
        end += pair.0.len();
        starts[groups] = end as u64 / HEAP_UNIT;
        head.rest = &head.rest[pair.0.len()..];
        if head.rest.is_empty() {
            PeekMut::pop(head);
        }
    }
    starts.truncate(groups + 1);
    Ok(Groups { pairs: pairs.into(), starts: broadcast_of(starts, |starts| &**starts) })
}

/// What is left of a run. The greatest is the one whose pair goes next: of equals, that of the earlier records.
struct Head<'a> {
    rest: &'a [u8],
    run: usize,
    ranking: &'a Ranking<'a>,
}

impl Ord for Head<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        let (ours, theirs) = (Pair(self.rest), Pair(other.rest));
        let by_pairs = self.ranking.of_keys(ours, theirs).then_with(|| self.ranking.of_values(ours, theirs));
        by_pairs.then(self.run.cmp(&other.run)).reverse()
    }
}

impl PartialOrd for Head<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Head<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Head<'_> {}
