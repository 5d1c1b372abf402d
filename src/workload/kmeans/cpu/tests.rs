use std::sync::Arc;

use super::tile::PANEL;
use super::*;
use crate::data::{Matrix, Room, Table};
use crate::launch::Scalar;
use crate::random::Draws;
use crate::units::{Bytes, MIB};
use crate::workload::distance::distance;

fn by_rule(rows: &Matrix, centres: &Matrix) -> Vec<i32> {
    let nearest = |row| centres.rows().map(|centre| distance(row, centre)).zip(0..).min_by(|a, b| a.0.total_cmp(&b.0));
    rows.rows().map(|row| nearest(row).unwrap().1).collect()
}

fn label(wide: &Wide, table: &Table, rows: std::ops::Range<u64>) -> Vec<i32> {
    let (first, bytes) = (Some(rows.start), table.lend(rows).unwrap());
    match table.shape().precision() {
        Precision::F32 => wide.label::<f32>(first, bytemuck::cast_slice(bytes)),
        Precision::F64 => wide.label::<f64>(first, bytemuck::cast_slice(bytes)),
    }
}

/// Values by row, column and noise that strain the margins.
type Values = fn(u64, usize, f64) -> f64;
const HARD: [(&str, Scalar, Values); 13] = [
    ("noise", Scalar::F32, |_, _, noise| noise),
    ("far from the origin", Scalar::F32, |_, _, noise| 4.2e6 + 3.0 * noise),
    ("blobs a step wide", Scalar::F32, |row, column, noise| 3e3 * Draws::new(row % 3).bell(column as u64) + noise),
    ("one long column", Scalar::F32, |_, column, noise| if column == 5 { 1e4 * noise } else { noise }),
    ("lengths of all sizes", Scalar::F32, |row, _, noise| noise * 10f64.powi(row as i32 % 60 - 30)),
    ("about the longest length", Scalar::F32, |row, _, noise| noise * 2f64.powi(53 + row as i32 % 7)),
    ("the largest floats", Scalar::F32, |row, _, noise| [noise, f32::MAX.into(), f32::MIN.into()][row as usize % 3]),
    ("denormal values", Scalar::F32, |_, _, noise| noise * 1e-39),
    ("a lattice of ties", Scalar::F32, |_, _, noise| (0.4 * noise).round()),
    ("all zeros", Scalar::F32, |_, _, _| 0.0),
    ("differences below float32", Scalar::F64, |row, _, noise| (row % 2) as f64 + noise * 1e-11),
    ("beyond float32", Scalar::F64, |_, _, noise| noise * 1e100),
    ("squares that underflow", Scalar::F64, |_, _, noise| noise * 1e-162),
];

#[test]
fn every_kernel_gives_the_labels_of_the_rule_with_bounds_and_without() {
    for ((name, element, value), dims) in HARD.into_iter().zip([33, 47, 64].into_iter().cycle()) {
        let shape = Shape { rows: 77, dims, element };
        let values = |seed| move |row, column| value(row, column, Draws::new(seed).fork(row).bell(column as u64));
        let rows = Table::from_fn(shape, values(0));
        let first = Table::from_fn(Shape { rows: 4 * PANEL as u64 + 5, ..shape }, values(1)).to_matrix();
        // Two centres trade places, and one becomes the twin of another.
        let second = first.select([6, 1, 2, 9, 4, 5, 0].into_iter().chain(7..first.len()));
        let passes = [&first, &first, &first, &second].map(|centres| (centres, by_rule(&rows.to_matrix(), centres)));
        for kernel in kernels().chain([tile::plain as Kernel]) {
            let bounds = Bounds::new(shape, &Arc::default());
            for (centres, expected) in &passes {
                let offsets = Offsets::new(Arc::new(Matrix::clone(centres)), shape.precision());
                let wide = Wide::new(kernel, &offsets, bounds.for_pass(&offsets.centres));
                assert_eq!(label(&wide, &rows, 0..shape.rows), *expected, "{name}");
            }
        }
    }
}

