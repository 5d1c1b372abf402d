//! Adds a launch's rare paths to its estimate. Other warps hide a path's stalls, so it costs only its instructions.

use bytes::Bytes;

use super::trace::{TraceExtent, TraceNotes, TraceTables, Tracer};
use super::{Estimate, Subject};
use crate::error::Result;
use crate::launch::{Fill, Launch};
use crate::model::Figures;

/// Loops get this many trips, since fast-forwarding leaves different values, which may not take the path.
const KEPT_TRIPS: u64 = 256;

pub fn add(estimate: &mut Estimate, tables: &TraceTables, figures: &Figures) -> Result<()> {
    let TraceTables { subject, facts, code, shapes, .. } = tables;
    let Some(rare_paths) = subject.options.rare_paths.as_ref().filter(|each| !each.paths.is_empty()) else {
        return Ok(());
    };
    let (mut buffers, trips) = (subject.buffers.to_vec(), vec![KEPT_TRIPS; shapes.len()]);
    buffers[0].fill = Fill::Repeat(Bytes::from_owner(rare_paths.data.clone()));
    let instructions = |launch: &Launch| -> Result<f64> {
        let tracer = Tracer::new(Subject { launch, buffers: &buffers, ..*subject }, facts, code, figures);
        Ok(tracer.trace_all(&[0], TraceExtent::Kept { trips: &trips, blocks: 1 }, &mut TraceNotes::default())?[0].work)
    };
    let (plain, mut added) = (instructions(&rare_paths.plain_trip)?, 0.0);
    for (trip, times) in &rare_paths.paths {
        added += times * (instructions(trip)? - plain).max(0.0);
    }
    let (factor, waves) = (1.0 + added / estimate.counts.warp_instructions as f64, estimate.occupancy.waves);
    estimate.scale(factor, factor);
    estimate.occupancy.waves = waves;
    Ok(())
}
