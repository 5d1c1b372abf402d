//! Counts TD's work on the host, for a forecast: summarising the rows, and searching the summary.

use super::model::SEARCH_SHARE;
use super::summary;
use crate::data::Source;
use crate::workload::HostWork;
use crate::workload::gmm::Options;

/// For each value of a row: seeding its block's mixture, and putting it into a cell.
const SUMMARISING: HostWork = HostWork::parallel(336e-9);
/// For one search, each cell of the summary and each parameter of the mixture. More cores help little.
const SEARCHING: HostWork = HostWork::serial(27e-9);

pub fn host_work(options: &Options, rows: &dyn Source, block_rows: u64) -> HostWork {
    let shape = rows.shape();
    let blocks = shape.rows.div_ceil(block_rows);
    // Each block of an image shows a new part of it, which starts a search. Other rows are assumed to be shuffled.
    let searches = if rows.picture().is_some() { blocks.saturating_sub(1) } else { regular_searches(blocks) };
    let cells = shape.rows.min(2 * summary::size(options, shape.dims) as u64);
    let parameters = options.clusters.most * options.covariance.features(shape.dims);
    SUMMARISING * (shape.rows as f64 * shape.dims as f64)
        + SEARCHING * (searches as f64 * cells as f64 * parameters as f64)
}

/// The searches in `blocks` blocks, if one starts only when `SEARCH_SHARE` of the rows is new.
fn regular_searches(blocks: u64) -> u64 {
    let next = |last: &f64| Some((last / (1.0 - SEARCH_SHARE)).ceil());
    std::iter::successors(Some(2.0), next).take_while(|block| *block <= blocks as f64).count() as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn searches_are_counted_as_the_model_starts_them() {
        let (mut last, mut searches) = (1, 0);
        for block in 1..2000 {
            if (block - last) as f64 >= SEARCH_SHARE * block as f64 {
                (last, searches) = (block, searches + 1);
            }
            assert_eq!(regular_searches(block), searches, "{block} blocks");
        }
    }
}
