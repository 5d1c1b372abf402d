//! Prices every pass of a run on every device, and splits its rows.

use std::collections::HashMap;

use rayon::prelude::*;

use super::costs::Costs;
use super::platform::{Hardware, Platform};
use super::pricer::Pricer;
use super::split::{Slabs, Strategy};
use super::threads::working_threads;
use crate::data::Shape;
use crate::device::Layout;
use crate::error::Result;
use crate::units::Bytes;
use crate::workload::{ExpectedPass, Forecast, Input, Target};

pub struct Plan {
    pub platform: Platform,
    /// For each card.
    pub layouts: Vec<Option<Layout>>,
    /// Those of each CPU that work. A card has none.
    pub threads: Vec<usize>,
    /// One for each of the forecast's passes, so the first is the one that the run repeats.
    pub sweeps: Vec<Sweeping>,
}

/// How one kind of pass is split.
#[derive(Debug, Clone)]
pub struct Sweeping {
    pub kind: &'static str,
    pub shape: Shape,
    pub granule: u64,
    pub times: u64,
    pub sum_bytes: Bytes,
    /// What comes back for each row, in the mean of all passes.
    pub output_bytes: f64,
    pub costs: Costs,
    pub split: Vec<u64>,
}

impl Sweeping {
    /// Predicted. It is the progress bar's unit.
    pub fn pass_nanoseconds(&self) -> f64 {
        1e9 * self.costs.pass_seconds(&self.split)
    }

    pub fn slabs(&self) -> Slabs {
        Slabs::of(self.shape, self.granule)
    }
}

impl Plan {
    /// `saved` is the split of a stored plan, which then takes the place of solving.
    pub fn new(
        platform: Platform,
        forecast: &Forecast,
        input: &Input,
        strategy: Strategy,
        saved: Option<Vec<u64>>,
    ) -> Result<Self> {
        let mut known = HashMap::new();
        let layouts = platform.members.iter().map(|member| {
            let Hardware::Gpu { model, memory } = &member.hardware else { return Ok(None) };
            let allowance = platform.host_allowance(member);
            let alike = known.entry((member.spec.name(), model.product(), model.sms(), *memory, allowance));
            let layout =
                alike.or_insert_with(|| Layout::new(forecast, Target { gpu: model, memory: *memory }, allowance));
            layout.clone().map(Some).map_err(|error| error.at(&member.spec))
        });
        let threads = platform.members.iter().map(|member| match member.hardware {
            Hardware::Gpu { .. } => 0,
            Hardware::Cpu { threads } => working_threads(forecast, threads, platform.host_allowance(member)),
        });
        let (layouts, threads) = (layouts.collect::<Result<_>>()?, threads.collect());
        let mut plan = Self { layouts, threads, platform, sweeps: Vec::new() };

        let new_pricer = |pass| Pricer::new(&plan.platform, &plan.layouts, forecast, pass, input);
        let mut pricers: Vec<Pricer> = forecast.passes.iter().map(new_pricer).collect();
        // Each rank's CPU is timed first and alone. The first rank does the rest, with estimates on all its cores.
        let mut priced = pricers.iter().map(|pricer| pricer.price_cpus(&plan.threads)).collect::<Result<Vec<_>>>()?;
        let solved = plan.platform.ranks.by_first(|| {
            let pairs = pricers.par_iter_mut().zip(&mut priced);
            pairs.try_for_each(|(pricer, costs)| pricer.price_cards(costs, &pricer.guess()))?;
            let splits = split_each(Vec::from_iter(forecast.passes.iter().map(ExpectedPass::shape)), |index| {
                pricers[index].split(&mut priced[index], strategy, saved.clone().filter(|_| index == 0))
            })?;
            Ok(Vec::from_iter(priced.into_iter().zip(splits)))
        })?;
        drop(pricers);

        let sweeping = |(pass, (costs, split)): (&ExpectedPass, _)| {
            let outline = pass.outline();
            Sweeping {
                kind: outline.kind,
                shape: outline.shape,
                granule: forecast.granule(),
                times: pass.times,
                sum_bytes: outline.sum_bytes(),
                output_bytes: outline.output_bytes / if outline.is_repeated { pass.times as f64 } else { 1.0 },
                costs,
                split,
            }
        };
        plan.sweeps = forecast.passes.iter().zip(solved).map(sweeping).collect();
        let Sweeping { split, shape, .. } = &plan.sweeps[0];
        let takes_all = |(rows, layout): (&u64, &Option<Layout>)| {
            *rows == shape.rows && layout.is_some_and(|layout| layout.chunk_rows >= shape.rows)
        };
        if split.iter().zip(&plan.layouts).any(takes_all) {
            let pairs = plan.sweeps.iter_mut().zip(&forecast.passes);
            pairs.filter(|(_, pass)| pass.work.joins_chunks()).for_each(|(sweep, _)| sweep.times = 0);
        }
        Ok(plan)
    }

    /// The same work at the same prices, on these members alone, in their order.
    pub fn among(&self, members: &[usize], solve: impl Fn(Slabs, &Costs) -> Result<Vec<u64>>) -> Result<Self> {
        let costs = Vec::from_iter(self.sweeps.iter().map(|sweep| sweep.costs.among(members)));
        let shapes = self.sweeps.iter().map(|sweep| sweep.shape).collect();
        let splits = split_each(shapes, |index| solve(self.sweeps[index].slabs(), &costs[index]))?;
        let sweeps = self.sweeps.iter().zip(costs).zip(splits);
        Ok(Self {
            platform: self.platform.among(members),
            layouts: members.iter().map(|member| self.layouts[*member]).collect(),
            threads: members.iter().map(|member| self.threads[*member]).collect(),
            sweeps: sweeps.map(|((sweep, costs), split)| Sweeping { costs, split, ..*sweep }).collect(),
        })
    }
}

/// Passes over the same rows find them where the first one left them.
fn split_each(shapes: Vec<Shape>, mut solve: impl FnMut(usize) -> Result<Vec<u64>>) -> Result<Vec<Vec<u64>>> {
    let mut splits: Vec<Vec<u64>> = Vec::new();
    for (index, shape) in shapes.iter().enumerate() {
        let earlier = shapes[..index].iter().position(|earlier| earlier == shape);
        splits.push(earlier.map_or_else(|| solve(index), |earlier| Ok(splits[earlier].clone()))?);
    }
    Ok(splits)
}
