//! Prices one kind of pass on every device, and splits its rows.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use rayon::prelude::*;

use super::costs::{Costs, DeviceCost, PerRow, SharedCost};
use super::platform::{Bottleneck, Platform};
use super::split::{Slabs, Strategy};
use crate::backend::{Member, Nature, Pricer, Quote};
use crate::data::Shape;
use crate::device::Layout;
use crate::error::{Error, Result};
use crate::model::Figures;
use crate::workload::{ExpectedPass, Forecast, Input};

/// The members of one back end and model, from the largest down, each with its layout.
struct Group<'a> {
    members: Vec<(usize, Layout)>,
    pricer: Box<dyn Pricer + 'a>,
}

pub struct PassPricer<'a> {
    platform: &'a Platform,
    pass: &'a ExpectedPass,
    shape: Shape,
    slabs: Slabs,
    groups: Vec<Group<'a>>,
}

impl Group<'_> {
    fn price(
        &mut self,
        platform: &Platform,
        split: &[u64],
        picks: impl Fn(usize) -> bool,
    ) -> Vec<(usize, Result<DeviceCost>)> {
        let mut known = HashMap::new();
        let price = |&(index, layout): &(usize, Layout)| {
            let price = || self.pricer.price(&platform.busy_hardware(index), layout, split[index]);
            (
                index,
                known.entry((platform.members[index].spec.name(), layout, split[index])).or_insert_with(price).clone(),
            )
        };
        self.members.iter().filter(|(index, _)| picks(*index)).map(price).collect()
    }
}

impl<'a> PassPricer<'a> {
    pub fn new(
        platform: &'a Platform,
        layouts: &[Layout],
        unfit: &BTreeMap<usize, Error>,
        forecast: &Forecast,
        pass: &'a ExpectedPass,
        input: &'a Input,
    ) -> Self {
        let (shape, all, mut groups) = (pass.shape(), &platform.members, Vec::<Group>::new());
        let (prices, priced_for) = (&platform.resources.prices, platform.priced_for);
        let quote = Quote { pass, input, prices, priced_for, has_company: all.len() > 1 };
        for (index, (member, layout)) in
            all.iter().zip(layouts).enumerate().filter(|(index, _)| !unfit.contains_key(index))
        {
            // Only the rows of the main pass stay on the cards.
            let layout =
                if shape == forecast.passes[0].shape() { *layout } else { Layout { resident_capacity: 0, ..*layout } };
            let is_alike = |other: &Member| match other.model().zip(member.model()) {
                Some((one, other)) => one.file() == other.file(),
                None => other.spec.kind == member.spec.kind,
            };
            match groups.iter_mut().find(|group| is_alike(&all[group.members[0].0])) {
                Some(group) => group.members.push((index, layout)),
                None => groups.push(Group { members: vec![(index, layout)], pricer: member.backend().pricer(quote) }),
            }
        }
        groups.iter_mut().for_each(|group| group.members.sort_by_key(|(index, _)| Reverse(size(&all[*index]))));
        Self { platform, pass, shape, slabs: Slabs::of(shape, forecast.granule()), groups }
    }

    /// A split to price at before there are prices.
    pub fn guess(&self) -> Vec<u64> {
        self.slabs.in_proportion(&Vec::from_iter(self.platform.members.iter().map(|member| f64::from(size(member)))))
    }

    pub fn split(&mut self, costs: &mut Costs, strategy: Strategy, saved: Option<Vec<u64>>) -> Result<Vec<u64>> {
        let (slabs, members) = (self.slabs, &self.platform.members);
        // A CPU has no memory of its own to go by, so it counts as the smallest card.
        let smallest = members.iter().filter_map(|member| member.hardware.memory).min().map_or(1, |memory| memory.0);
        let memory = |index: usize| members[index].hardware.memory.map_or(smallest, |memory| memory.0) as f64;
        let chosen = match strategy {
            Strategy::Planned | Strategy::Fixed => saved,
            Strategy::Even => Some(slabs.in_proportion(&costs.weights(|_| 1.0))),
            Strategy::Memory => Some(slabs.in_proportion(&costs.weights(memory))),
        };
        let first = chosen.clone().map_or_else(|| slabs.best_split(costs), Ok)?;
        if let Some(unfit) = costs.lost.iter().find(|member| first[**member] > 0) {
            return Err(Error::input(format!("{} can no longer take its share; plan again", members[*unfit].spec)));
        }
        // A device with no rows keeps its price, since that of a single row would say nothing.
        let sizes = first.iter().zip(self.guess()).map(|(rows, guess)| if *rows > 0 { *rows } else { guess });
        if let Some((index, cause)) = self.price_others(costs, &Vec::from_iter(sizes)).pop() {
            return Err(cause.at(&members[index].spec));
        }
        chosen.map_or_else(|| slabs.best_split(costs), Ok)
    }

