//! The passes that a run will make, as stages over a sample, and the host's work between them.

use std::sync::Arc;

use super::adding::Adding;
use super::assign::{Assign, Purpose};
use super::onward::Onward;
use super::options::{Init, Options};
use super::sample::Sample;
use super::seeding::Method;
use super::{choice, minibatch, unit_rows};
use crate::data::{Matrix, Shape, Survey, Weights};
use crate::error::{Error, Result};
use crate::workload::{ExpectedPass, Forecast, HostWork, Input, LABEL_BYTES};

/// Of many centres, only so many values are priced, in whole panels of the widest screen. Up to the second number,
/// enough are kept for the same kernel to be chosen.
const PRICED_VALUES: [usize; 2] = [1 << 20, 1 << 22];
const ENOUGH_CENTRES: usize = 1024;
const PRICED_AT_ONCE: usize = 256;
/// A revival takes the host as long as so many updates.
const UPDATES_A_REVIVAL: f64 = 3.0;
/// The host's time for each value of the centres: computing its mean, and laying it out for the devices.
const UPDATING: HostWork = HostWork::parallel(19e-9);

/// `given` are the centres of `--init`. Without `adding` the forecast is only for a plan, and assumes the limbs that
/// the sample needs.
pub fn forecast(options: &Options, input: &Input, given: Option<&Matrix>, adding: Option<Adding>) -> Result<Forecast> {
    let (shape, clusters) = (input.shape(), options.clusters);
    options.check(shape)?;
    let fitted = Shape { rows: options.fitted_rows(shape), ..shape };
    let input = &match input {
        Input::Rows(source) => Input::Rows(unit_rows::as_measured(source.clone(), options.metric)),
        Input::Shape(..) => input.clone(),
    };
    let priced = priced_centres(clusters, shape.dims, adding.is_some());
    let centres = match given {
        Some(all) => all.select((0..priced).map(|index| index * clusters / priced)),
        None => Sample::draw_centres(input, priced)?,
    };
    let sample = Sample::new(input, centres, clusters)?;
    let weights = options.weights.as_ref().map(|_| Weights::ones(sample.held.shape().rows)).transpose()?;
    let adding = match adding {
        Some(adding) => adding,
        None => Adding::new(
            &Survey::of(&*sample.held)?,
            Shape { element: sample.held.stored_element(), ..fitted },
            weights.as_deref(),
            clusters,
        )?,
    };

    // The fits of a range are priced as so many of the largest.
    let fits = choice::spread(options.range()).iter().sum::<usize>().div_ceil(clusters) as u64;
    let starts = fits * u64::from(options.starts());
    let schedule = options.schedule(shape, clusters, 0);
    let iterations = starts * schedule.map_or(options.max_iter.into(), |schedule| schedule.steps);
    let mut passes = Vec::new();
    let stage = |purpose| Assign::priced_on(&sample, purpose).weighted(weights.clone());
    let mut expect = |stage: Assign, rows, times| {
        passes.extend((times > 0).then(|| ExpectedPass { work: Arc::new(stage), rows, times, reads_input: true }));
    };
    let main = stage(adding.purpose(options.max_changed.is_some()));
    let (main, onward) = match schedule {
        Some(schedule) => {
            (main.in_batch(schedule.batch(0)), Onward::Batches { schedule, step: 0, masses: vec![0.0; clusters] })
        }
        None => (main, Onward::Lloyd { max_shift: 0.0 }),
    };
    expect(main.going_on(onward, options.metric), fitted.rows, iterations);
    if let Some(schedule) = schedule {
        let probed = minibatch::probed_rows(fitted.rows, clusters);
        expect(Assign::priced_on(&sample, Purpose::Measure), probed, starts * schedule.revival_count());
    }

    let update = UPDATING * (clusters as f64 * shape.dims as f64);
    let revivals = schedule.map_or(0, |schedule| starts * schedule.revival_count());
    let mut host = update.between_steps() * iterations as f64 + update * (UPDATES_A_REVIVAL * revivals as f64);
    let judging = if starts > 1 { starts } else { 0 };
    if options.labels && fitted.rows < shape.rows {
        expect(stage(Purpose::Total { labels: false }), fitted.rows, judging);
        expect(stage(Purpose::Total { labels: true }), shape.rows, 1);
    } else {
        expect(stage(Purpose::Total { labels: options.labels }), fitted.rows, judging + 1);
    }
    if options.init == Init::PlusPlus {
        let (pass, choosing) = seeding_work(input, fitted, clusters, Method::of(fitted, clusters))?;
        passes.extend(pass.map(|pass| ExpectedPass { times: starts, ..pass }));
        host = host + choosing * starts as f64;
    }
    let label_bytes = if options.labels { shape.rows * LABEL_BYTES } else { 0 };
    Ok(Forecast {
        passes,
        items: "rows",
        host,
        written_bytes: vec![label_bytes, (clusters * shape.dims * size_of::<f64>()) as u64],
    })
}

fn priced_centres(clusters: usize, dims: usize, is_for_a_run: bool) -> usize {
    let [usual, most] = PRICED_VALUES.map(|values| values / dims);
    let enough = if is_for_a_run { ENOUGH_CENTRES } else { ENOUGH_CENTRES.min(most) };
    clusters.min(usual.max(enough).next_multiple_of(PRICED_AT_ONCE))
}

/// The cost of one start whose centres are [in order](Method::in_order): its pass, if any, and its work on the host.
pub fn forecast_seeding(input: &Input, clusters: usize) -> Result<(Option<ExpectedPass>, HostWork)> {
    seeding_work(input, input.shape(), clusters, Method::in_order(input.shape(), clusters))
}

fn seeding_work(
    input: &Input,
    fitted: Shape,
    clusters: usize,
    method: Method,
) -> Result<(Option<ExpectedPass>, HostWork)> {
    let drawing = |(rough, _): (usize, u64)| {
        let centres = Sample::draw_centres(input, priced_centres(rough, fitted.dims, false))?;
        let sample = Sample::new(input, centres, rough)?;
        let work = Arc::new(Assign::priced_on(&sample, Purpose::Measure));
        Ok::<_, Error>(ExpectedPass { work, rows: fitted.rows, times: 1, reads_input: true })
    };
    Ok((method.rough(fitted, clusters).map(drawing).transpose()?, method.host_work(fitted, clusters)))
}
