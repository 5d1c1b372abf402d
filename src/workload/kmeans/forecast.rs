//! The passes that a run will make, as stages over a sample, and the host's work between them.

use std::hint::black_box;
use std::sync::Arc;
use std::time::Instant;

use super::assign::{Assign, Purpose};
use super::limbs::Limbs;
use super::options::{Init, Options};
use super::seeding::Method;
use super::{greedy, lloyd, unit_rows};
use crate::data::{Matrix, Shape, Source, Survey, Table};
use crate::error::Result;
use crate::random::Draws;
use crate::units::Seconds;
use crate::workload::{ExpectedPass, Forecast, Input, LABEL_BYTES, Work};

/// The sample has as many rows as can be labelled in this many multiply-adds, within these bounds.
const SAMPLE_WORK: usize = 1 << 28;
const SAMPLE_ROWS: (usize, usize) = (64, 1 << 14);

/// Without `limbs`, those that the sample needs are assumed.
pub fn forecast(options: &Options, input: &Input, limbs: Option<Arc<Limbs>>) -> Result<Forecast> {
    let (shape, clusters) = (input.shape(), options.clusters);
    options.check(shape)?;
    let fitted = Shape { rows: options.fitted_rows(shape), ..shape };
    let (sample, drawn_centres) = match input {
        Input::Rows(source) => draw(&Input::Rows(unit_rows::as_measured(source.clone(), options.metric)), clusters)?,
        Input::Shape(_) => draw(input, clusters)?,
    };
    let limbs = match limbs {
        Some(limbs) => limbs,
        None => Arc::new(Limbs::new(&Survey::of(&*sample)?, fitted, clusters)?),
    };
    let centres = options.given_centres(shape.dims)?.map_or(drawn_centres, Arc::new);

    let starts = u64::from(options.starts());
    let iterations = starts * u64::from(options.max_iter);
    let mut passes = Vec::new();
    let mut expect = |centres: &Arc<Matrix>, purpose, rows, times| {
        if times > 0 {
            passes.push(ExpectedPass {
                work: Work::Rows(Assign::new(&sample, centres, purpose)),
                rows,
                times,
                reads_input: true,
            });
        }
    };
    let purpose = Purpose::Accumulate { limbs: limbs.clone(), labels: options.max_changed.is_some() };
    expect(&centres, purpose, fitted.rows, iterations);

    let mut host_seconds = update_seconds(&limbs, &centres, options) * iterations as f64;
    let mut measuring = if starts > 1 { starts } else { 0 };
    if options.init == Init::PlusPlus {
        let (passes, seconds) = seeding_work(&sample, fitted, clusters)?;
        measuring += starts * passes;
        host_seconds += seconds * starts as f64;
    }
    if options.labels && fitted.rows < shape.rows {
        expect(&centres, Purpose::Measure, fitted.rows, measuring);
        expect(&centres, Purpose::Measure, shape.rows, 1);
    } else {
        expect(&centres, Purpose::Measure, fitted.rows, measuring + 1);
    }
    let label_bytes = if options.labels { shape.rows * LABEL_BYTES } else { 0 };
    Ok(Forecast {
        passes,
        items: "rows",
        host_seconds,
        written_bytes: label_bytes + size_of_val(&*centres.values) as u64,
    })
}

/// What k-means++ alone takes: the passes that it makes, if any, and the host's work.
pub fn forecast_seeding(input: &Input, clusters: usize) -> Result<(Option<ExpectedPass>, Seconds)> {
    let ((sample, centres), rows) = (draw(input, clusters)?, input.shape().rows);
    let (times, seconds) = seeding_work(&sample, input.shape(), clusters)?;
    let pass = ExpectedPass {
        work: Work::Rows(Assign::new(&sample, &centres, Purpose::Measure)),
        rows,
        times,
        reads_input: true,
    };
    Ok(((times > 0).then_some(pass), seconds))
}

/// A sample, and other rows as centres.
fn draw(input: &Input, clusters: usize) -> Result<(Arc<dyn Source>, Arc<Matrix>)> {
    let rows = (SAMPLE_WORK / (clusters * input.shape().dims)).clamp(SAMPLE_ROWS.0, SAMPLE_ROWS.1);
    let sample = input.sample(1 << rows.ilog2(), Draws::new(0))?;
    Ok((Arc::new(sample), Arc::new(input.sample(clusters as u64, Draws::new(1))?.to_matrix())))
}

/// In full passes, and in the host's time.
fn seeding_work(sample: &Arc<dyn Source>, shape: Shape, clusters: usize) -> Result<(u64, Seconds)> {
    let method = Method::of(shape, clusters);
    Ok((method.passes(shape, clusters).ceil() as u64, greedy_seconds(sample, method)?))
}

fn update_seconds(limbs: &Limbs, centres: &Matrix, options: &Options) -> Seconds {
    let few = Limbs { clusters: centres.len().min(1024), ..limbs.clone() };
    let (cells, some) = (vec![0x1234_5678_9abc; few.cells()], centres.select(0..few.clusters));
    let start = Instant::now();
    black_box(lloyd::means(&few, &cells, &some, options.metric));
    Seconds::since(start) * (centres.len() as f64 / few.clusters as f64)
}

/// Times the choice of a few centres from the sample, and scales that up.
fn greedy_seconds(sample: &Arc<dyn Source>, method: Method) -> Result<Seconds> {
    let rows = Table::read(&**sample)?.to_matrix();
    let (few, trials) = (method.greedy_centres.min(16), greedy::usual_trials(method.greedy_centres));
    let start = Instant::now();
    black_box(greedy::choose(&rows, &vec![1.0; rows.len()], few, trials, Draws::new(0)));
    let scale = method.greedy_centres as f64 / few as f64 * method.greedy_rows as f64 / rows.len() as f64;
    Ok(Seconds::since(start) * scale)
}
