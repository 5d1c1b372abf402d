//! The predicted time of a whole run. Hosts work side by side, so each phase takes as long as on the slowest.

use serde::Serialize;

use super::chores::Chores;
use super::network::meeting_seconds;
use super::planner::{Plan, Sweeping};
use super::platform::HostLimits;
use super::usual_host::{ADDING, CARD_READYING, MAPPING, PASS_OVERHEAD, PINNING, RECEIVING};
use crate::backend::OpeningTimes;
use crate::units::{Bytes, Seconds};

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Phases {
    /// Until the hosts are up.
    pub startup_seconds: Seconds,
    /// Starting the driver, opening and closing the cards, and early pinning, beyond what reading and planning hide.
    pub opening_seconds: Seconds,
    pub reading_seconds: Seconds,
    pub planning_seconds: Seconds,
    /// Of all kinds, those that seed and the one that loads the cards among them.
    pub passes_seconds: Seconds,
    /// Its part of seeding and of each pass.
    pub host_seconds: Seconds,
    pub writing_seconds: Seconds,
}

impl Phases {
    /// Those that take any time, by name.
    pub fn named(&self) -> Vec<(&'static str, Seconds)> {
        let all = [
            ("start-up", self.startup_seconds),
            ("opening", self.opening_seconds),
            ("reading", self.reading_seconds),
            ("planning", self.planning_seconds),
            ("all passes", self.passes_seconds),
            ("host work", self.host_seconds),
            ("writing", self.writing_seconds),
        ];
        all.into_iter().filter(|(_, time)| time.0 > 0.0).collect()
    }

    pub fn total(&self) -> Seconds {
        self.named().into_iter().map(|(_, time)| time).sum()
    }
}

impl Plan {
    pub fn meeting_seconds(&self, sweep: &Sweeping) -> Seconds {
        meeting_seconds(self.platform.network.unwrap_or_default(), self.platform.hosts.len(), sweep.sum_bytes)
    }

    pub fn phases(&self, chores: &Chores) -> Phases {
        let hosts = self.platform.hosts.iter().enumerate();
        let slowest = |time: &dyn Fn(usize, &HostLimits) -> Seconds| {
            hosts.clone().map(|(host, limits)| time(host, limits)).fold(Seconds(0.0), Seconds::max)
        };
        let reading_seconds = slowest(&|host, limits| self.reading(host, limits, chores));
        Phases {
            startup_seconds: slowest(&|_, limits| limits.startup),
            opening_seconds: slowest(&|host, _| {
                self.opening(host, chores.rates.card, reading_seconds + chores.planning)
            }),
            reading_seconds,
            planning_seconds: chores.planning,
            passes_seconds: self.passes(),
            host_seconds: chores.between_passes
                + if self.goes_on_alone() { Seconds(0.0) } else { chores.updating }
                + slowest(&|host, _| self.serving(host)),
            writing_seconds: slowest(&|host, limits| self.writing(host, limits, chores)),
        }
    }

    fn opening(&self, host: usize, times: OpeningTimes, hidden: Seconds) -> Seconds {
        let members = &self.platform.members[self.platform.members_of(host)];
        let mut cards = Vec::from_iter(members.iter().filter(|member| member.model().is_some()));
        // Partitions of a real card open together.
        cards.dedup_by(|a, b| {
            a.hardware.card.as_ref().zip(b.hardware.card.as_ref()).is_some_and(|(a, b)| a.uuid == b.uuid)
        });
        match cards.len() as f64 {
            0.0 => Seconds(0.0),
            count => {
                let early = times.opening * count + self.pinned_early().map_or(Seconds(0.0), |file| file / PINNING);
                times.driver + (early - hidden).max(Seconds(0.0)) + times.closing * count
            }
        }
    }

    fn pinned_early(&self) -> Option<Bytes> {
        let Sweeping { shape, stored_row_bytes, times, .. } = self.sweeps[0];
        Some(Bytes(shape.rows * stored_row_bytes)).filter(|file| times > 1 && self.platform.pins_early(*file))
    }

