//! gmm and td: awkward sizes, the data that breaks a covariance, and EM written plainly.

use std::f64::consts::TAU;
use std::sync::Arc;

use nalgebra::{DMatrix, DVector};

use super::Trial;
use crate::data::Precision::{self, F32, F64};
use crate::data::{Matrix, Shape, Source, Table};
use crate::random::Draws;
use crate::workload::gmm::Covariance::{self, Diag, Full};
use crate::workload::gmm::{Component, Counts, Mixture, Options, Starts};
use crate::workload::incremental::{self, Cut, Td};
use crate::workload::{Answers, Request, Setting};

const GRANULE: u64 = 64;
const ITERATIONS: u32 = 2;

/// The last two are too wide, and have too many components, for the shared memory of a T4.
const SIZES: [(u64, usize, Precision, usize, Covariance); 8] = [
    (1, 1, F32, 1, Full),
    (65, 2, F64, 3, Diag),
    (400, 3, F32, 33, Full),
    (300, 4, F32, 5, Full),
    (257, 9, F64, 4, Full),
    (200, 7, F32, 6, Diag),
    (70, 130, F32, 2, Diag),
    (130, 2, F32, 125, Full),
];

fn rows(rows: u64, dims: usize, precision: Precision, value: impl Fn(u64, usize, f64) -> f64 + Sync) -> Table {
    Table::from_fn(Shape { rows, dims, element: precision.scalar() }, |row, column| {
        value(row, column, Draws::new(row).bell(column as u64))
    })
}

/// Each with its start: wide spheres around the first rows, so that all share every row.
fn from_given_starts() -> Vec<(Trial, Mixture)> {
    let trial = |(count, dims, precision, components, covariance)| {
        let table =
            rows(count, dims, precision, |row, column, noise| 1e4 + noise + (row % 3 * column as u64 % 2) as f64);
        let start = Mixture::spheres(&table.to_matrix().select(0..components), covariance, dims as f64 * 2.0);
        let name = format!("gmm, {}, k = {components}, {covariance}", table.shape());
        let trial = Trial::new(&name, Arc::new(table.clone()), GRANULE, |folder| {
            start.save(&Setting::alone(folder)).unwrap();
            let options = Options { reg_covar: Some(1e-6), ..Options::new(components.into()) };
            Request::Gmm(Options { covariance, init: Some(folder.into()), max_iter: ITERATIONS, tol: 0.0, ..options })
        });
        (trial, start)
    };
    SIZES.map(trial).into()
}

/// One for each variant of the kernels that take weights and give shares.
fn weighted() -> Vec<(Trial, Mixture)> {
    let chosen = from_given_starts().into_iter().enumerate().filter(|(index, _)| [0, 1, 3, 4, 5, 6].contains(index));
    let answers = Answers { probabilities: true, ..Answers::default() };
    chosen.map(|(_, (trial, start))| (trial.weighted(weight).answering(answers), start)).collect()
}

fn weight(row: u64) -> f64 {
    [2.5, 0.0, 0.3, 7.0][row as usize % 4]
}

/// Through gmm with BIC, and through td in blocks whose last has fewer rows than k. Blocks after the first
/// reach the devices only if they are longer than a summary.
fn hard() -> Vec<Trial> {
    let tables = [
        ("a flat patch", rows(132, 3, F32, |row, column, _| [7, row % 12, row / 12][column] as f64)),
        ("three distinct rows", rows(132, 2, F32, |row, column, _| (row % 3 * (column as u64 + 1)) as f64)),
        ("all zeros", rows(67, 2, F32, |_, _, _| 0.0)),
        ("a long line", rows(132, 3, F64, |row, column, _| 1e9 * Draws::new(0).bell(row) * (column + 1) as f64)),
        ("far from the origin", rows(132, 2, F64, |row, _, noise| 4.2e12 + (row % 2 * 20) as f64 + noise)),
        ("an outlier", rows(132, 2, F32, |row, _, noise| if row == 9 { f32::MAX.into() } else { noise })),
    ];
    let options = Options { max_iter: 3, n_init: Starts::Given(1), ..Options::new(Counts { least: 3, most: 4 }) };
    let td = incremental::Options {
        each_block: Td(options.clone()),
        blocks: Some(Cut::Rows(65)),
        half_life: None,
        state: None,
    };
    let requests = [Request::Gmm(options), Request::Td(td.clone())];
    let both = |(name, table): &(&str, Table)| {
        requests
            .clone()
            .map(|request| Trial::new(&format!("{request}, {name}"), Arc::new(table.clone()), GRANULE, |_| request))
    };
    let long = rows(2 * 257 + 3, 2, F32, |row, _, noise| (row % 3 * 9) as f64 + noise);
    let side_by_side = Request::Td(incremental::Options { blocks: Some(Cut::Rows(257)), ..td });
    let last = Trial::new("td, blocks side by side", Arc::new(long), GRANULE, |_| side_by_side);
    tables.iter().flat_map(both).chain([last]).collect()
}

pub fn trials() -> Vec<Trial> {
    from_given_starts().into_iter().chain(weighted()).map(|(trial, _)| trial).chain(hard()).collect()
}

