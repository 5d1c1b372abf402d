//! The rows of a mini-batch, as a source of their own.

use std::ops::Range;
use std::sync::Arc;

use super::{Batch, Origin, Shape, Source};
use crate::error::Result;

impl Batch {
    /// Its rows of `all`, as a source.
    pub fn of(self, all: &Arc<dyn Source>) -> Arc<dyn Source> {
        let shape = Shape { rows: self.among(&(0..all.shape().rows)).end, ..all.shape() };
        Arc::new(BatchRows { all: all.clone(), batch: self, shape, stored: all.stored().map(|stored| self.of(stored)) })
    }
}

struct BatchRows {
    all: Arc<dyn Source>,
    batch: Batch,
    shape: Shape,
    stored: Option<Arc<dyn Source>>,
}

impl Source for BatchRows {
    fn name(&self) -> String {
        self.all.name()
    }

    fn shape(&self) -> Shape {
        self.shape
    }

    fn read(&self, rows: Range<u64>, bytes: &mut [u8]) -> Result<()> {
        if self.all.on_card().is_some() {
            return self.read_chosen(&Vec::from_iter(rows), bytes);
        }
        let row_bytes = self.shape.row_bytes();
        let read = |row: u64, part: &mut [u8]| self.all.read_scattered(row..row + part.len() as u64 / row_bytes, part);
        self.batch.fill_parts((rows.start, 1, row_bytes), bytes, read)
    }

    fn read_chosen(&self, rows: &[u64], bytes: &mut [u8]) -> Result<()> {
        self.all.read_chosen(&Vec::from_iter(rows.iter().map(|index| self.batch.row(*index))), bytes)
    }

    fn stored(&self) -> Option<&Arc<dyn Source>> {
        self.stored.as_ref()
    }

    fn batch(&self) -> Option<(&Batch, &Arc<dyn Source>)> {
        Some((&self.batch, &self.all))
    }

    fn origin(&self) -> Option<&Origin> {
        self.all.origin()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::{Strided, Table};
    use crate::launch::Scalar;
    use crate::random::Draws;

    fn copied_rows(batch: Batch, indices: Range<u64>) -> Vec<f32> {
        let of_copy = |Strided { index, runs, run_rows }| {
            let starts = (0..runs).map(move |run| batch.row(index) + run * batch.stratum_rows());
            starts.flat_map(move |start| start..start + run_rows)
        };
        assert!(
            batch.strided(indices.clone()).count() as u64 <= 4 + (indices.end - indices.start) / batch.rows_a_draw()
        );
        batch.strided(indices).flat_map(of_copy).map(|row| row as f32).collect()
    }

    #[test]
    fn the_turns_take_each_row_once_however_the_rows_are_cut() {
        for draws in (0..200).map(Draws::new) {
            let (rows, period, bundle_rows) = (1 + draws.below(0, 300), 1 + draws.below(1, 9), 1 << draws.below(2, 4));
            let all: Arc<dyn Source> =
                Arc::new(Table::from_fn(Shape { rows, dims: 1, element: Scalar::F32 }, |row, _| row as f64));
            let (cut, mut seen) = (draws.below(3, rows + 1), Vec::new());
            let strata_a_draw = 1 << draws.below(4, 3);
            for batch in (0..period).map(|turn| Batch { draws, period, turn, bundle_rows, strata_a_draw }) {
                for part in [0..cut, cut..rows] {
                    let indices = batch.among(&part);
                    let mut values = vec![0f32; indices.clone().count()];
                    assert!(values.len() as u64 <= batch.most_among(part.end - part.start));
                    batch.of(&all).read(indices.clone(), bytemuck::cast_slice_mut(&mut values)).unwrap();
                    assert_eq!(copied_rows(batch, indices), values);
                    assert!(values.iter().all(|row| part.contains(&(*row as u64))));
                    seen.extend(values.iter().map(|row| *row as u64));
                }
            }
            seen.sort_unstable();
            assert_eq!(seen, Vec::from_iter(0..rows));
        }
    }
}
