//! The largest clusters as a table: their sizes, and their means shaded by how far they lie from those of all rows.

use maud::{Markup, html};

use super::section;
use crate::report::clusters::{dropped, name, others, percent, size, value};
use crate::workload::{Profile, ProfiledCluster, ProfiledColumn};

const SHOWN_COLUMNS: usize = 10;
/// A mean that lies so many standard deviations away has the deepest shade.
const DEEPEST: f64 = 2.0;

/// The golden angle keeps hues apart, and three lightnesses part those that still come close.
pub fn colour(label: i64) -> String {
    match u64::try_from(label) {
        Ok(label) => format!("hsl({} 70% {}%)", label * 1375 / 10 % 360, [45, 62, 33][label as usize % 3]),
        Err(_) => "grey".to_owned(),
    }
}

pub fn picture(profile: &Profile) -> Markup {
    let columns = &profile.columns[..profile.columns.len().min(SHOWN_COLUMNS)];
    let largest = profile.clusters.first().map_or(1.0, |cluster| cluster.share);
    let table = html! {
        .wide { table.profile {
            thead { tr {
                th { "cluster" }
                th { (if profile.is_weighted { "weight" } else { "rows" }) }
                th colspan="2" { "share" }
                @if !columns.is_empty() { th.traits { "stands out by" } }
                @for column in columns { th.column { (name(column)) } }
            } }
            tbody {
                @for cluster in &profile.clusters {
                    tr {
                        th { i style={ "color:" (colour(cluster.cluster as i64)) } {} (cluster.cluster) }
                        td { (size(cluster.size)) }
                        td { (percent(cluster.share)) }
                        td.bar { b style={ "width:" (percent(cluster.share / largest)) } {} }
                        @if !columns.is_empty() { td.traits { (traits(profile, cluster)) } }
                        @for (column, mean) in columns.iter().zip(&cluster.means) { (shaded(column, *mean)) }
                    }
                }
            }
            @if !columns.is_empty() {
                tfoot { tr { th colspan="5" { "all rows" } @for column in columns { td { (value(column, column.mean)) } } } }
            }
        } }
        @for sentence in others(profile, profile.clusters.len()).into_iter().chain(dropped(profile)) { p { (sentence) } }
    };
    let explanation = match columns {
        [] => "The largest first.",
        _ => {
            "The largest first, with their means in the columns that tell them apart best. Orange is above the mean of all rows, and blue below it."
        }
    };
    section("What sets each cluster apart", explanation, table)
}

fn traits(profile: &Profile, cluster: &ProfiledCluster) -> String {
    let each = cluster.traits.iter().map(|&index| match (&profile.columns[index], cluster.means[index]) {
        (column, mean) if column.is_share => format!("{} {}", name(column), value(column, mean)),
        (column, mean) => format!("{} {}", if mean > column.mean { "high" } else { "low" }, name(column)),
    });
    Some(Vec::from_iter(each).join("; ")).filter(|text| !text.is_empty()).unwrap_or("nothing".to_owned())
}

fn shaded(column: &ProfiledColumn, mean: f64) -> Markup {
    let contrast = (mean - column.mean) / column.deviation;
    let (hue, depth) = (if contrast > 0.0 { "230 159 0" } else { "0 114 178" }, (contrast.abs() / DEEPEST).min(1.0));
    html! {
        td style=(format!("background:rgb({hue}/{:.2})", 0.6 * depth)) title=(format!("{contrast:+.1} standard deviations")) {
            (value(column, mean))
        }
    }
}