    /// A host checks an even part of the rows, and reads the rest of its share as it first needs them. What its memory
    /// cannot hold is read again in every pass, which the passes count.
    fn reading(&self, host: usize, limits: &HostLimits, chores: &Chores) -> Seconds {
        let even = 1.0 / self.platform.hosts.len() as f64;
        let is_cached = chores.is_in_memory || limits.memory.is_none_or(|memory| chores.stored <= memory);
        let storage = match chores.is_reading_timed && is_cached && !limits.is_storage_stated {
            true => Seconds(0.0),
            false => chores.stored / limits.storage,
        };
        match chores.decoding {
            Some(decoding) => decoding.max(storage) + chores.surveying * even,
            None => (chores.surveying * even).max(storage * self.share_of(host).max(even)),
        }
    }

    /// Whether one card keeps all rows, and repeats the main pass without the host.
    fn goes_on_alone(&self) -> bool {
        let Sweeping { split, shape, .. } = &self.sweeps[0];
        split.iter().zip(&self.layouts).any(|(rows, layout)| *rows == shape.rows && layout.rows_alone >= shape.rows)
    }

    fn passes(&self) -> Seconds {
        let steady = |sweep: &Sweeping| sweep.costs.pass_seconds(&sweep.split);
        let passes = self.sweeps.iter().map(|each| (steady(each) + self.meeting_seconds(each).0) * each.times as f64);
        Seconds(passes.sum::<f64>() + self.sweeps[0].loading_seconds())
    }

    /// What a host does for its devices: it readies the cards, starts each pass, and receives what they return.
    fn serving(&self, host: usize) -> Seconds {
        let pass = |sweep: &Sweeping| {
            let devices = self.platform.members_of(host).filter(|member| sweep.split[*member] > 0).count() as f64;
            let on_cards = self.busy_cards(host, sweep).map(|card| sweep.split[card]).sum::<u64>() as f64;
            let adding = sweep.sum_bytes / ADDING * (devices - 1.0).max(0.0);
            PASS_OVERHEAD * devices + adding + Seconds(on_cards * sweep.output_bytes / RECEIVING.0)
        };
        let passes = self.sweeps.iter().skip(self.goes_on_alone().into()).map(|sweep| pass(sweep) * sweep.times as f64);
        self.readying(host) + passes.sum()
    }

    /// Rows that stream in every pass are pinned. Those that are sent once are mapped, or for several cards half pinned.
    fn readying(&self, host: usize) -> Seconds {
        let main @ Sweeping { split, costs, .. } = &self.sweeps[0];
        let bytes = if self.pinned_early().is_some() { 0 } else { main.stored_row_bytes };
        let cards = Vec::from_iter(self.busy_cards(host, main));
        let once = if cards.len() > 1 { (1.0 / MAPPING.0).midpoint(1.0 / PINNING.0) } else { 1.0 / MAPPING.0 };
        let of_card = |&card: &usize| {
            let again =
                if main.times > 1 { split[card].saturating_sub(costs.devices[card].resident_capacity) } else { 0 };
            CARD_READYING + Seconds((again as f64 / PINNING.0 + (split[card] - again) as f64 * once) * bytes as f64)
        };
        cards.iter().map(of_card).sum()
    }

    fn busy_cards(&self, host: usize, sweep: &Sweeping) -> impl Iterator<Item = usize> {
        let is_busy_card =
            |member: &usize| self.platform.members[*member].model().is_some() && sweep.split[*member] > 0;
        self.platform.members_of(host).filter(is_busy_card)
    }

    /// Into the system's cache, and then from there to storage, since a result is on disk before it appears.
    fn writing(&self, host: usize, limits: &HostLimits, chores: &Chores) -> Seconds {
        let caching = chores.written.iter().max().map_or(Seconds(0.0), |largest| *largest / chores.rates.writing);
        let flushing = match chores.is_in_memory && !limits.is_storage_stated {
            true => Seconds(0.0),
            false => chores.written.iter().map(|file: &Bytes| *file / limits.storage).sum(),
        };
        (caching + flushing) * self.share_of(host)
    }

    /// Of the main pass's rows.
    fn share_of(&self, host: usize) -> f64 {
        let split = &self.sweeps[0].split;
        split[self.platform.members_of(host)].iter().sum::<u64>() as f64 / self.sweeps[0].shape.rows.max(1) as f64
    }
}
