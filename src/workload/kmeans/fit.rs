//! A whole run as a state machine: seed and iterate for each start, keep the best, then label and write.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::CENTRES;
use super::assign::{Assign, Purpose};
use super::forecast::forecast;
use super::lloyd::Lloyd;
use super::memory::{self, USUAL_LIMBS};
use super::options::{Init, Metric, Options};
use super::seeding::{self, Method};
use super::totals::Totals;
use super::unit_rows::{self, as_measured};
use crate::data::{ArrayWriter, Matrix, Source, Survey};
use crate::error::Result;
use crate::launch::Scalar;
use crate::packed::Packed;
use crate::random::Draws;
use crate::workload::input::{Kept, room_of};
use crate::workload::{Forecast, Gauge, Input, LABELS, Phase, Setting, Summary, Sweep, Workload};

pub struct Kmeans {
    options: Options,
    /// Every row. `lloyd` may have only a sample.
    source: Arc<dyn Source>,
    lloyd: Lloyd,
    given_centres: Option<Matrix>,
    setting: Setting,
    state: State,
    /// The best of the finished starts, and its inertia.
    best: Option<(Fit, f64)>,
    gauge: Option<Gauge>,
}

#[derive(Clone, Serialize, Deserialize)]
enum State {
    Seeding { start: u32 },
    Iterating { start: u32, fit: Fit },
    Writing(Fit),
    Finished(Box<Summary>),
}

#[derive(Clone, Serialize, Deserialize)]
struct Fit {
    centres: Arc<Matrix>,
    /// Those of the iteration before, if labels that change are counted.
    before: Option<Arc<Matrix>>,
    iterations: u32,
    converged: bool,
}

impl Kmeans {
    pub fn new(options: &Options, source: Arc<dyn Source>, setting: &Setting) -> Result<Self> {
        let (shape, room) = (source.shape(), room_of(&*source));
        options.check(shape)?;
        memory::check(options, shape, USUAL_LIMBS, &room)?;
        let given_centres = options.given_centres(shape.dims)?;
        let source = as_measured(source, options.metric);
        given_centres.iter().for_each(|centres| setting.depend_on(bytemuck::cast_slice(&centres.values)));
        let survey = setting.survey(&*source)?;
        let lloyd = match options.fitted_rows(shape) {
            all if all == shape.rows => Lloyd::new(options, source.clone(), &survey, &room)?,
            some => {
                let sample = Arc::new(Kept::draw(&*source, some, Draws::new(options.seed).fork(u64::MAX), &room)?);
                Lloyd::new(options, sample.clone(), &Survey::of(&*sample)?, &room)?
            }
        };
        memory::check(options, shape, lloyd.limbs.count, &room)?;
        let (options, setting) = (options.clone(), setting.clone());
        Ok(Self {
            options,
            source,
            lloyd,
            given_centres,
            setting,
            state: State::Seeding { start: 0 },
            best: None,
            gauge: None,
        })
    }

    fn seed(&mut self, start: u32, devices: &mut dyn Sweep) -> Result<Fit> {
        let (source, clusters) = (&self.lloyd.source, self.options.clusters);
        let draws = Draws::new(self.options.seed).fork(start.into());
        let mut centres = match self.given_centres.take() {
            Some(centres) => centres,
            None if self.options.init == Init::Random => seeding::random_rows(&**source, clusters as u64, draws)?,
            None => {
                let (method, room) = (Method::of(source.shape(), clusters), room_of(&*self.source));
                seeding::plus_plus_within(&room, source, clusters, method, draws, devices)?
            }
        };
        if self.options.metric == Metric::Cosine {
            unit_rows::normalise_centres(&mut centres);
        }
        Ok(Fit { centres: Arc::new(centres), before: None, iterations: 0, converged: false })
    }