/// Each row's log of each component's weighted density.
fn log_densities(rows: &Matrix, mixture: &Mixture) -> DMatrix<f64> {
    let mut logs = DMatrix::zeros(rows.len(), mixture.len());
    for (index, Component { weight, mean, covariance }) in mixture.components.iter().enumerate() {
        let mut matrix = DMatrix::zeros(rows.dims, rows.dims);
        mixture.covariance.entries(rows.dims).zip(covariance).for_each(|(entry, value)| matrix[entry] = *value);
        let (inverse, log_volume) =
            (matrix.clone().try_inverse().unwrap(), (matrix * TAU).lu().u().diagonal().abs().map(f64::ln).sum() / 2.0);
        for (row, values) in rows.rows().enumerate() {
            let offset = DVector::from_row_slice(values) - DVector::from_row_slice(mean);
            logs[(row, index)] = weight.ln() - log_volume - offset.dot(&(&inverse * &offset)) / 2.0;
        }
    }
    logs
}

fn plain_step(rows: &Matrix, weights: &DVector<f64>, mixture: &Mixture) -> Mixture {
    let densities = log_densities(rows, mixture).map(f64::exp);
    let component = |index: usize| {
        let shares: Vec<f64> =
            densities.row_iter().zip(weights).map(|(row, weight)| weight * row[index] / row.sum()).collect();
        let total: f64 = shares.iter().sum();
        let average = |term: &dyn Fn(&[f64]) -> f64| {
            rows.rows().zip(&shares).map(|(row, share)| share * term(row)).sum::<f64>() / total
        };
        let mean: Vec<f64> = (0..rows.dims).map(|i| average(&|row| row[i])).collect();
        let entry = |(i, j)| average(&|row| (row[i] - mean[i]) * (row[j] - mean[j])) + if i == j { 1e-6 } else { 0.0 };
        let covariance = mixture.covariance.entries(rows.dims).map(entry).collect();
        Component { weight: total / weights.sum(), mean, covariance }
    };
    Mixture { components: (0..mixture.len()).map(component).collect(), ..*mixture }
}

#[test]
fn the_cpu_gives_the_reference() {
    let plain = from_given_starts().into_iter().map(|case| (case, false));
    for ((trial, start), is_weighted) in plain.chain(weighted().into_iter().map(|case| (case, true))) {
        let (outcome, rows) = (trial.on_cpu(), trial.matrix());
        let weights = DVector::from_fn(rows.len(), |row, _| if is_weighted { weight(row as u64) } else { 1.0 });
        let expected = (0..ITERATIONS).fold(start, |mixture, _| plain_step(&rows, &weights, &mixture));
        let parts =
            expected.components.iter().map(|part| [vec![part.weight], part.mean.clone(), part.covariance.clone()]);
        for (index, file) in ["weights.npy", "means.npy", "covariances.npy"].into_iter().enumerate() {
            let wanted: Vec<f64> = parts.clone().flat_map(|part| part[index].clone()).collect();
            let errors = outcome.values(file).into_iter().zip(&wanted).map(|(found, wanted)| (found - wanted).abs());
            assert_eq!(errors.filter(|error| *error < 1e-9).count(), wanted.len(), "{}: {file}", trial.name);
        }
        let logs = log_densities(&rows, &expected);
        let totals = logs.map(f64::exp).column_sum().map(f64::ln);
        if is_weighted {
            let shares =
                DMatrix::from_fn(expected.len(), rows.len(), |part, row| (logs[(row, part)] - totals[row]).exp());
            for (file, wanted) in [("log_density.npy", totals.as_slice()), ("probabilities.npy", shares.as_slice())] {
                let errors = outcome.values(file).into_iter().zip(wanted).map(|(found, wanted)| (found - wanted).abs());
                assert_eq!(errors.filter(|error| *error < 1e-8).count(), wanted.len(), "{}: {file}", trial.name);
            }
        }
        let likelihood = totals.dot(&weights) / weights.sum();
        assert!((outcome.summary.log_likelihood.unwrap() - likelihood).abs() < 1e-9, "{}", trial.name);
        assert_eq!(
            outcome.labels(),
            Vec::from_iter(logs.row_iter().map(|row| row.transpose().imax())),
            "{}",
            trial.name
        );
    }
}

/// Whatever the components, together they must have the rows' own mean.
#[test]
fn hard_data_gives_a_true_mixture() {
    for trial in hard() {
        let (outcome, rows) = (trial.on_cpu(), trial.matrix());
        let [weights, means, covariances] =
            ["weights.npy", "means.npy", "covariances.npy"].map(|file| outcome.values(file));
        let parts = weights.iter().zip(means.chunks(rows.dims)).zip(covariances.chunks(rows.dims.pow(2)));
        let component = |((weight, mean), covariance): ((&f64, &[f64]), &[f64])| Component {
            weight: *weight,
            mean: mean.into(),
            covariance: covariance.into(),
        };
        let mixture = Mixture { covariance: Full, components: parts.map(component).collect() };
        assert_eq!(mixture.check(), Ok(()), "{}", trial.name);
        for (column, (low, high)) in rows.ranges().into_iter().enumerate() {
            let found: f64 = mixture.components.iter().map(|part| part.weight * part.mean[column]).sum();
            let expected = rows.rows().map(|row| row[column]).sum::<f64>() / rows.len() as f64;
            assert!(
                (found - expected).abs() <= 1e-13 * low.abs().max(high),
                "{}: {found} is not {expected}",
                trial.name
            );
        }
    }
}
