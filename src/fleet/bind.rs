//! From a saved plan's models to real cards.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::backend::{Catalogue, is_usable};
use crate::device::cuda::Card;
use crate::error::{Error, Result};
use crate::model::{DeviceKind, DeviceSpec, Host};

/// Puts one of `cards` of the same product in the place of each model: a card of its own while there is one, and else
/// the one with most multiprocessors left.
pub fn bind_to_cards(host: &mut Host, cards: &[&Card], catalogue: &Catalogue) -> Result<()> {
    let mut taken: BTreeMap<u32, u32> = BTreeMap::new();
    let mut wanted = Vec::new();
    for specs in host.device_lists_mut() {
        *specs = specs.iter().flat_map(DeviceSpec::each).collect();
        for spec in specs {
            match spec.kind {
                DeviceKind::Gpu(index) => *taken.entry(index).or_default() += spec.sms.unwrap_or(u16::MAX.into()),
                DeviceKind::Model(_) => wanted.push((catalogue.gpu_model(spec)?, spec)),
                _ => {}
            }
        }
    }
    let is_wanted = |card: &Card| wanted.iter().any(|(model, _)| model.product() == card.name);
    let cards = Vec::from_iter(cards.iter().copied().filter(|card| is_wanted(card) && is_usable(card, catalogue)));
    // Or small partitions would spread over the cards that larger ones need whole.
    wanted.sort_by_key(|(model, _)| Reverse(model.sms()));
    for (model, spec) in wanted {
        let left = |card: &Card| card.sms.saturating_sub(taken.get(&card.index).copied().unwrap_or(0));
        let alike = cards.iter().copied().filter(|card| model.product() == card.name && left(card) >= model.sms());
        let card = alike.rev().max_by_key(|card| left(card)).ok_or_else(|| {
            Error::input(format!(
                "the plan is for {spec}, and no such card is free here; see `warpplan devices`, and plan again"
            ))
        })?;
        *taken.entry(card.index).or_default() += model.sms();
        *spec = spec.on_card(card.index);
    }
    Ok(())
}
