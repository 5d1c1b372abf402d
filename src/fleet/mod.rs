//! From the devices that were named to a fleet, with a host for each rank, and to each device's hardware.

mod bind;
mod neighbours;
mod resolve;

use neighbours::Neighbours;
pub use resolve::resolve;

use crate::backend::{Catalogue, Cuda, or_cpu};
use crate::error::{Error, Result};
use crate::model::Fleet;
use crate::{plan, ranks};

/// With a host for each rank, and the devices found where none are named. In a fleet that `was_planned`, real cards take
/// the place of models.
pub fn completed(mut fleet: Fleet, was_planned: bool, catalogue: &Catalogue) -> Result<Fleet> {
    let ranks = ranks::world();
    let mut own = match (fleet.hosts.len(), ranks.count()) {
        (1, _) => fleet.hosts.remove(0),
        (_, 1) => return Ok(fleet),
        (hosts, count) if hosts == count => fleet.hosts.swap_remove(ranks.index()),
        (hosts, count) => {
            return Err(Error::input(format!("the fleet has {hosts} hosts for {count} ranks; each rank is one host")));
        }
    };
    let neighbours = (ranks.count() > 1).then(|| Neighbours::find(&ranks)).transpose()?;
    if was_planned {
        bind::bind_to_cards(&mut own, &neighbours.as_ref().map_or_else(Cuda::cards, Neighbours::cards), catalogue)?;
    }
    if let Some(neighbours) = neighbours {
        neighbours.divide(&mut own, catalogue)?;
        fleet.network = Some(plan::measure_network(&ranks)?);
    } else if own.devices().next().is_none() {
        own.devices = or_cpu(catalogue.discovered());
    }
    Ok(Fleet { hosts: ranks.gather(own)?, ..fleet })
}