    /// Costs in which only the CPUs are filled in.
    pub fn price_hosts(&mut self) -> Result<Costs> {
        let Platform { members, ranks, .. } = self.platform;
        let (mut devices, any_split) = (vec![DeviceCost::default(); members.len()], vec![0; members.len()]);
        let is_own = |index: usize| members[index].is(Nature::Host) && self.platform.is_local(index);
        for (index, cost) in self.groups.iter_mut().flat_map(|group| group.price(self.platform, &any_split, is_own)) {
            devices[index] = cost?;
        }
        let devices = ranks.gather(devices[self.platform.local_members()].to_vec())?.concat();
        Ok(Costs { devices, shared: self.shared_costs(), ..Costs::default() })
    }

    /// Returns the members that have no price, and why.
    pub fn price_others(&mut self, costs: &mut Costs, split: &[u64]) -> Vec<(usize, Error)> {
        let (members, mut refusals) = (&self.platform.members, Vec::new());
        let picks = |index: usize| !members[index].is(Nature::Host) && !costs.lost.contains(&index);
        let priced: Vec<_> =
            self.groups.par_iter_mut().flat_map_iter(|group| group.price(self.platform, split, picks)).collect();
        for (index, cost) in priced {
            match cost {
                Ok(cost) => costs.devices[index] = cost,
                Err(cause) => refusals.push((index, cause)),
            }
        }
        if self.pass.outline().keeps_rows() {
            self.share_exchanges(costs);
        }
        refusals
    }

    /// Devices behind one link exchange their broadcasts and sums at the same time, and no row streams meanwhile.
    fn share_exchanges(&self, costs: &mut Costs) {
        for link in self.platform.shared.iter().filter(|resource| resource.kind == Bottleneck::Link) {
            let users = Vec::from_iter(link.members.iter().copied().filter(|user| !costs.lost.contains(user)));
            let all: f64 = users.iter().map(|user| costs.devices[*user].exchange).sum();
            users.iter().for_each(|user| costs.devices[*user].fixed += all - costs.devices[*user].exchange);
            let capacity = costs.devices.iter().map(|cost| cost.resident_capacity).fold(0, u64::saturating_add);
            let idle = users.iter().map(|user| costs.devices[*user].fixed).fold(0.0, f64::max);
            let streams = |shared: &&mut SharedCost| shared.name == link.name && capacity < self.shape.rows;
            costs.shared.iter_mut().filter(streams).for_each(|shared| shared.spared = -idle);
        }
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
                Bottleneck::Dram => {
                    // A streamed row is written by the copy and then read.
                    let share = 1.0 / outline.one_in as f64;
                    let streamed = row + outline.held_input_bytes() * share + output;
                    let bytes =
                        PerRow { resident: outline.resident_bytes as f64 * share + returned.resident, streamed };
                    // A loop writes what it will read, and so gets only the rate of a copy.
                    let card = self.platform.members[resource.members[0]].model().filter(|_| outline.is_repeated);
                    let slower = |card: &Figures| card.dram_read_efficiency.0 / card.dram_copy_efficiency.0;
                    vec![bytes.times(card.map_or(1.0, |card| slower(card.figures())))]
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
            if let Some(memory) = limits.memory.filter(|memory| memory.0 < self.shape.rows * outline.stored_row_bytes())
            {
                let reading = PerRow::when_streamed(row / limits.storage.0);
                let users = self.platform.members_of(host).map(|member| (member, reading)).collect();
                costs.push(SharedCost {
                    name: "the host's storage".into(),
                    users,
                    spared: (memory / limits.storage).0 / outline.one_in as f64,
                });
            }
        }
        costs
    }
}

fn size(member: &Member) -> u32 {
    member.model().map_or(1, |model| model.sms())
}