#[test]
fn a_score_bounds_the_true_distance_where_every_column_rounds_the_same_way() {
    use quantised::Quantiser;
    let (dims, mut tightest) = (64, f64::INFINITY);
    let (mut quantiser, mut pairs) = (Quantiser::<f64>::new(&vec![0.0; dims]), [vec![0; 32], vec![0; 32]]);
    for draws in (0..2000).map(Draws::new) {
        // The first column sets the step to about 1, and the others lie near the middle of two steps.
        let vector = |side: u64| {
            let whole = (draws.below(side, 200) * side) as f64;
            let rest = whole + 0.5 + 0.01 * draws.bell(2 + side);
            Vec::from_iter([(32e3 * 32e3 - 63.0 * rest * rest).sqrt()].into_iter().chain([rest; 63]))
        };
        let (row, centre) = (vector(0), vector(1));
        let (step, margin) = quantiser.row(&row, &mut pairs[0]);
        let (centre_step, length_squared) = quantiser.centre(&centre, &mut pairs[1]);
        let [ours, theirs] = pairs.each_ref().map(|pairs| bytemuck::cast_slice::<_, i16>(pairs));
        let dot: i32 = ours.iter().zip(theirs).map(|(a, b)| i32::from(*a) * i32::from(*b)).sum();
        let score = (dot as f32 * -2.0 * centre_step).mul_add(step, length_squared);
        let (least, most) = (f64::from(margin.least_distance(score)), f64::from(margin.most_distance(score)));
        let truth = distance(&row, &centre).sqrt();
        assert!(least <= truth && truth <= most && score <= margin.most_score(truth as f32), "{least} {truth} {most}");
        tightest = tightest.min((most - truth).min(truth - least) / (most - least));
    }
    assert!(tightest < 0.15, "the test must come near the margin: {tightest}");
}

const SHAPE: Shape = Shape { rows: 300, dims: 32, element: Scalar::F32 };

/// Labels some of the rows and checks them. Returns the share of the scores that the bounds left, if there were any.
fn pass(bounds: &Bounds, table: &Table, centres: &Matrix, rows: std::ops::Range<u64>) -> Option<f64> {
    let offsets = Offsets::new(Arc::new(centres.clone()), Precision::F32);
    let current = bounds.for_pass(&offsets.centres);
    let wide = Wide::new(kernels().next().unwrap_or(tile::plain), &offsets, current.clone());
    let expected = by_rule(&table.to_matrix().select(rows.start as usize..rows.end as usize), centres);
    assert_eq!(label(&wide, table, rows), expected);
    current.map(|current| current.share_left())
}

/// Points of a square, in the first two columns.
fn flat(count: u64, seed: u64) -> Table {
    let value = |row, column| if column < 2 { Draws::new(seed).fork(row).unit(column as u64) } else { 0.0 };
    Table::from_fn(Shape { rows: count, ..SHAPE }, value)
}

#[test]
fn bounds_hold_while_rows_come_and_go_and_through_new_starts() {
    let (table, bounds) = (flat(SHAPE.rows, 0), Bounds::new(SHAPE, &Arc::default()));
    for (start, clusters) in [(1, 256), (2, 256), (3, 200)] {
        let (mut centres, mut shares) = (flat(clusters, start).to_matrix(), Vec::new());
        for rows in [0..300, 0..300, 0..100, 0..100, 50..200, 0..300, 299..300, 0..300] {
            shares.push(pass(&bounds, &table, &centres, rows));
            // The centres walk steadily, so a bound that missed a pass would be wrong. One jumps, as when it is refilled.
            (0..centres.len()).for_each(|centre| centres.row_mut(centre)[centre % 2] += 0.02);
            if shares.len() == 4 {
                centres.row_mut(7).copy_from_slice(table.to_matrix().row(250));
            }
        }
        assert!(shares[7].unwrap() < 0.5, "{shares:?}");
    }
}

#[test]
fn bounds_rest_where_they_do_not_pay_and_then_try_again() {
    // All centres are equally far from all rows, so none can be ruled out.
    let (table, bounds) = (Table::from_fn(SHAPE, |_, _| 0.0), Bounds::new(SHAPE, &Arc::default()));
    let sign = |row, column| Draws::new(row).bell(column as u64).signum();
    let centres = Table::from_fn(Shape { rows: 128, ..SHAPE }, sign).to_matrix();
    let used = Vec::from_iter((0..10).map(|_| u8::from(pass(&bounds, &table, &centres, 0..2).is_some())));
    assert_eq!(used, [0, 1, 1, 1, 0, 0, 0, 0, 1, 1]);
}

#[test]
fn bounds_take_what_the_plan_says_and_keep_to_the_room() {
    let (shape, table, centres) = (Shape { rows: 1 << 17, ..SHAPE }, flat(8, 0), flat(1000, 1).to_matrix());
    for (mebibytes, row_bytes) in [(64, 68), (10, 36), (4, 0)] {
        let room = Arc::new(Room::new(Bytes(mebibytes * MIB), None).unwrap());
        assert_eq!(
            bounds::most_groups(shape, centres.len(), room.left()).map_or(0, |groups| 4 + 4 * groups as u64),
            row_bytes
        );
        let bounds = Bounds::new(shape, &room);
        (0..3).for_each(|_| _ = pass(&bounds, &table, &centres, 0..8));
        assert_eq!(room.limit().0 - room.left(), row_bytes * shape.rows);
    }
}
