//! Each cluster's size and what sets it apart, in the data's own names and units.

use super::plan::grouped;
use super::table;
use crate::workload::{Profile, ProfiledCluster, ProfiledColumn};

/// The page and the JSON form have more, and `clusters.csv` has all.
const SHOWN_CLUSTERS: usize = 12;
const LONGEST_NAME: usize = 40;

pub fn text(profile: &Profile) -> Vec<String> {
    let shown = &profile.clusters[..profile.clusters.len().min(SHOWN_CLUSTERS)];
    let has_traits = shown.iter().any(|cluster| !cluster.traits.is_empty());
    let headings =
        [">cluster", if profile.is_weighted { ">weight" } else { ">rows" }, ">share", "stands out by (all rows)"];
    let columns = if has_traits { 4 } else { 3 };
    let row = |cluster: &ProfiledCluster| {
        let cells = [cluster.cluster.to_string(), size(cluster.size), percent(cluster.share), traits(profile, cluster)];
        cells[..columns].to_vec()
    };
    let mut lines = vec![table(&headings[..columns], shown.iter().map(row))];
    lines.extend(others(profile, shown.len()).map(|others| format!("  {others}")));
    lines.extend(dropped(profile));
    lines
}

/// A sentence on the clusters beyond the first so many.
pub fn others(profile: &Profile, shown: usize) -> Option<String> {
    let (more, least) = (profile.occupied - shown, size(profile.least_size));
    (more > 0)
        .then(|| format!("And {} more, down to a size of {least}; clusters.csv has them all.", grouped(more as u64)))
}

pub fn dropped(profile: &Profile) -> Option<String> {
    match profile.dropped_rows {
        0 => None,
        1 => Some("One row has a missing cell, and so the label -1.".to_owned()),
        rows => Some(format!("{} rows have a missing cell, and so the label -1.", grouped(rows))),
    }
}

/// Such as `age 61.2 (44.0); city=Paris 92% (31%)`.
fn traits(profile: &Profile, cluster: &ProfiledCluster) -> String {
    let each = cluster.traits.iter().map(|&index| {
        let column = &profile.columns[index];
        format!("{} {} ({})", name(column), value(column, cluster.means[index]), value(column, column.mean))
    });
    Vec::from_iter(each).join("; ")
}

/// It is the user's text, so it is cut short and cannot steer a terminal.
pub fn name(column: &ProfiledColumn) -> String {
    let shown = String::from_iter(column.name.chars().take(LONGEST_NAME).map(|c| if c.is_control() { ' ' } else { c }));
    if column.name.chars().count() > LONGEST_NAME { shown + "..." } else { shown }
}

/// With about three digits of the column's standard deviation.
pub fn value(column: &ProfiledColumn, value: f64) -> String {
    let decimals = (2.0 - column.deviation.log10().floor()).max(0.0);
    match value.abs() {
        _ if column.is_share => format!("{:.0}%", 100.0 * value.clamp(0.0, 1.0)),
        size if decimals > 7.0 || size >= 1e15 => format!("{value:.3e}"),
        size => {
            let digits = format!("{size:.0$}", decimals as usize);
            let (whole, fraction) = digits.split_at(digits.find('.').unwrap_or(digits.len()));
            let sign = if value < 0.0 && digits.contains(|digit| ('1'..='9').contains(&digit)) { "-" } else { "" };
            // A year is no easier to read with a comma.
            let whole = whole.parse().ok().filter(|whole| *whole >= 10_000).map_or(whole.to_owned(), grouped);
            format!("{sign}{whole}{fraction}")
        }
    }
}

/// A number of rows, or their weight.
pub fn size(size: f64) -> String {
    match size {
        _ if (1000.0..1e15).contains(&size) || size.fract() == 0.0 && size < 1e15 => grouped(size.round() as u64),
        0.01..1000.0 => format!("{size:.2}"),
        _ => format!("{size:.2e}"),
    }
}

pub fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}
