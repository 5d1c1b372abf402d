//! Prices one kind of pass on every device, and splits its rows.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use rayon::prelude::*;

use super::costs::{Costs, DeviceCost, PerRow, SharedCost};
use super::platform::{Bottleneck, Hardware, Platform};
use super::split::{Slabs, Strategy};
use crate::data::Shape;
use crate::device::{CardPricer, Layout, price_cpu};
use crate::error::Result;
use crate::model::GpuModel;
use crate::units::Bytes;
use crate::workload::{ExpectedPass, Forecast, Input};

struct CardMember<'a> {
    index: usize,
    model: &'a GpuModel,
    layout: Layout,
}

pub struct Pricer<'a> {
    platform: &'a Platform,
    pass: &'a ExpectedPass,
    input: &'a Input,
    shape: Shape,
    slabs: Slabs,
    /// For each kind of card, its members from the largest down.
    cards: Vec<(Vec<CardMember<'a>>, CardPricer<'a>)>,
}

impl<'a> Pricer<'a> {
    pub fn new(
        platform: &'a Platform,
        layouts: &[Option<Layout>],
        forecast: &Forecast,
        pass: &'a ExpectedPass,
        input: &'a Input,
    ) -> Self {
        let (shape, main_shape) = (pass.shape(), forecast.passes[0].shape());
        let mut cards: Vec<(Vec<CardMember>, CardPricer)> = Vec::new();
        for (index, (member, layout)) in platform.members.iter().zip(layouts).enumerate() {
            let (Hardware::Gpu { model, .. }, Some(layout)) = (&member.hardware, *layout) else { continue };
            // Only the rows of the main pass stay on the cards.
            let layout = if shape == main_shape { layout } else { Layout { resident_capacity: 0, ..layout } };
            let member = CardMember { index, model, layout };
            match cards.iter_mut().find(|(alike, _)| alike[0].model.file() == model.file()) {
                Some((alike, _)) => alike.push(member),
                None => cards.push((vec![member], CardPricer::new(&*pass.work))),
            }
        }
        cards.iter_mut().for_each(|(alike, _)| alike.sort_by_key(|member| Reverse(member.model.sms())));
        Self { platform, pass, input, shape, slabs: Slabs::of(shape, forecast.granule()), cards }
    }

    /// A split to price at before there are prices.
    pub fn guess(&self) -> Vec<u64> {
        self.in_proportion_to(|hardware| match hardware {
            Hardware::Gpu { model, .. } => model.sms().into(),
            Hardware::Cpu { .. } => 1.0,
        })
    }

    fn in_proportion_to(&self, weight: impl Fn(&Hardware) -> f64) -> Vec<u64> {
        let weights: Vec<f64> = self.platform.members.iter().map(|member| weight(&member.hardware)).collect();
        self.slabs.in_proportion(&weights)
    }

    pub fn split(&mut self, costs: &mut Costs, strategy: Strategy, saved: Option<Vec<u64>>) -> Result<Vec<u64>> {
        let slabs = self.slabs;
        let chosen = match strategy {
            Strategy::Planned | Strategy::Fixed => saved,
            Strategy::Even => Some(self.in_proportion_to(|_| 1.0)),
            Strategy::Memory => Some(self.by_memory()),
        };
        let first = chosen.clone().map_or_else(|| slabs.best_split(costs), Ok)?;
        // A device with no rows keeps its price, since that of a single row would say nothing.
        let sizes = first.iter().zip(self.guess()).map(|(rows, guess)| if *rows > 0 { *rows } else { guess });
        self.price_cards(costs, &Vec::from_iter(sizes))?;
        chosen.map_or_else(|| slabs.best_split(costs), Ok)
    }

    /// The CPU has no memory of its own to go by, so it counts as the smallest card.
    fn by_memory(&self) -> Vec<u64> {
        let smallest =
            self.cards.iter().flat_map(|(alike, _)| alike).map(|member| member.layout.memory).min().unwrap_or(Bytes(1));
        self.in_proportion_to(|hardware| match hardware {
            Hardware::Gpu { memory, .. } => memory.0 as f64,
            Hardware::Cpu { .. } => smallest.0 as f64,
        })
    }

    /// Costs in which only the CPUs are filled in.
    pub fn price_cpus(&self, threads: &[usize]) -> Result<Costs> {
        let mut timed = BTreeMap::new();
        let mut devices = Vec::new();
        for member in self.platform.local_members() {
            let time = |threads: &usize| price_cpu(self.pass, self.input, *threads, self.platform.members.len() > 1);
            devices.push(match self.platform.members[member].hardware {
                Hardware::Cpu { .. } => timed.entry(threads[member]).or_insert_with_key(time).clone()?,
                Hardware::Gpu { .. } => DeviceCost::default(),
            });
        }
        let devices = self.platform.ranks.gather(devices)?.concat();
        Ok(Costs { devices, shared: self.shared_costs(), ..Costs::default() })
    }

    pub fn price_cards(&mut self, costs: &mut Costs, split: &[u64]) -> Result<()> {
        let (members, rows) = (&self.platform.members, self.shape.rows);
        let priced = self.cards.par_iter_mut().flat_map_iter(|(alike, pricer)| {
            let mut known = HashMap::new();
            alike.iter().map(move |&CardMember { index, model, layout }| {
                let price = || pricer.price(model, layout, split[index], rows > layout.resident_capacity);
                let cost =
                    known.entry((members[index].spec.name(), layout, split[index])).or_insert_with(price).clone();
                cost.map(|cost| (index, cost)).map_err(|error| error.at(&members[index].spec))
            })
        });
        priced.collect::<Result<Vec<_>>>()?.into_iter().for_each(|(index, cost)| costs.devices[index] = cost);
        Ok(())
    }

    fn shared_costs(&self) -> Vec<SharedCost> {
        let outline = self.pass.outline();
        let (row, output) = (outline.input_bytes, outline.output_bytes);
        let returned = PerRow { resident: outline.resident_output_bytes(), streamed: output };
        let mut costs = Vec::new();
        for resource in &self.platform.shared {
            let bytes = match resource.kind {
                Bottleneck::Link => vec![PerRow::when_streamed(row), returned],
                Bottleneck::BothWays if output > 0.0 => vec![PerRow { streamed: row + output, ..returned }],
                Bottleneck::BothWays => Vec::new(),
                // A streamed row is written by the copy and then read.
                Bottleneck::Dram => {
                    vec![PerRow {
                        resident: outline.resident_bytes as f64 + returned.resident,
                        streamed: 2.0 * row + output,
                    }]
                }
            };
            costs.extend(bytes.into_iter().filter(|bytes| bytes.streamed > 0.0).map(|bytes| SharedCost {
                name: resource.name.clone(),
                users:
                    resource.members.iter().map(|member| (*member, bytes.times(1.0 / resource.bandwidth.0))).collect(),
                spared: 0.0,
            }));
        }
        for (host, limits) in self.platform.hosts.iter().enumerate() {
            if let Some(memory) = limits.memory.filter(|memory| memory.0 < self.shape.bytes()) {
                let reading = PerRow::when_streamed(row / limits.storage.0);
                let users = self.platform.members_of(host).map(|member| (member, reading)).collect();
                costs.push(SharedCost {
                    name: "the host's storage".into(),
                    users,
                    spared: (memory / limits.storage).0,
                });
            }
        }
        costs
    }
}
