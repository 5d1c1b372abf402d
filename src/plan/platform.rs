//! A fleet with every device resolved to its hardware, and what the devices share.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::backend::{Hardware, Member, Resources};
use crate::device::PricedFor;
use crate::model::Network;
use crate::ranks::Ranks;
use crate::units::{Bytes, BytesPerSecond, Seconds};

#[derive(Clone, Default)]
pub struct Platform {
    /// Host after host.
    pub members: Vec<Member>,
    pub hosts: Vec<HostLimits>,
    pub shared: Vec<SharedResource>,
    pub network: Option<Network>,
    /// If there are several, each is one host, with its part of the machine that it runs on.
    pub ranks: Ranks,
    pub resources: Resources,
    pub priced_for: PricedFor,
}

#[derive(Debug, Clone, Default)]
pub struct HostLimits {
    pub name: String,
    /// An hour, if any of its devices is rented.
    pub price: Option<f64>,
    pub startup: Seconds,
    pub least_billed: Seconds,
    /// What can hold rows and pinned buffers. Unlimited if absent.
    pub memory: Option<Bytes>,
    /// The speed at which rows are read, and results written.
    pub storage: BytesPerSecond,
    pub is_storage_stated: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SharedResource {
    pub name: String,
    pub kind: Bottleneck,
    pub bandwidth: BytesPerSecond,
    pub members: Vec<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Bottleneck {
    /// A host link; the bandwidth is for each direction.
    Link,
    /// A host link; the bandwidth is for both directions together.
    BothWays,
    /// The memory of a card that is partitioned.
    Dram,
}

impl HostLimits {
    /// Assumed where a fleet does not say: a common NVMe drive.
    pub const USUAL_STORAGE: BytesPerSecond = BytesPerSecond(2e9);

    /// Of so much memory. A single pass needs most of it for its outputs.
    pub fn pinnable(memory: Bytes, is_repeated: bool) -> Bytes {
        Bytes(memory.0 / 4 * if is_repeated { 3 } else { 1 })
    }
}

impl Platform {
    pub fn members_of(&self, host: usize) -> Range<usize> {
        let before = |host| self.members.partition_point(|member| member.host < host);
        before(host)..before(host + 1)
    }

    /// Those that this process prices and drives.
    pub fn local_members(&self) -> Range<usize> {
        if self.ranks.count() > 1 { self.members_of(self.ranks.index()) } else { 0..self.members.len() }
    }

    pub fn is_local(&self, member: usize) -> bool {
        self.local_members().contains(&member)
    }

    pub fn name_of(&self, member: usize) -> String {
        let Member { spec, host, .. } = &self.members[member];
        if self.ranks.count() > 1 { format!("{} of rank {host}", spec.name()) } else { spec.name().to_owned() }
    }

    /// The members on each real card. Ranks may see one card under different indices, so it is known by its UUID.
    pub fn by_card(&self) -> Vec<Vec<usize>> {
        let mut cards: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for (index, Member { hardware, host, .. }) in self.members.iter().enumerate() {
            let Some(card) = &hardware.card else { continue };
            // In one process, the cards here only stand in for those of other hosts.
            cards.entry((&card.uuid, (self.ranks.count() == 1).then_some(host))).or_default().push(index);
        }
        cards.into_values().collect()
    }

    /// These members alone, in their order, and the hosts that have any.
    pub fn among(&self, members: &[usize]) -> Self {
        let mut hosts = Vec::from_iter(members.iter().map(|member| self.members[*member].host));
        hosts.dedup();
        let moved =
            |member: &Member| Member { host: hosts.partition_point(|host| *host < member.host), ..member.clone() };
        let narrowed = |resource: &SharedResource| SharedResource {
            members: resource.members.iter().filter_map(|member| members.binary_search(member).ok()).collect(),
            ..resource.clone()
        };
        Self {
            members: members.iter().map(|member| moved(&self.members[*member])).collect(),
            hosts: hosts.iter().map(|host| self.hosts[*host].clone()).collect(),
            shared: self.shared.iter().map(narrowed).collect(),
            network: self.network,
            ranks: self.ranks.clone(),
            resources: self.resources.clone(),
            priced_for: self.priced_for,
        }
    }

    pub fn unmeasured_models(&self) -> Vec<String> {
        let models =
            BTreeMap::from_iter(self.members.iter().filter_map(Member::model).map(|model| (model.name(), model)));
        let cards = models.into_iter().filter(|(_, model)| !model.is_measured()).map(|(name, _)| name);
        let core = self.members.iter().any(|member| member.hardware.core.is_some()).then_some("fpga");
        cards.chain(core).map(str::to_owned).collect()
    }

    /// A member's hardware while all work. Partitions of a card then get its bandwidths by their multiprocessors.
    pub fn busy_hardware(&self, member: usize) -> Hardware {
        let mut hardware = self.members[member].hardware.clone();
        let is_its_dram =
            |shared: &&SharedResource| shared.kind == Bottleneck::Dram && shared.members.contains(&member);
        if let Some(dram) = self.shared.iter().find(is_its_dram) {
            let busy =
                dram.members.iter().filter_map(|part| self.members[*part].model()).map(|part| u64::from(part.sms()));
            hardware.model = hardware.model.map(|model| Arc::new(Arc::unwrap_or_clone(model).among(busy.sum())));
        }
        hardware
    }

    /// Whether a file that every pass takes is pinned while its rows are checked. Most of them must be sure to stream,
    /// since there is no plan yet.
    pub fn pins_early(&self, file: Bytes) -> bool {
        let cards = self.members.iter().filter(|member| member.model().is_some());
        let on_cards = cards.filter_map(|card| card.hardware.memory).map(|memory| memory.0).sum::<u64>();
        let has_room = |host: &HostLimits| host.memory.is_none_or(|memory| file <= HostLimits::pinnable(memory, true));
        matches!(&self.hosts[..], [host] if has_room(host)) && (1..=file.0 / 2).contains(&on_cards)
    }

    /// A member's even part of its host's memory.
    pub fn host_allowance(&self, member: &Member) -> Option<Bytes> {
        self.hosts[member.host].memory.map(|memory| Bytes(memory.0 / self.members_of(member.host).count() as u64))
    }
}
