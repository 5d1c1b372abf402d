//! Gathers an estimate's costs by line of source or of PTX.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use crate::report::estimate::Line;
use crate::store::{folder_of, read_source};
use crate::timing::Estimate;
use crate::units::Seconds;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Listing {
    /// By source line, where the PTX has line information
    Source,
    /// By PTX line
    Ptx,
}

/// `file` is what was estimated, and `ptx` its PTX.
pub fn listing(estimate: &Estimate, by: Listing, file: &Path, ptx: &str) -> Vec<Line> {
    let mut totals = BTreeMap::new();
    for cost in &estimate.lines {
        let source = cost.source.as_ref().filter(|_| by == Listing::Source);
        let place = source.map_or((None, cost.ptx_line), |source| (Some(source.file.as_str()), source.line));
        let (instructions, seconds) = totals.entry(place).or_insert((0u64, Seconds(0.0)));
        (*instructions, *seconds) = (instructions.saturating_add(cost.warp_instructions), *seconds + cost.seconds);
    }
    let lines_of =
        |text: &str| text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect::<Vec<_>>();
    let (mut texts, code) =
        (HashMap::new(), if file.extension().is_some_and(|each| each == "cubin") { "sass" } else { "ptx" });
    let line = |((source, number), (warp_instructions, seconds)): ((Option<_>, u32), (u64, Seconds))| {
        let text = texts
            .entry(source)
            .or_insert_with(|| source.map_or_else(|| lines_of(ptx), |source| lines_of(&find_source(source, file))));
        Line {
            place: format!("{}:{number}", source.map_or(code, file_name)),
            text: (number as usize).checked_sub(1).and_then(|index| text.get(index)).cloned().unwrap_or_default(),
            warp_instructions,
            seconds,
            percent: 100.0 * seconds.0 / estimate.kernel_seconds().0.max(f64::MIN_POSITIVE),
        }
    };
    totals.into_iter().map(line).collect()
}

/// A source file's text, from where it was compiled or from beside the PTX. Empty if it is in neither place.
fn find_source(source: &str, estimated: &Path) -> String {
    let places = [source.into(), folder_of(estimated).join(file_name(source))];
    places.iter().filter(|path| path.is_file()).find_map(|path| read_source(path).ok()).unwrap_or_default()
}

fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}
