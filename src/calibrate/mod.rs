//! Runs the probes on a real card, fits a model to them, and remembers it.

mod cache;
mod calibration;
mod curves;
mod fit_core;
mod fit_memory;
mod fitter;
mod host_link;
mod probe;
mod runner;
mod stated;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use cache::CardCache;

pub use calibration::Calibration;
pub use curves::Curve;
use host_link::HostLink;

use crate::device::cuda::{Card, Context, Status};
use crate::error::{Error, Result};
use crate::model::GpuModel;
use crate::monitor::Monitor;

/// The model of a real card, with the host link of its slot. Whatever is not known yet is measured now.
pub fn model_of(card: &Card, monitor: &Monitor) -> Result<GpuModel> {
    card.check_generation()?;
    let (cache, before) = (CardCache::of_user(), Status::of(card).ok());
    let slot = before.as_ref().map(slot_key).unwrap_or_default();
    // MPS can show one card with more or fewer multiprocessors from run to run.
    let fits = |model: &GpuModel| model.product() == card.name && model.sms() == card.sms;
    let shipped = || GpuModel::of_product(&card.name).filter(|model| model.is_measured() && fits(model));
    let may_keep = || undisturbed(before.as_ref(), Status::of(card).ok().as_ref());
    // A cache that cannot be written only costs the next run a measurement, so that is no error here.
    let model = match cache.model(&card.uuid).filter(fits).or_else(shipped) {
        Some(model) => model,
        None => {
            monitor
                .note(format_args!("calibrating gpu:{} ({}), which has no measured model yet", card.index, card.name));
            let model = Calibration::measure(card)?.model()?;
            if may_keep() {
                let _ = cache.keep_model(&card.uuid, &model);
            } else {
                warn_not_kept(card, monitor);
            }
            model
        }
    };
    let link = match cache.link(&card.uuid, &slot) {
        Some(link) => link,
        None => {
            let link = HostLink::measure(&Context::whole(card)?)?;
            if may_keep() {
                let _ = cache.keep_link(&card.uuid, &slot, &link);
            }
            // As it was stored, rounded, so that the next run finds this one's prices.
            cache.link(&card.uuid, &slot).unwrap_or(link)
        }
    };
    Ok(model.with_host_link(link.to_device.0, link.to_host.0).with_both_ways(Some(link.both_ways.0)))
}

/// Measures an idle card afresh. Also gives the file that later runs will read, unless other work may have interfered.
pub fn calibrate(card: &Card, monitor: &Monitor) -> Result<(Calibration, Option<PathBuf>)> {
    let mut before = Status::of(card).ok();
    if before.as_ref().is_some_and(|status| status.busy) {
        // The driver reports on the last second, which may still hold work that has ended.
        thread::sleep(Duration::from_secs(2));
        before = Status::of(card).ok();
    }
    if before.as_ref().is_some_and(|status| status.busy) {
        return Err(Error::device(format!("gpu:{} is busy; calibrate it when it is idle", card.index)));
    }
    let calibration = Calibration::measure(card)?;
    let (cache, model) = (CardCache::of_user(), calibration.model()?);
    let Some(status) = before.filter(|before| undisturbed(Some(before), Status::of(card).ok().as_ref())) else {
        warn_not_kept(card, monitor);
        return Ok((calibration, None));
    };
    let kept = cache
        .keep_link(&card.uuid, &slot_key(&status), &HostLink::measure(&Context::whole(card)?)?)
        .and_then(|_| cache.keep_model(&card.uuid, &model));
    Ok((calibration, kept.inspect_err(|error| monitor.warn(error)).ok()))
}

fn warn_not_kept(card: &Card, monitor: &Monitor) {
    monitor.warn(format_args!("gpu:{} may be doing other work, so these figures are not kept", card.index));
}

/// A slot that now runs at another speed or width counts as another slot.
fn slot_key(status: &Status) -> String {
    let (generation, lanes) = status.link.unwrap_or_default();
    format!("{}-gen{generation}x{lanes}", status.slot)
}

/// Whether the card was idle before we measured it, and no process but ours has joined since.
fn undisturbed(before: Option<&Status>, after: Option<&Status>) -> bool {
    before.zip(after).is_some_and(|(before, after)| !before.busy && after.processes <= before.processes + 1)
}
