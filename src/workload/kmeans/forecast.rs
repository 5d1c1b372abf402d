//! The passes that a run will make, as stages over a sample, and the host's work between them.

use super::adding::Adding;
use super::assign::{Assign, Purpose};
use super::options::{Init, Options};
use super::sample::Sample;
use super::seeding::Method;
use super::{choice, greedy, unit_rows};
use crate::data::{Shape, Survey, Weights};
use crate::error::Result;
use crate::workload::{ExpectedPass, Forecast, HostWork, Input, LABEL_BYTES};

/// If the centres have more values than this, a plan prices only some of them, in whole steps of the widest screen.
const PRICED_VALUES: usize = 1 << 22;
const PRICED_AT_ONCE: usize = 128;
/// The host's time for each value of the centres: computing its mean, and laying it out for the devices.
const UPDATING: HostWork = HostWork::parallel(19e-9);
/// The host's time for each value of a row that k-means++ compares with a candidate.
const COMPARING: HostWork = HostWork::parallel(0.34e-9);

/// Without `adding` the forecast is only for a plan, and assumes the limbs that the sample needs.
pub fn forecast(options: &Options, input: &Input, adding: Option<Adding>) -> Result<Forecast> {
    let (shape, clusters) = (input.shape(), options.clusters);
    options.check(shape)?;
    let fitted = Shape { rows: options.fitted_rows(shape), ..shape };
    let input = &match input {
        Input::Rows(source) => Input::Rows(unit_rows::as_measured(source.clone(), options.metric)),
        Input::Shape(_) => input.clone(),
    };
    let priced =
        if adding.is_some() { clusters } else { (PRICED_VALUES / shape.dims).next_multiple_of(PRICED_AT_ONCE) };
    let drawn = || Sample::draw_centres(input, clusters.min(priced));
    let sample = Sample::new(input, options.given_centres(&*input.rows())?.map_or_else(drawn, Ok)?, clusters)?;
    let weights = options.weights.as_ref().map(|_| Weights::ones(sample.held.shape().rows)).transpose()?;
    let adding = match adding {
        Some(adding) => adding,
        None => Adding::new(&Survey::of(&*sample.held)?, fitted, weights.as_deref(), clusters)?,
    };

    // The fits of a range are priced as so many of the largest.
    let fits = choice::spread(options.range()).iter().sum::<usize>().div_ceil(clusters) as u64;
    let starts = fits * u64::from(options.starts());
    let iterations = starts * u64::from(options.max_iter);
    let mut passes = Vec::new();
    let mut expect = |purpose, rows, times| {
        if times > 0 {
            passes.push(ExpectedPass {
                work: Assign::priced_on(&sample, weights.as_ref(), purpose),
                rows,
                times,
                reads_input: true,
            });
        }
    };
    expect(adding.purpose(options.max_changed.is_some()), fitted.rows, iterations);

    let mut host = UPDATING * (clusters as f64 * shape.dims as f64 * iterations as f64);
    let (judging, mut seeding) = (if starts > 1 { starts } else { 0 }, 0);
    if options.init == Init::PlusPlus {
        let (passes, choosing) = seeding_work(fitted, clusters);
        seeding = starts * passes;
        host = host + choosing * starts as f64;
    }
    expect(Purpose::Measure, fitted.rows, seeding);
    if options.labels && fitted.rows < shape.rows {
        expect(Purpose::Total { labels: false }, fitted.rows, judging);
        expect(Purpose::Total { labels: true }, shape.rows, 1);
    } else {
        expect(Purpose::Total { labels: options.labels }, fitted.rows, judging + 1);
    }
    let label_bytes = if options.labels { shape.rows * LABEL_BYTES } else { 0 };
    Ok(Forecast {
        passes,
        items: "rows",
        host,
        written_bytes: vec![label_bytes, (clusters * shape.dims * size_of::<f64>()) as u64],
    })
}

/// The cost of k-means++ alone: its passes on the devices, if any, and its work on the host.
pub fn forecast_seeding(input: &Input, clusters: usize) -> Result<(Option<ExpectedPass>, HostWork)> {
    let sample = Sample::new(input, Sample::draw_centres(input, clusters)?, clusters)?;
    let ((times, host), rows) = (seeding_work(input.shape(), clusters), input.shape().rows);
    let pass =
        ExpectedPass { work: Assign::priced_on(&sample, None, Purpose::Measure), rows, times, reads_input: true };
    Ok(((times > 0).then_some(pass), host))
}

/// The cost of seeding, in full passes and in host work. For each centre, the host compares every row with each
/// candidate and then with the chosen one.
fn seeding_work(shape: Shape, clusters: usize) -> (u64, HostWork) {
    let method @ Method { greedy_rows, greedy_centres } = Method::of(shape, clusters);
    let meetings = (greedy_centres * (greedy::usual_trials(greedy_centres) + 1)) as f64;
    let host = COMPARING * (meetings * greedy_rows as f64 * shape.dims as f64);
    (method.passes(shape, clusters).ceil() as u64, host)
}
