//! Ranks on one machine divide its cores, its memory and its cards between them.

use serde::{Deserialize, Serialize};

use crate::backend::{Catalogue, Cuda, Nature, backend_of, or_cpu};
use crate::device::cuda::Card;
use crate::device::host;
use crate::error::Result;
use crate::model::{DeviceKind, Host};
use crate::ranks::Ranks;
use crate::units::{Bytes, Spelled};

/// What one rank can reach.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Reach {
    machine: String,
    cores: Vec<usize>,
    /// Fewer than the cores, under a quota.
    threads: usize,
    /// By UUID.
    cards: Vec<String>,
}

pub struct Neighbours {
    /// All ranks on this machine, and this one's place among them.
    reaches: Vec<Reach>,
    place: usize,
}

impl Neighbours {
    pub fn find(ranks: &Ranks) -> Result<Self> {
        let (machine, cards) = (host::machine(), Cuda::cards().iter().map(|card| card.uuid.clone()).collect());
        let all =
            ranks.gather(Reach { machine: machine.clone(), cores: host::cores(), threads: host::threads(), cards })?;
        let place = all[..ranks.index()].iter().filter(|reach| reach.machine == machine).count();
        Ok(Self { reaches: all.into_iter().filter(|reach| reach.machine == machine).collect(), place })
    }

    pub fn cards(&self) -> Vec<&'static Card> {
        let dealt = self.dealt_cards();
        Cuda::cards().into_iter().filter(|card| dealt.contains(&&card.uuid)).collect()
    }

    /// Spells out this rank's part of whatever `host` leaves to the machine.
    pub fn divide(&self, host: &mut Host, catalogue: &Catalogue) -> Result<()> {
        host.name = host.name.take().or_else(host::name);
        host.memory.get_or_insert(Spelled(Bytes(host::memory().0 / self.reaches.len() as u64)));
        if host.devices().next().is_none() {
            host.devices = or_cpu(Cuda::usable_of(self.cards(), catalogue));
        }
        let cards = host.devices().filter(|spec| backend_of(spec).nature() == Nature::Accelerator).count();
        let threads = self.threads().saturating_sub(cards).max(1).to_string();
        let mut open =
            host.device_lists_mut().flatten().filter(|spec| spec.kind == DeviceKind::Cpu && spec.threads.is_none());
        open.try_for_each(|spec| spec.set("threads", &threads))
    }

    /// Each core counts in part for each rank that may run on it.
    fn threads(&self) -> usize {
        let mine = &self.reaches[self.place];
        let sharers = |core: &usize| self.reaches.iter().filter(|reach| reach.cores.contains(core)).count();
        let cores: f64 = mine.cores.iter().map(|core| 1.0 / sharers(core) as f64).sum();
        (cores * mine.threads as f64 / mine.cores.len() as f64 + 1e-6) as usize
    }

    /// Each card goes to the rank that has fewest so far, of those that see it. Cards that few see go first.
    fn dealt_cards(&self) -> Vec<&String> {
        let seers = |card: &String| {
            Vec::from_iter((0..self.reaches.len()).filter(|rank| self.reaches[*rank].cards.contains(card)))
        };
        let mut cards = Vec::from_iter(self.reaches.iter().flat_map(|reach| &reach.cards));
        cards.sort_by_key(|card| seers(card).len());
        let mut hands = vec![Vec::new(); self.reaches.len()];
        for card in cards {
            let taker = seers(card).into_iter().min_by_key(|rank| hands[*rank].len());
            if let Some(taker) = taker.filter(|_| !hands.iter().any(|hand| hand.contains(&card))) {
                hands[taker].push(card);
            }
        }
        hands.swap_remove(self.place)
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;

    fn each<T>(reaches: Vec<Reach>, ask: impl Fn(&Neighbours) -> T) -> Vec<T> {
        (0..reaches.len()).map(|place| ask(&Neighbours { reaches: reaches.clone(), place })).collect()
    }

    #[test]
    fn no_card_goes_to_two_ranks_whatever_its_index() {
        let dealt = |seen: &[&str]| {
            let reach = |cards: &&str| Reach { cards: cards.chars().map(String::from).collect(), ..Reach::default() };
            each(seen.iter().map(reach).collect(), |rank| String::from_iter(rank.dealt_cards().into_iter().cloned()))
        };
        assert_eq!(dealt(&["abcd", "abcd"]), ["ac", "bd"]);
        assert_eq!(dealt(&["ab", "ba", "ab"]), ["a", "b", ""]);
        assert_eq!(dealt(&["ab", "a"]), ["b", "a"]);
    }

    #[test]
    fn shared_cores_and_quotas_are_divided() {
        let threads = |ranks: &[(Range<usize>, usize)]| {
            let reach =
                |(cores, threads): (Range<usize>, usize)| Reach { cores: cores.collect(), threads, ..Reach::default() };
            each(ranks.iter().cloned().map(reach).collect(), Neighbours::threads)
        };
        assert_eq!(threads(&[(0..2, 2), (2..6, 4)]), [2, 4]);
        assert_eq!(threads(&[(0..12, 12), (0..12, 12), (0..12, 12)]), [4, 4, 4]);
        assert_eq!(threads(&[(0..64, 8), (0..64, 8)]), [4, 4]);
    }
}
