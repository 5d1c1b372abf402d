//! From a fleet to hardware: models, real cards, and what they share.

use std::collections::BTreeMap;

use crate::backend::{Catalogue, Member, Nature, RealCard, backend_of};
use crate::device::host;
use crate::error::{Error, Result};
use crate::model::{DeviceSpec, Fleet, GpuModel, Host};
use crate::plan::{Bottleneck, HostLimits, Platform, SharedResource};
use crate::ranks;
use crate::units::Bytes;

/// Each takes a thread, and its own copy of the kernels and the broadcasts.
const MOST_EMULATED: usize = 256;

/// Each of several ranks looks at its own host alone.
pub fn resolve(fleet: &Fleet, catalogue: &Catalogue) -> Result<Platform> {
    let ranks = ranks::world();
    let is_here = fleet.hosts.len() == 1 && !fleet.devices().any(|spec| backend_of(spec).nature() == Nature::Described);
    let limits = |(index, host): (usize, &Host)| HostLimits {
        name: host.name.clone().unwrap_or_else(|| format!("host {index}")),
        price: host.price,
        startup: host.startup.map(|time| time.0).unwrap_or_default(),
        least_billed: host.least_billed.map(|time| time.0).unwrap_or_default(),
        memory: host.memory.map(|memory| memory.0).or_else(|| is_here.then(host::memory)),
        storage: host.storage.map_or(HostLimits::USUAL_STORAGE, |storage| storage.0),
        is_storage_stated: host.storage.is_some(),
    };
    let hosts = fleet.hosts.iter().enumerate().map(limits).collect();
    let mut platform = Platform {
        hosts,
        network: fleet.network,
        ranks: ranks.clone(),
        resources: catalogue.resources.clone(),
        ..Platform::default()
    };

    let own = fleet.hosts.iter().enumerate().filter(|(index, _)| ranks.count() == 1 || *index == ranks.index());
    let own = own.map(|(index, host)| members_of(index, host, catalogue)).collect::<Result<Vec<_>>>()?;
    for (host, members) in fleet.hosts.iter().zip(ranks.gather(own)?.into_iter().flatten()) {
        let count = |specs: &[DeviceSpec]| specs.iter().flat_map(DeviceSpec::each).count();
        let mut places = platform.members.len() + count(&host.devices)..;
        platform.shared.extend(host.links.iter().map(|link| SharedResource {
            name: format!("the shared {} link", link.bandwidth.0),
            kind: Bottleneck::Link,
            bandwidth: link.bandwidth.0,
            members: places.by_ref().take(count(&link.devices)).collect(),
        }));
        platform.members.extend(members);
    }
    if platform.members.is_empty() {
        return Err(Error::input("the fleet has no device"));
    }
    for parts in platform.by_card() {
        if parts.len() > 1 {
            share_card(&mut platform, parts.clone())?;
        }
        let first = &platform.members[parts[0]];
        let name = format!("the host link of {}, both ways at once", first.spec.kind);
        let resource = |bandwidth| SharedResource { name, kind: Bottleneck::BothWays, bandwidth, members: parts };
        platform.shared.extend(first.model().and_then(GpuModel::both_ways).map(resource));
    }
    share_boards(&mut platform);
    Ok(platform)
}

fn members_of(index: usize, host: &Host, catalogue: &Catalogue) -> Result<Vec<Member>> {
    let count =
        |nature| host.devices().filter(|spec| backend_of(spec).nature() == nature).flat_map(DeviceSpec::each).count();
    if count(Nature::Emulated) > MOST_EMULATED {
        return Err(Error::input(format!(
            "a host emulates {MOST_EMULATED} cards at most; to plan for more, leave out `sim:`"
        )));
    }
    let (accelerators, mut members) = (count(Nature::Accelerator), Vec::new());
    for spec in host.devices() {
        let hardware = catalogue.hardware(spec, accelerators).map_err(|error| error.at(spec.name()))?;
        members.extend(spec.each().map(|spec| Member { spec, hardware: hardware.clone(), host: index }));
    }
    Ok(members)
}

/// MIG slices have their own memory and DRAM, but only their card's one link.
fn share_boards(platform: &mut Platform) {
    let mut boards = BTreeMap::<_, Vec<Vec<usize>>>::new();
    for slice in platform.by_card() {
        let Member { hardware, host, .. } = &platform.members[slice[0]];
        let host = (platform.ranks.count() == 1).then_some(*host);
        boards.entry((hardware.card.as_ref().map(|card| card.board.clone()), host)).or_default().push(slice);
    }
    for members in boards.into_values().filter(|slices| slices.len() > 1).map(|slices| slices.concat()) {
        let first = &platform.members[members[0]];
        let name = format!("the host link of the card that {} is a slice of", first.spec.kind);
        let link = |model: &GpuModel| SharedResource {
            name,
            kind: Bottleneck::Link,
            bandwidth: model.host_to_device(),
            members,
        };
        platform.shared.extend(first.model().map(link));
    }
}

/// Partitions of one real card share its link, its DRAM and its free memory.
fn share_card(platform: &mut Platform, parts: Vec<usize>) -> Result<()> {
    let first = platform.members[parts[0]].clone();
    let (Some(model), Some(RealCard { usable, uuid, .. }), name) =
        (first.model(), &first.hardware.card, &first.spec.kind)
    else {
        return Ok(());
    };
    let specs = Vec::from_iter(parts.iter().map(|member| platform.members[*member].spec.clone()));
    let Some(sms) = specs.iter().map(|spec| spec.sms.map(f64::from)).collect::<Option<Vec<_>>>() else {
        return Err(Error::input(match platform.ranks.count() {
            1 => format!("{name} is named more than once, so each needs its own sms="),
            _ => format!("the ranks name {name} ({uuid}) more than once; name no device, or give each its own sms="),
        }));
    };
    // A partition with no cap asks for its multiprocessors' part. If they ask too much, all give way alike.
    let all_sms: f64 = sms.iter().sum();
    let ask = |(spec, sms): (&DeviceSpec, f64)| spec.memory.map_or(usable.0 as f64 * sms / all_sms, |cap| cap.0 as f64);
    let asked = Vec::from_iter(specs.iter().zip(sms).map(ask));
    let granted = (usable.0 as f64 / asked.iter().sum::<f64>()).min(1.0);
    for (member, asked) in parts.iter().zip(asked) {
        platform.members[*member].hardware.memory = Some(Bytes((asked * granted) as u64));
    }
    let shared =
        [("host link", Bottleneck::Link, model.host_to_device()), ("DRAM", Bottleneck::Dram, model.dram_bandwidth())];
    platform.shared.extend(shared.map(|(part, kind, bandwidth)| SharedResource {
        name: format!("the {part} of {name}"),
        kind,
        bandwidth,
        members: parts.clone(),
    }));
    Ok(())
}
