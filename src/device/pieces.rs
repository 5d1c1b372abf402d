//! Cuts a card's rows into launches, ordered so that copying overlaps computing.

use std::ops::Range;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Piece {
    pub rows: Range<u64>,
    /// If it is resident: the rows that lie before it and its halo in the card's resident buffers.
    pub position: Option<u64>,
    /// How many of its rows are there already.
    pub loaded: u64,
}

impl Piece {
    pub fn streamed(rows: Range<u64>) -> Self {
        Self { rows, position: None, loaded: 0 }
    }

    pub fn is_loaded(&self) -> bool {
        self.rows.start + self.loaded == self.rows.end
    }

    /// Of a resident piece with no halo: the part that lies at this position or after it.
    pub fn beyond(&self, position: u64) -> Option<Self> {
        let skipped = position.saturating_sub(self.position?);
        let (rows, position) = (self.rows.start + skipped..self.rows.end, self.position.map(|own| own + skipped));
        (!rows.is_empty()).then(|| Self { loaded: rows.end - rows.start, rows, position })
    }
}

pub fn count(runs: &[Range<u64>]) -> u64 {
    runs.iter().map(|run| run.end - run.start).sum()
}

/// The rows of `runs`, laid end to end, that lie at these positions.
pub fn slice(runs: &[Range<u64>], positions: Range<u64>) -> Vec<Range<u64>> {
    let mut before = 0;
    let clip = |run: &Range<u64>| {
        let (start, len) = (before, run.end - run.start);
        before += len;
        let [from, to] = [positions.start, positions.end].map(|position| position.saturating_sub(start).min(len));
        (from < to).then_some(run.start + from..run.start + to)
    };
    runs.iter().filter_map(clip).collect()
}

/// How many rows two lists of runs start with in common.
pub fn common_start(old: &[Range<u64>], new: &[Range<u64>]) -> u64 {
    let same = old.iter().zip(new).take_while(|(old, new)| old == new).count();
    let partly = old.get(same).zip(new.get(same)).filter(|(old, new)| old.start == new.start);
    count(&old[..same]) + partly.map_or(0, |(old, new)| old.end.min(new.end) - old.start)
}

/// The same rows in runs of at most this length.
pub fn at_most(runs: &[Range<u64>], length: u64) -> impl Iterator<Item = Range<u64>> {
    let parts = move |Range { start, end }: Range<u64>| {
        (start..end).step_by(length as usize).map(move |at| at..end.min(at + length))
    };
    runs.iter().cloned().flat_map(parts)
}

/// The first `loaded` rows are on the card, those up to `resident` are to stay there, and the rest are `streamed`.
/// Copies are at most `chunk_rows` long. Launches on loaded rows are whole chunks, and at most `longest`.
pub fn cut(
    runs: &[Range<u64>],
    [loaded, resident]: [u64; 2],
    streamed: Vec<Piece>,
    chunk_rows: u64,
    longest: u64,
) -> Vec<Piece> {
    let pieces = |positions: Range<u64>, length: u64| {
        let mut end = positions.start;
        Vec::from_iter(at_most(&slice(runs, positions), length).map(|rows| {
            let (position, len) = (end, rows.end - rows.start);
            end += len;
            Piece { rows, position: Some(position), loaded: if position < loaded { len } else { 0 } }
        }))
    };
    let copied = [pieces(loaded..resident, chunk_rows), streamed].concat();
    let length = loaded.div_ceil(copied.len().max(1) as u64).max(1).next_multiple_of(chunk_rows).min(longest);
    interleave(copied, pieces(0..loaded, length))
}

/// Spreads the pieces that are ready among the copies, to keep the card busy while those cross the link.
pub fn interleave(copied: Vec<Piece>, ready: Vec<Piece>) -> Vec<Piece> {
    let timed = |pieces: Vec<Piece>| {
        let len = pieces.len() as f64;
        pieces.into_iter().enumerate().map(move |(index, piece)| (index as f64 / len, piece))
    };
    let mut all: Vec<(f64, Piece)> = timed(copied).chain(timed(ready)).collect();
    all.sort_by(|a, b| a.0.total_cmp(&b.0));
    all.into_iter().map(|(_, piece)| piece).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_and_loaded_rows_alternate_past_32_bits() {
        let far = 1 << 40;
        let pieces = cut(&[far..far + 30, 0..20], [20, 35], [5..15, 15..20].map(Piece::streamed).into(), 10, u64::MAX);
        let expected = [
            (far + 20..far + 30, Some(20), 0),
            (far..far + 10, Some(0), 10),
            (0..5, Some(30), 0),
            (5..15, None, 0),
            (far + 10..far + 20, Some(10), 10),
            (15..20, None, 0),
        ];
        assert_eq!(pieces, expected.map(|(rows, position, loaded)| Piece { rows, position, loaded }));
    }

    #[test]
    fn only_rows_in_the_same_position_are_common() {
        assert_eq!(common_start(&[0..10, 20..30], &[0..10, 20..25, 40..50]), 15);
        assert_eq!(common_start(&[0..10, 20..30], &[0..8, 20..30]), 8);
        assert_eq!(common_start(&[0..10, 20..30], &[1..10, 20..30]), 0);
    }
}
