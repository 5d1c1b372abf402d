//! Which of a fleet's devices to rent: the frontier of cost against time, and the cheapest within a deadline.

use std::collections::BTreeMap;

use serde::Serialize;

use super::chores::Chores;
use super::planner::Plan;
use super::platform::Platform;
use super::search::{self, Found, Quote};
use super::split::Slabs;
use crate::backend::Member;
use crate::error::{Error, Result};
use crate::units::Seconds;

/// For filling in the frontier where not all subsets are compared: those compared times the kinds of device.
const FRONTIER_EFFORT: usize = 1 << 11;

#[derive(Debug, Clone, Serialize)]
pub struct Rental {
    pub price_per_hour: f64,
    pub predicted_cost: f64,
    #[serde(flatten)]
    pub search: Option<Search>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Search {
    pub compared_subsets: usize,
    /// Whether those were all that differ.
    pub exhaustive: bool,
    #[serde(flatten)]
    pub choice: Option<Choice>,
    /// From the cheapest to the quickest.
    pub frontier: Vec<Offer>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Choice {
    pub deadline_seconds: Seconds,
    pub offered_devices: usize,
    /// Of those chosen. The others are the user's own.
    pub rented_devices: usize,
}

/// A subset of the fleet.
#[derive(Debug, Clone, Serialize)]
pub struct Offer {
    pub predicted_cost: f64,
    pub predicted_total_seconds: Seconds,
    pub price_per_hour: f64,
    pub hosts: usize,
    pub devices: Vec<Kind>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Kind {
    pub device: String,
    pub count: usize,
    pub rented: bool,
}

impl Rental {
    /// Of a platform that has any price.
    pub fn of(platform: &Platform, total: Seconds) -> Option<Self> {
        let (price_per_hour, predicted_cost) = (platform.price_per_hour(), platform.cost(total));
        platform.has_prices().then_some(Self { price_per_hour, predicted_cost, search: None })
    }
}

impl Offer {
    fn new(fleet: &Platform, (members, quote): &(Vec<usize>, Quote)) -> Self {
        let (subset, mut counts) = (fleet.among(members), BTreeMap::new());
        for member in &subset.members {
            *counts.entry((subset.is_rented(member), member.spec.name())).or_default() += 1;
        }
        let kind = |((rented, name), count): ((bool, &str), usize)| Kind { device: name.to_owned(), count, rented };
        Self {
            predicted_cost: quote.cost,
            predicted_total_seconds: Seconds(quote.seconds),
            price_per_hour: subset.price_per_hour(),
            hosts: subset.hosts.len(),
            devices: counts.into_iter().map(kind).collect(),
        }
    }
}

impl Plan {
    /// Compares subsets of the fleet. With a deadline, it also gives the members to take, in their order.
    pub fn compare_subsets(&self, chores: &Chores, deadline: Option<Seconds>) -> Result<(Search, Option<Vec<usize>>)> {
        let platform = &self.platform;
        let unpriced = platform.members.iter().find(|member| platform.price_of(member).is_none());
        if let Some(Member { spec, .. }) = unpriced.filter(|_| deadline.is_some()) {
            return Err(Error::input(format!(
                "--deadline needs each device's price an hour, as in {spec},price=2.5; give price=0 to your own"
            )));
        }
        let quote = |members: &[usize]| {
            let plan = self.among(members, Slabs::generous_split)?;
            let total = plan.phases(chores).total();
            let late_by = deadline.map_or(0.0, |deadline| (total - deadline).0.max(0.0));
            Ok(Quote { late_by, cost: plan.platform.cost(total), seconds: total.0 })
        };
        let (orders, exhaustive) = self.orders_of_renting();
        let found = orders
            .iter()
            .map(|ladders| search::explore(ladders, &quote, FRONTIER_EFFORT))
            .collect::<Result<Vec<_>>>()?;
        let compared_subsets = found.iter().map(|found| found.compared).sum();
        let subsets = search::frontier(found.into_iter().flat_map(|Found { frontier, .. }| frontier));
        let frontier = subsets.iter().map(|subset| Offer::new(platform, subset)).collect();
        let search = Search { compared_subsets, exhaustive, choice: None, frontier };
        let Some(deadline) = deadline else { return Ok((search, None)) };

        let best = subsets.into_iter().min_by(|a, b| a.1.rank(&b.1));
        let (members, quote) = best.ok_or_else(|| Error::input("the fleet has no device"))?;
        if quote.late_by > 0.0 {
            return Err(Error::input(format!(
                "no devices of this fleet meet --deadline {deadline}: the fastest choice, {} of them, takes {}",
                members.len(),
                Seconds(quote.seconds)
            )));
        }
        let rented_devices = members.iter().filter(|member| platform.is_rented(&platform.members[**member])).count();
        let choice = Choice { deadline_seconds: deadline, offered_devices: platform.members.len(), rented_devices };
        Ok((Search { choice: Some(choice), ..search }, Some(members)))
    }
}
