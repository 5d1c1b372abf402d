//! Estimates how often a tile has a row that a card's screen cannot decide, from the CPU's scores of a sample.

use super::cpu::Verdict;
use super::fragments::CardScreen;

pub struct Doubts {
    /// The share of the tiles that have such a row.
    pub share: f64,
    /// Rows of the sample that make up a typical tile of that kind.
    pub tile: Vec<u64>,
}

impl Doubts {
    pub fn among(verdicts: &[Verdict], screen: &CardScreen, tile_rows: usize) -> Self {
        let is_clear = |row: &u64| {
            let Verdict { best, second, length_squared, .. } = verdicts[*row as usize];
            let [best, second, length_squared] =
                [best, second, length_squared].map(|value| value * screen.scale * screen.scale);
            screen.tolerance.is_clear(best, second, length_squared)
        };
        let (clear, mut doubted): (Vec<u64>, Vec<u64>) = (0..verdicts.len() as u64).partition(is_clear);
        let rate = doubted.len() as f64 / verdicts.len() as f64;
        let share = 1.0 - (1.0 - rate).powi(tile_rows as i32);
        // A card's scores differ slightly from the CPU's, so we take the closest ties, which are in doubt there too.
        let gap = |row: &u64| verdicts[*row as usize].second - verdicts[*row as usize].best;
        doubted.sort_by(|one, other| gap(one).total_cmp(&gap(other)));
        doubted.truncate((rate * tile_rows as f64 / share).round() as usize);
        Self { share, tile: doubted.into_iter().chain(clear).take(tile_rows).collect() }
    }
}
