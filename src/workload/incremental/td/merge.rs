//! Merges a fit's components, the cheapest pair first.
//!
//! If a pair's rows all go to the merged component, the log-likelihood falls by their Kullback-Leibler divergence from
//! it, and by the entropy of their shares in the two. It rises by the entropy of the two weights.

use rayon::prelude::*;

use super::cell::{Cell, items_per_task, pool};
use super::density::root_of;
use super::em::{Em, Fit, Members, part};
use super::overlap::{cores, entropy};
use crate::workload::gmm::{Component, Counts};

struct Cluster {
    moments: Component,
    members: Members,
    /// The log-likelihood of its rows, without the terms that no merge changes.
    log_likelihood: f64,
    /// The fit's components that it is made of.
    parts: Vec<usize>,
    /// The component of which it is a halo (see `overlap`), or else one of its own parts.
    core: usize,
}

impl Cluster {
    /// The log-likelihood that the two gain by sharing rows.
    fn overlap(&self, other: &Self) -> f64 {
        let is_nested = self.parts.contains(&other.core) || other.parts.contains(&self.core);
        if is_nested { 0.0 } else { entropy(&self.members, &other.members) }
    }
}

pub struct Merges<'a> {
    em: &'a Em<'a>,
    clusters: Vec<Cluster>,
    /// For each cluster, the log-likelihood that is lost by merging it with each one before it.
    losses: Vec<Vec<f64>>,
}

impl<'a> Merges<'a> {
    pub fn new(em: &'a Em, cells: &[Cell], fit: &Fit) -> Self {
        let occupied = cores(fit).into_iter().enumerate().filter(|(index, _)| !fit.members[*index].is_empty());
        let cluster = |(index, core): (usize, usize)| {
            let members = &fit.members[index];
            let moments = pool(&part(cells, members), em.options.covariance);
            Cluster {
                log_likelihood: log_likelihood(em, moments.clone()),
                moments,
                members: members.clone(),
                parts: vec![index],
                core,
            }
        };
        let mut merges = Self { em, clusters: occupied.map(cluster).collect(), losses: Vec::new() };
        merges.losses = (0..merges.clusters.len()).map(|index| merges.losses_with(index, index)).collect();
        merges
    }

    /// The least loss, and its pair.
    pub fn cheapest(&self) -> Option<(f64, usize, usize)> {
        let pairs =
            self.losses.iter().enumerate().flat_map(|(later, losses)| {
                losses.iter().enumerate().map(move |(earlier, loss)| (*loss, earlier, later))
            });
        pairs.min_by(|a, b| a.0.total_cmp(&b.0))
    }

    /// Merges while a merge loses less log-likelihood than `price`, keeping the number of components within `counts`.
    /// The merged component takes the earlier one's place.
    pub fn reduce(mut self, counts: Counts, price: f64) -> Vec<Component> {
        while self.clusters.len() > counts.least
            && let Some((loss, kept, gone)) = self.cheapest()
            && (loss < price || self.clusters.len() > counts.most)
        {
            self.merge(kept, gone);
        }
        self.clusters.into_iter().map(|cluster| self.em.completed(cluster.moments)).collect()
    }

    fn merge(&mut self, kept: usize, gone: usize) {
        let (other, cluster) = (self.clusters.remove(gone), &mut self.clusters[kept]);
        cluster.moments = cluster.moments.merged(&other.moments, self.em.options.covariance);
        cluster.log_likelihood = log_likelihood(self.em, cluster.moments.clone());
        if other.parts.contains(&cluster.core) {
            cluster.core = other.core;
        }
        cluster.parts.extend(other.parts);
        cluster.members.extend(other.members);
        cluster.members.sort_by_key(|(cell, _)| *cell);
        cluster.members = cluster
            .members
            .chunk_by(|a, b| a.0 == b.0)
            .map(|same| (same[0].0, same.iter().map(|(_, rows)| rows).sum()))
            .collect();

        self.losses.remove(gone);
        self.losses[gone..].iter_mut().for_each(|losses| _ = losses.remove(gone));
        let losses = self.losses_with(kept, self.clusters.len());
        self.losses[kept].copy_from_slice(&losses[..kept]);
        (kept + 1..losses.len()).for_each(|later| self.losses[later][kept] = losses[later]);
    }

    /// The log-likelihood lost by merging cluster `index` with each of the first `count`.
    fn losses_with(&self, index: usize, count: usize) -> Vec<f64> {
        let one = &self.clusters[index];
        let loss = |other: &Cluster| {
            let merged = log_likelihood(self.em, one.moments.merged(&other.moments, self.em.options.covariance));
            one.log_likelihood + other.log_likelihood + one.overlap(other) - merged
        };
        let work = one.moments.covariance.len() * (one.moments.mean.len() + one.members.len());
        self.clusters[..count].par_iter().with_min_len(items_per_task(work)).map(loss).collect()
    }
}

fn log_likelihood(em: &Em, moments: Component) -> f64 {
    let rows = moments.weight;
    rows * (libm::log(rows) - root_of(&em.completed(moments)).log_volume())
}
