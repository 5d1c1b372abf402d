//! The largest clusters, and what sets each apart from all rows.

use serde::{Deserialize, Serialize};

use super::files::Clusters;
use crate::data::{Matrix, Survey};

const MOST_CLUSTERS: usize = 32;
/// So many columns are listed at least, and any others that are a trait.
const TELLING_COLUMNS: usize = 10;
const MOST_TRAITS: usize = 3;
/// In standard deviations of all rows.
const LEAST_CONTRAST: f64 = 0.3;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    /// How many clusters have rows.
    pub occupied: usize,
    /// Of the smallest of those.
    pub least_size: f64,
    pub is_weighted: bool,
    pub dropped_rows: u64,
    /// Those that tell the clusters apart, the most telling first.
    pub columns: Vec<ProfiledColumn>,
    /// The largest first.
    pub clusters: Vec<ProfiledCluster>,
}

/// Over all rows, in the data's own units.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProfiledColumn {
    pub name: String,
    pub mean: f64,
    pub deviation: f64,
    /// Whether it is one value of a one-hot column, whose means are shares.
    pub is_share: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProfiledCluster {
    pub cluster: usize,
    pub size: f64,
    pub share: f64,
    /// One for each of the profile's columns.
    pub means: Vec<f64>,
    /// The indices of the columns in which it differs most from all rows.
    pub traits: Vec<usize>,
}

/// One column of the prepared rows.
struct Contrast {
    column: usize,
    mean: f64,
    deviation: f64,
    /// Of each cluster that is listed.
    means: Vec<f64>,
}

impl Contrast {
    fn of_cluster(&self, index: usize) -> f64 {
        (self.means[index] - self.mean) / self.deviation
    }
}

impl Profile {
    pub(super) fn of(clusters: &Clusters, model: Option<(&Matrix, &Survey)>) -> Self {
        let mut sizes = Vec::from_iter((0..clusters.len()).map(|cluster| (cluster, clusters.size(cluster))));
        sizes.retain(|(_, size)| *size > 0.0);
        let total: f64 = sizes.iter().map(|(_, size)| size).sum();
        sizes.sort_by(|a, b| b.1.total_cmp(&a.1));
        let listed = &sizes[..sizes.len().min(MOST_CLUSTERS)];

        let mut contrasts = contrasts(clusters, model, listed, total);
        contrasts.retain(|contrast| contrast.deviation > 0.0);
        let telling = |contrast: &Contrast| {
            listed.iter().enumerate().map(|(index, (_, size))| size * contrast.of_cluster(index).powi(2)).sum::<f64>()
        };
        // Numbers that are not negative sort like their bits.
        contrasts.sort_by_cached_key(|contrast| std::cmp::Reverse(telling(contrast).to_bits()));
        let is_share = clusters.preparation.one_hot_columns();
        let is_share = |contrast: &Contrast| is_share.get(contrast.column) == Some(&true);
        let traits = |index: usize| {
            // The values that a cluster lacks say little beside one that it has.
            let has_a_value =
                contrasts.iter().any(|column| is_share(column) && column.of_cluster(index) >= LEAST_CONTRAST);
            let strength = |contrast: &Contrast| match contrast.of_cluster(index) {
                ..0.0 if is_share(contrast) && has_a_value => 0.0,
                contrast => contrast.abs(),
            };
            let mut found =
                Vec::from_iter(contrasts.iter().map(strength).enumerate().filter(|(_, x)| *x >= LEAST_CONTRAST));
            found.sort_by(|a, b| b.1.total_cmp(&a.1));
            Vec::from_iter(found.into_iter().take(MOST_TRAITS).map(|(place, _)| place))
        };
        let traits = Vec::from_iter((0..listed.len()).map(traits));
        let is_kept = |place: &usize| *place < TELLING_COLUMNS || traits.iter().any(|own| own.contains(place));
        let kept = Vec::from_iter((0..contrasts.len()).filter(is_kept));

        let column = |contrast @ Contrast { column, mean, deviation, .. }: &Contrast| ProfiledColumn {
            name: Some(clusters.names[*column].clone())
                .filter(|name| !name.is_empty())
                .unwrap_or(format!("column {column}")),
            mean: clusters.in_own_units(*column, *mean),
            deviation: deviation * clusters.preparation.scales.get(*column).unwrap_or(&1.0),
            is_share: is_share(contrast),
        };
        let kept_contrasts = || kept.iter().map(|place| &contrasts[*place]);
        let cluster = |(index, &(cluster, size)): (usize, &(usize, f64))| ProfiledCluster {
            cluster,
            size,
            share: size / total,
            means: kept_contrasts().map(|found| clusters.in_own_units(found.column, found.means[index])).collect(),
            traits: traits[index].iter().filter_map(|place| kept.binary_search(place).ok()).collect(),
        };
        Self {
            occupied: sizes.len(),
            least_size: sizes.last().map_or(0.0, |(_, size)| *size),
            is_weighted: clusters.is_weighted,
            dropped_rows: 0,
            columns: kept_contrasts().map(column).collect(),
            clusters: listed.iter().enumerate().map(cluster).collect(),
        }
    }
}

/// `listed` are clusters with their sizes, and `total` is the size of all.
fn contrasts(
    clusters: &Clusters,
    model: Option<(&Matrix, &Survey)>,
    listed: &[(usize, f64)],
    total: f64,
) -> Vec<Contrast> {
    if let Some((points, survey)) = model.filter(|_| clusters.averaged.is_empty()) {
        let of_column = |(column, (mean, variance)): (usize, (f64, f64))| Contrast {
            column,
            mean,
            deviation: variance.sqrt(),
            means: listed.iter().map(|(cluster, _)| points.row(*cluster)[column]).collect(),
        };
        return survey.means_and_variances().enumerate().map(of_column).collect();
    }
    let of_column = |(index, &(column, shift)): (usize, &(usize, f64))| {
        let sums = (0..clusters.len()).map(|cluster| clusters.tally.of_cluster(cluster)[1 + index].total());
        let mean = sums.sum::<f64>() / total;
        let variance = clusters.tally.of_all()[1 + index].total() / total - (mean - shift) * (mean - shift);
        let means = listed.iter().map(|(cluster, _)| clusters.mean(*cluster, index)).collect();
        Contrast { column, mean, deviation: variance.max(0.0).sqrt(), means }
    };
    clusters.averaged.iter().enumerate().map(of_column).collect()
}