    /// What follows this fit: another iteration, another start, or the end.
    fn after(&mut self, start: u32, fit: Fit, devices: &mut dyn Sweep) -> Result<State> {
        if !fit.converged && fit.iterations < self.options.max_iter {
            return Ok(State::Iterating { start, fit });
        }
        if self.options.starts() == 1 {
            return Ok(State::Writing(fit));
        }
        let inertia = measure(&self.lloyd.source, &fit, None, devices)?.inertia();
        let best = self.best.take().filter(|(_, least)| *least <= inertia).unwrap_or((fit, inertia));
        if start + 1 == self.options.starts() {
            return Ok(State::Writing(best.0));
        }
        self.best = Some(best);
        Ok(State::Seeding { start: start + 1 })
    }

    fn write(&self, fit: &Fit, devices: &mut dyn Sweep) -> Result<Summary> {
        let clusters = fit.centres.len();
        self.setting.save_matrix(CENTRES, &fit.centres)?;
        let totals = if self.options.labels {
            let file = self.setting.share(LABELS, Scalar::I32, &[self.source.shape().rows])?;
            measure(&self.source, fit, Some(file), devices)?
        } else {
            measure(&self.lloyd.source, fit, None, devices)?
        };

        let occupied = totals.sizes().iter().filter(|size| **size > 0).count();
        let (inertia, fitted) = (totals.inertia(), self.options.max_iter > 0);
        let mut warnings = Vec::new();
        if fitted && occupied < clusters {
            let cause = if fit.converged { ", since there are fewer distinct rows than that; lower -k" } else { "" };
            warnings.push(format!("only {occupied} of the {clusters} clusters have rows{cause}"));
        }
        if fitted && !fit.converged {
            warnings.push(format!("the centres were still moving at --max-iter {}", fit.iterations));
        }
        Ok(Summary {
            iterations: fit.iterations,
            converged: fit.converged,
            clusters,
            inertia: Some(inertia),
            warnings,
            ..Summary::default()
        })
    }
}

fn measure(source: &Arc<dyn Source>, fit: &Fit, file: Option<ArrayWriter>, devices: &mut dyn Sweep) -> Result<Totals> {
    let pass = Assign::new(source, &fit.centres, Purpose::Total { labels: file.is_some() });
    devices.sweep(pass, file.map_or(Arc::new(()), |file| Arc::new(file))).map(Totals)
}

impl Workload for Kmeans {
    fn forecast(&self) -> Result<Forecast> {
        forecast(&self.options, &Input::Rows(self.source.clone()), Some(self.lloyd.limbs.clone()))
    }

    fn phase(&self) -> Option<Phase> {
        match self.state {
            State::Seeding { .. } => Some(Phase::Seeding),
            State::Iterating { .. } => Some(Phase::Iterating),
            State::Writing(_) => Some(Phase::Writing),
            State::Finished(_) => None,
        }
    }

    fn step(&mut self, devices: &mut dyn Sweep) -> Result<()> {
        self.state = match self.state.clone() {
            State::Seeding { start } => {
                let fit = self.seed(start, devices)?;
                self.after(start, fit, devices)?
            }
            State::Iterating { start, fit } => {
                let (centres, gauge, converged) = self.lloyd.iterate(&fit.centres, fit.before.as_ref(), devices)?;
                self.gauge = Some(gauge);
                let before = self.options.max_changed.map(|_| fit.centres);
                let next = Fit { centres: Arc::new(centres), before, iterations: fit.iterations + 1, converged };
                self.after(start, next, devices)?
            }
            State::Writing(fit) => State::Finished(self.write(&fit, devices)?.into()),
            finished @ State::Finished(_) => finished,
        };
        Ok(())
    }

    fn summary(&self) -> Summary {
        match &self.state {
            State::Finished(summary) => Summary::clone(summary),
            _ => Summary::default(),
        }
    }

    fn gauge(&self) -> Option<Gauge> {
        self.gauge
    }

    fn snapshot(&self) -> Result<Option<Packed>> {
        Packed::of(&(&self.state, &self.best)).map(Some)
    }

    fn restore(&mut self, snapshot: &Packed) -> Result<()> {
        (self.state, self.best) = snapshot.unpack()?;
        Ok(())
    }

    fn spans_ranks(&self) -> bool {
        true
    }
}
