//! The cards that a command takes when no device is named.

use crate::calibrate;
use crate::device::cuda::{Card, usable_memory};
use crate::error::Result;
use crate::model::{DeviceKind, DeviceSpec};
use crate::monitor::Monitor;

/// Also those that cannot be used.
pub fn cards() -> Vec<&'static Card> {
    Card::all().unwrap_or_default().iter().collect()
}

pub fn cards_found(monitor: &Monitor) -> Vec<DeviceSpec> {
    usable_of(cards(), monitor)
}

pub fn cards_or_cpu(monitor: &Monitor) -> Vec<DeviceSpec> {
    cards_or_cpu_of(cards(), monitor)
}

pub fn cards_or_cpu_of(cards: Vec<&Card>, monitor: &Monitor) -> Vec<DeviceSpec> {
    let usable = usable_of(cards, monitor);
    if usable.is_empty() { vec![DeviceSpec::new(DeviceKind::Cpu)] } else { usable }
}

/// Warns of each card that is left out, and of a driver that hides them all.
fn usable_of(cards: Vec<&Card>, monitor: &Monitor) -> Vec<DeviceSpec> {
    if let Some(fault) = Card::driver_fault() {
        monitor.warn(format_args!("no GPU is used: {fault}"));
    }
    for (index, cause) in Card::unreadable() {
        monitor.warn(format_args!("gpu:{index} is left out: {cause}"));
    }
    cards
        .into_iter()
        .filter(|card| is_usable(card, monitor))
        .map(|card| DeviceSpec::new(DeviceKind::Gpu(card.index)))
        .collect()
}

/// Says why, if it is not. A card that has no model yet is calibrated, since that may be what fails.
pub fn is_usable(card: &Card, monitor: &Monitor) -> bool {
    let checked: Result<_> = usable_memory(card).and_then(|_| calibrate::model_of(card, monitor));
    checked
        .inspect_err(|cause| monitor.warn(format_args!("gpu:{} ({}) is left out: {cause}", card.index, card.name)))
        .is_ok()
}
