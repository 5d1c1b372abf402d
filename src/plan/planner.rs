//! Prices every pass of a run on every device, and splits its rows.

use std::collections::{BTreeMap, HashMap};

use rayon::prelude::*;

use super::costs::Costs;
use super::platform::Platform;
use super::pricer::PassPricer;
use super::split::{Slabs, Strategy};
use crate::backend::{Member, Nature};
use crate::data::Shape;
use crate::device::Layout;
use crate::error::{Error, Result};
use crate::units::Bytes;
use crate::workload::{ExpectedPass, Forecast, Input};

pub struct Plan {
    pub platform: Platform,
    /// By member.
    pub layouts: Vec<Layout>,
    /// The members that cannot take this work, and why.
    pub unfit: BTreeMap<usize, Error>,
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
    /// As [`Outline::one_in`](crate::workload::Outline).
    pub one_in: u64,
    pub stored_row_bytes: u64,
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

    /// How much longer the first pass takes, which loads the resident rows.
    pub fn loading_seconds(&self) -> f64 {
        let more = self.costs.all_streamed().pass_seconds(&self.split) - self.costs.pass_seconds(&self.split);
        more.max(0.0) * self.one_in as f64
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
        let (mut known, mut unfit) = (HashMap::new(), BTreeMap::new());
        let layouts = platform.members.iter().enumerate().map(|(index, member @ Member { spec, hardware, .. })| {
            let allowance = platform.host_allowance(member);
            let alike = known.entry((spec.name(), &hardware.description, hardware.memory, allowance));
            let layout = alike.or_insert_with(|| member.backend().layout(hardware, forecast, allowance)).clone();
            layout.unwrap_or_else(|cause| {
                unfit.insert(index, cause);
                Layout::default()
            })
        });
        let layouts = Vec::from_iter(layouts);
        check_unfit(&platform, &unfit)?;

        let new_pricer = |pass| PassPricer::new(&platform, &layouts, &unfit, forecast, pass, input);
        let mut pricers = Vec::from_iter(forecast.passes.iter().map(new_pricer));
        // Each rank's CPU is timed first and alone. The first rank does the rest, with estimates on all its cores.
        let mut priced = pricers.iter_mut().map(PassPricer::price_hosts).collect::<Result<Vec<_>>>()?;
        let (solved, unfit) = platform.ranks.by_first(|| {
            let pairs = pricers.par_iter_mut().zip(&mut priced);
            let refusals: Vec<_> = pairs.map(|(pricer, costs)| pricer.price_others(costs, &pricer.guess())).collect();
            let unfit = BTreeMap::from_iter(unfit.clone().into_iter().chain(refusals.into_iter().rev().flatten()));
            check_unfit(&platform, &unfit)?;
            priced.iter_mut().for_each(|costs| costs.lost.extend(unfit.keys()));
            let splits = split_each(Vec::from_iter(forecast.passes.iter().map(ExpectedPass::shape)), |index| {
                pricers[index].split(&mut priced[index], strategy, saved.clone().filter(|_| index == 0))
            })?;
            Ok((Vec::from_iter(priced.into_iter().zip(splits)), unfit))
        })?;
        drop(pricers);
        let mut plan = Self { platform, layouts, unfit, sweeps: Vec::new() };

        let sweeping = |(pass, (costs, split)): (&ExpectedPass, _)| {
            let outline = pass.outline();
            Sweeping {
                kind: outline.kind,
                shape: outline.shape,
                granule: forecast.granule(),
                times: pass.times,
                one_in: outline.one_in,
                stored_row_bytes: outline.stored_row_bytes(),
                sum_bytes: outline.sum_bytes(),
                output_bytes: outline.output_bytes / if outline.is_repeated { pass.times as f64 } else { 1.0 },
                costs,
                split,
            }
        };
        plan.sweeps = forecast.passes.iter().zip(solved).map(sweeping).collect();
        let Sweeping { split, shape, .. } = &plan.sweeps[0];
        let takes_all = |(rows, layout): (&u64, &Layout)| *rows == shape.rows && layout.chunk_rows >= shape.rows;
        if split.iter().zip(&plan.layouts).any(takes_all) {
            let pairs = plan.sweeps.iter_mut().zip(&forecast.passes);
            pairs.filter(|(_, pass)| pass.work.joins_chunks()).for_each(|(sweep, _)| sweep.times = 0);
        }
        Ok(plan)
    }

    /// The same work at the same prices, on these members alone, in their order. None may be unfit.
    pub fn among(&self, members: &[usize], solve: impl Fn(Slabs, &Costs) -> Result<Vec<u64>>) -> Result<Self> {
        let costs = Vec::from_iter(self.sweeps.iter().map(|sweep| sweep.costs.among(members)));
        let shapes = self.sweeps.iter().map(|sweep| sweep.shape).collect();
        let splits = split_each(shapes, |index| solve(self.sweeps[index].slabs(), &costs[index]))?;
        let sweeps = self.sweeps.iter().zip(costs).zip(splits);
        Ok(Self {
            platform: self.platform.among(members),
            layouts: members.iter().map(|member| self.layouts[*member]).collect(),
            unfit: BTreeMap::new(),
            sweeps: sweeps.map(|((sweep, costs), split)| Sweeping { costs, split, ..*sweep }).collect(),
        })
    }
}

/// A device that cannot take the work is left out. But that is an error if the user has capped its memory, or if no
/// other device but a CPU can take it either, since the work itself is then likely at fault. One that has only some
/// operations may leave the work to a CPU.
fn check_unfit(platform: &Platform, unfit: &BTreeMap<usize, Error>) -> Result<()> {
    let mut fit = platform.members.iter().enumerate().filter(|(index, _)| !unfit.contains_key(index)).peekable();
    let (is_any_fit, is_more_than_a_cpu_fit) = (fit.peek().is_some(), fit.any(|(_, member)| !member.is(Nature::Host)));
    let is_fatal = |(index, _): &(&usize, &Error)| match &platform.members[**index] {
        member if member.backend().runs_any_pass() => !is_more_than_a_cpu_fit || member.spec.memory.is_some(),
        _ => !is_any_fit,
    };
    unfit.iter().find(is_fatal).map_or(Ok(()), |(index, cause)| Err(cause.clone().at(&platform.members[*index].spec)))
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
