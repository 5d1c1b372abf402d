//! Weighted rows, which must give the bytes of repeated ones, and each centre's nearest rows.

use std::sync::Arc;

use super::{ITERATIONS, from_start, reference};
use crate::data::Precision::{self, F32, F64};
use crate::data::{Shape, Source, Table};
use crate::device::conformance::Trial;
use crate::random::Draws;
use crate::workload::Answers;
use crate::workload::answers::NEAREST;
use crate::workload::kmeans::CENTRES;

/// The rows, the columns and the clusters. A warp takes 32 columns at a time.
const SIZES: [(u64, usize, usize, Precision); 3] = [(1, 1, 1, F32), (65, 33, 3, F64), (300, 3, 7, F32)];
const LISTED: usize = 9;

/// Values of very different sizes, and the same with each row's weight.
fn weighted() -> impl Iterator<Item = (Table, Trial)> {
    SIZES.into_iter().map(|(rows, dims, clusters, precision)| {
        let value = |row, column: usize| Draws::new(row).bell(column as u64) * [1.0, 1e-9, 1e7][column % 3];
        let table = Table::from_fn(Shape { rows, dims, element: precision.scalar() }, value);
        let (name, start) = (format!("kmeans, {}", table.shape()), table.to_matrix().select(0..clusters));
        let trial = from_start(&name, Arc::new(table.clone()), &start, ITERATIONS);
        let answers = Answers { nearest: Some(LISTED as u32), ..Answers::default() };
        (table, trial.weighted(|row| copies(row) as f64).answering(answers))
    })
}

fn copies(row: u64) -> usize {
    [3, 1, 0, 7, 2][row as usize % 5]
}

pub fn trials() -> Vec<Trial> {
    let fractions = weighted().skip(1).map(|(_, trial)| trial.weighted(|row| Draws::new(9).unit(row).powi(4)));
    weighted().map(|(_, trial)| trial).chain(fractions).collect()
}

#[test]
fn the_cpu_gives_the_reference() {
    for ((table, trial), (.., clusters, _)) in weighted().zip(SIZES) {
        let (fitted, rows) = (trial.on_cpu(), table.to_matrix());
        let repeated = rows.select((0..rows.len()).flat_map(|row| std::iter::repeat_n(row, copies(row as u64))));
        let mut centres = reference::lloyd(&repeated, &rows.select(0..clusters), fitted.summary.iterations);
        for (found, expected) in fitted.values(CENTRES).iter().zip(&centres.values) {
            assert!((found - expected).abs() <= 4e-16 * expected.abs(), "{}: {found} is not {expected}", trial.name);
        }
        centres.values = fitted.values(CENTRES);
        let inertia = reference::sum(reference::label(&repeated, &centres).1.into_iter());
        assert!((fitted.summary.inertia.unwrap() - inertia).abs() <= 1e-14 * inertia, "{}", trial.name);

        for (centre, found) in fitted.values(NEAREST).chunks(LISTED).enumerate() {
            let distances = reference::label(&rows, &centres.select([centre])).1;
            let mut order = Vec::from_iter(0..rows.len());
            order.sort_by(|a, b| distances[*a].total_cmp(&distances[*b]));
            let expected = order.into_iter().map(|row| row as f64).chain([-1.0; LISTED]).take(LISTED);
            assert_eq!(found, Vec::from_iter(expected), "{}", trial.name);
        }
    }
}
