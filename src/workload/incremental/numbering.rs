//! The cluster numbers that users see. A cluster keeps its number for as long as it exists, whatever its index in the
//! model, and a number is never reused for an unrelated cluster.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::Flow;
use crate::error::{Error, Result};
use crate::workload::Change;

/// A cluster remembers so many of the numbers that were merged into it.
const MOST_RETIRED: usize = 8;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Numbering {
    /// Indexed like the model's clusters.
    clusters: Vec<Cluster>,
    /// The least number that was never given.
    next: u32,
    /// The numbers of the clusters that have faded since the last `take_changes`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    faded: Vec<u32>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Cluster {
    number: u32,
    /// The numbers of the clusters that were merged into it, the latest last. A part that splits off takes the latest
    /// back, so a model that merges and splits repeatedly does not use up numbers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    retired: Vec<u32>,
    /// How it arose, if that was since the last `take_changes`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    birth: Option<Birth>,
    /// The numbers that were in use at the last `take_changes`, and have been merged into it since.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    gained: Vec<u32>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
enum Birth {
    New,
    SplitFrom(u32),
}

impl Cluster {
    /// The numbers already reported to users that this cluster now covers.
    fn known_numbers(&self) -> impl Iterator<Item = u32> {
        self.gained.iter().copied().chain(self.birth.is_none().then_some(self.number))
    }

    fn take_in(&mut self, other: &Self) {
        self.gained.extend(other.known_numbers());
        self.retired.extend(other.retired.iter().chain([&other.number]));
        self.retired.drain(..self.retired.len().saturating_sub(MOST_RETIRED));
    }

    /// Splits off a part, which takes back a retired number or else gets one from `unused`.
    fn split(&mut self, unused: impl FnOnce() -> u32) -> Self {
        let number = self.retired.pop().unwrap_or_else(unused);
        let is_restored = self.gained.extract_if(.., |gained| *gained == number).count() > 0;
        let birth = self.birth.unwrap_or(Birth::SplitFrom(self.number));
        Self { number, birth: (!is_restored).then_some(birth), ..Self::default() }
    }
}

impl Numbering {
    /// Numbers each cluster by its index.
    pub fn plain(clusters: usize) -> Self {
        let next = clusters as u32;
        Self {
            clusters: (0..next).map(|number| Cluster { number, ..Cluster::default() }).collect(),
            next,
            faded: vec![],
        }
    }

    pub fn check(&self, clusters: usize) -> Result<()> {
        let given =
            Vec::from_iter(self.clusters.iter().flat_map(|cluster| cluster.retired.iter().chain([&cluster.number])));
        let distinct = HashSet::<_>::from_iter(given.iter().filter(|number| ***number < self.next));
        match self.clusters.len() == clusters && distinct.len() == given.len() {
            true => Ok(()),
            false => Err(Error::input(format!("its numbers are not those of {clusters} distinct clusters"))),
        }
    }

    /// Indexed like the model's clusters.
    pub fn numbers(&self) -> Vec<i32> {
        self.clusters.iter().map(|cluster| cluster.number as i32).collect()
    }

    /// The numbers with their gaps closed, for a run that has reported none yet and keeps no state.
    pub fn ranks(&self) -> Vec<i32> {
        let mut sorted = self.numbers();
        sorted.sort_unstable();
        self.numbers().iter().map(|number| sorted.partition_point(|other| other < number) as i32).collect()
    }

    /// Updates the numbers from one block's flows of rows, after which there are `count` clusters.
    ///
    /// Each earlier cluster continues as the one that takes most of its rows. If several continue as the same one, the
    /// largest gives it its number. Any other cluster has split from the one that gave it most rows, or is new.
    pub fn follow(&mut self, flows: &[Flow], count: usize) -> Result<()> {
        let flows = one_for_each_pair(flows);
        let (mut mains, mut parents) = (vec![None; self.clusters.len()], vec![None::<(f64, usize)>; count]);
        let mut largest = vec![None::<Flow>; count];
        for outflows in flows.chunk_by(|a, b| a.from == b.from) {
            let main = outflows.iter().fold(outflows[0], |main, flow| if flow.rows > main.rows { *flow } else { main });
            mains[main.from] = Some(main.to);
            if largest[main.to].is_none_or(|other| main.rows > other.rows) {
                largest[main.to] = Some(main);
            }
            for Flow { to, rows, .. } in outflows.iter().filter(|flow| flow.to != main.to && flow.rows >= 1.0) {
                if parents[*to].is_none_or(|(most, _)| *rows > most) {
                    parents[*to] = Some((*rows, main.to));
                }
            }
        }
        let mut before = Vec::from_iter(self.clusters.drain(..).map(Some));
        let mut after = Vec::from_iter(largest.into_iter().map(|flow| before[flow?.from].take()));
        for (cluster, heir) in before.iter().zip(mains).filter_map(|(cluster, heir)| Some((cluster.as_ref()?, heir))) {
            match heir.and_then(|heir| after[heir].as_mut()) {
                Some(heir) => heir.take_in(cluster),
                None => self.faded.extend(cluster.known_numbers()),
            }
        }

        let mut unused = || {
            self.next += 1;
            self.next - 1
        };
        for index in 0..count {
            if after[index].is_none() {
                after[index] = Some(match parents[index].and_then(|(_, parent)| after[parent].as_mut()) {
                    Some(parent) => parent.split(&mut unused),
                    None => Cluster { number: unused(), birth: Some(Birth::New), ..Cluster::default() },
                });
            }
        }
        self.clusters = after.into_iter().map(Option::unwrap_or_default).collect();
        i32::try_from(self.next).map(drop).map_err(|_| Error::failure("the model has used up all 2^31 cluster numbers"))
    }

    /// The net changes since the last call.
    pub fn take_changes(&mut self) -> Vec<Change> {
        let mut changes = Vec::from_iter(self.faded.drain(..).map(|cluster| Change::Faded { cluster }));
        for Cluster { number, birth, gained, .. } in &mut self.clusters {
            changes.extend(birth.take().map(|birth| match birth {
                Birth::New => Change::New { cluster: *number },
                Birth::SplitFrom(from) => Change::Split { cluster: *number, from },
            }));
            changes.extend(gained.drain(..).map(|cluster| Change::Merged { cluster, into: *number }));
        }
        changes
    }
}

/// Adds up the flows between each pair of clusters, and orders them by the cluster that they come from.
fn one_for_each_pair(flows: &[Flow]) -> Vec<Flow> {
    let mut flows = flows.to_vec();
    flows.sort_by_key(|flow| (flow.from, flow.to));
    flows.dedup_by(|next, kept| {
        let is_same = (next.from, next.to) == (kept.from, kept.to);
        kept.rows += if is_same { next.rows } else { 0.0 };
        is_same
    });
    flows
}

#[cfg(test)]
mod tests {
    use super::*;

    fn follow(numbering: &mut Numbering, flows: &[(usize, usize, f64)], count: usize) -> Vec<i32> {
        numbering
            .follow(&Vec::from_iter(flows.iter().map(|&(from, to, rows)| Flow { from, to, rows })), count)
            .unwrap();
        numbering.check(count).unwrap();
        numbering.numbers()
    }

    #[test]
    fn the_larger_cluster_names_a_merge_and_a_stranger_gets_a_new_number() {
        let mut numbering = Numbering::plain(4);
        assert_eq!(follow(&mut numbering, &[(0, 1, 30.0), (1, 1, 20.0), (1, 1, 20.0), (2, 0, 5.0)], 3), [2, 1, 4]);
        let expected =
            [Change::Faded { cluster: 3 }, Change::Merged { cluster: 0, into: 1 }, Change::New { cluster: 4 }];
        assert_eq!(numbering.take_changes(), expected);
        assert_eq!((numbering.ranks(), numbering.take_changes()), (vec![1, 0, 2], vec![]));
    }

    #[test]
    fn the_larger_part_keeps_the_number_in_a_split() {
        let mut numbering = Numbering::plain(1);
        assert_eq!(follow(&mut numbering, &[(0, 0, 10.0), (0, 1, 90.0)], 2), [1, 0]);
        assert_eq!(numbering.take_changes(), [Change::Split { cluster: 1, from: 0 }]);
    }

    #[test]
    fn a_merge_that_is_undone_changes_nothing() {
        let mut numbering = Numbering::plain(2);
        for _ in 0..3 {
            assert_eq!(follow(&mut numbering, &[(0, 0, 60.0), (1, 0, 40.0)], 1), [0]);
            assert_eq!(follow(&mut numbering, &[(0, 0, 60.0), (0, 1, 40.0)], 2), [0, 1]);
        }
        assert_eq!((numbering.take_changes(), numbering.next), (vec![], 2));
    }
}
