//! A sample of the labelled rows, in two dimensions.

use std::path::Path;

use super::labels::SEGMENTS;
use super::{LABELS, Matrix, Source, Table};
use crate::error::Result;
use crate::random::Draws;

const MOST_POINTS: u64 = 5000;
const MOST_VALUES: u64 = 1 << 21;
const POWER_ITERATIONS: usize = 40;

pub struct Scatter {
    pub axes: [String; 2],
    /// Each with its label, or -1 if it has none.
    pub points: Vec<([f64; 2], i32)>,
    /// The run's picture of an image, as PNG.
    pub segments: Option<Vec<u8>>,
}

impl Scatter {
    /// With the labels that a run left in `folder`. More than two columns are seen along their principal components.
    pub fn of(source: &dyn Source, folder: &Path) -> Result<Self> {
        // A stream that was stopped may have labels for only some of its first rows, or for none.
        let (shape, labels) = (source.shape(), super::open(&folder.join(LABELS)).ok());
        let (origin, labelled) = (source.origin(), labels.as_ref().map_or(shape.rows, |labels| labels.shape().rows));
        let count = origin.map_or(Ok(labelled), |origin| origin.kept_before(labelled))?.min(shape.rows);
        let sample = Draws::new(0).distinct(count.min(MOST_POINTS).min(MOST_VALUES / shape.dims as u64), count);
        let mut rows = Table::gather(source, &sample)?.to_matrix();
        if let Some(preparation) =
            origin.and_then(|origin| origin.provenance.preparation.as_ref()).filter(|_| shape.dims <= 2)
        {
            rows = preparation.in_own_units(rows);
        }
        let places = sample.iter().map(|row| origin.map_or(Ok(*row), |origin| origin.place_of(*row)));
        let sample = places.collect::<Result<Vec<_>>>()?;
        let labels = match labels {
            Some(labels) => Table::gather(&*labels, &sample)?.to_matrix().values,
            None => vec![-1.0; sample.len()],
        };
        let name = |column: usize| {
            let name = source.origin().and_then(|origin| origin.provenance.columns.get(column));
            name.filter(|name| !name.is_empty()).cloned().unwrap_or(format!("column {column}"))
        };
        let column = |column: usize| rows.rows().map(|row| row[column]).collect();
        let [(x_name, x), (y_name, y)] = match shape.dims {
            1 => [(name(0), column(0)), ("row".to_owned(), sample.iter().map(|row| *row as f64).collect())],
            2 => [(name(0), column(0)), (name(1), column(1))],
            _ => principal_components(rows).map(|(share, scores)| {
                (format!("principal component with {:.0}% of the variance", 100.0 * share), scores)
            }),
        };
        let points = x.into_iter().zip(y).zip(labels).map(|((x, y), label)| ([x, y], label as i32)).collect();
        Ok(Self { axes: [x_name, y_name], points, segments: std::fs::read(folder.join(SEGMENTS)).ok() })
    }
}

/// The first two, each as its share of the variance and each row's score. By power iteration, with no d x d matrix.
fn principal_components(mut rows: Matrix) -> [(f64, Vec<f64>); 2] {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let (dims, count) = (rows.dims, rows.len());
    let weighted_sum = |rows: &Matrix, weights: &[f64]| {
        let mut sum = vec![0.0; dims];
        rows.rows()
            .zip(weights)
            .for_each(|(row, weight)| sum.iter_mut().zip(row).for_each(|(sum, x)| *sum += weight * x));
        sum
    };
    let take_away = |rows: &mut Matrix, direction: &[f64], scores: &[f64]| {
        for (row, score) in rows.values.chunks_mut(dims).zip(scores) {
            row.iter_mut().zip(direction).for_each(|(x, along)| *x -= score * along);
        }
    };
    let mean = weighted_sum(&rows, &vec![1.0 / count as f64; count]);
    take_away(&mut rows, &mean, &vec![1.0; count]);
    let total = dot(&rows.values, &rows.values).max(f64::MIN_POSITIVE);
    [0, 1].map(|component| {
        let mut direction: Vec<f64> = (0..dims as u64).map(|column| Draws::new(component).bell(column)).collect();
        let project = |direction: &[f64]| Vec::from_iter(rows.rows().map(|row| dot(row, direction)));
        for _ in 0..POWER_ITERATIONS {
            direction = weighted_sum(&rows, &project(&direction));
            let length = direction.iter().fold(f64::MIN_POSITIVE, |length, x| length.hypot(*x));
            direction.iter_mut().for_each(|x| *x /= length);
        }
        let scores = project(&direction);
        take_away(&mut rows, &direction, &scores);
        (dot(&scores, &scores) / total, scores)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tilted_cross_is_seen_along_its_arms() {
        let arms = [[3.0, 4.0, 0.0], [-3.0, -4.0, 0.0], [0.0, 0.0, 2.0], [0.0, 0.0, -2.0]];
        let [long, short] =
            principal_components(Matrix { dims: 3, values: arms.concat().iter().map(|x| x + 1e6).collect() });
        for ((share, scores), (squares, lengths)) in
            [(long, (50.0, [5.0, 5.0, 0.0, 0.0])), (short, (8.0, [0.0, 0.0, 2.0, 2.0]))]
        {
            assert!((share - squares / 58.0).abs() < 1e-9);
            assert!(scores.iter().zip(lengths).all(|(score, length)| (score.abs() - length).abs() < 1e-6));
        }
    }
}
