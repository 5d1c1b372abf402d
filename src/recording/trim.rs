//! Drops all recorded memory but what steers a branch or an address, and holds that under a cap.

use std::collections::{BTreeSet, HashMap};
use std::mem;

use rayon::prelude::*;
use serde_bytes::ByteBuf;

use super::alike::{Class, Classes};
use super::code::Code;
use super::contents::Recording;
use super::excerpt::Excerpt;
use super::replay::Survey;
use crate::error::{Error, Result};
use crate::monitor::Monitor;
use crate::units::Bytes;

/// An excerpt is cut short at a multiple of this, so that it repeats whole elements.
const GRAIN: usize = 64;

/// What steers one launch: each excerpt with the length that does, and the variables.
#[derive(Default)]
struct Steering {
    excerpts: Vec<(Excerpt, usize)>,
    variables: Vec<(String, usize)>,
}

pub fn trim(recording: &mut Recording, code: &Code, cap: Bytes, monitor: &Monitor) -> Result<()> {
    let models = recording.cards.iter().map(|card| card.model()).collect::<Result<Vec<_>>>()?;
    let follow = |class: &Class| {
        monitor.cancel.check()?;
        let survey = Survey::take(recording, code, class.launch, class.seconds, &models[class.card]);
        Ok((class.launch, survey.map(|survey| steering(recording, class.launch, &survey))))
    };
    let classes = Classes::of(recording).classes;
    let mut found: HashMap<usize, Result<Steering>> =
        classes.par_iter().with_max_len(1).map(follow).collect::<Result<_>>()?;

    let all = || found.values().flatten();
    let variables = all().flat_map(|each| &each.variables).map(|(_, blob)| &recording.blobs[*blob][..]);
    let excerpts = all().flat_map(|each| &each.excerpts).map(|(excerpt, len)| &recording.blobs[excerpt.blob][..*len]);
    let wanted = BTreeSet::from_iter(variables.chain(excerpts).map(|bytes| (bytes.len(), bytes)));
    let longest = longest_within(wanted.into_iter().map(|(len, _)| len).collect(), cap.0 as usize);
    if longest < usize::MAX {
        recording.caveats.push(format!(
            "over {cap} of memory steers the kernels, so the first {} of each buffer stand for the rest; --keep \
             raises the cap",
            Bytes(longest as u64)
        ));
    }

    let (old, mut places) = (mem::take(&mut recording.blobs), HashMap::new());
    let mut keep = |blob: usize, len: usize| {
        *places.entry(&old[blob][..len]).or_insert_with_key(|bytes| {
            recording.blobs.push(ByteBuf::from(*bytes));
            recording.blobs.len() - 1
        })
    };
    for (index, launch) in recording.launches.iter_mut().enumerate() {
        let outcome = found.remove(&index).transpose();
        launch.unfollowed =
            outcome.as_ref().err().filter(|_| code.0[launch.shape.kernel].is_ok()).map(Error::to_string);
        let Steering { excerpts, variables } = outcome.ok().flatten().unwrap_or_default();
        let cut = |(excerpt, len): (Excerpt, usize)| Excerpt { blob: keep(excerpt.blob, len.min(longest)), ..excerpt };
        launch.excerpts = excerpts.into_iter().filter(|_| longest > 0).map(cut).collect();
        for (name, kept) in &mut launch.variables {
            let steers = variables.iter().find(|(other, blob)| other == name && old[*blob].len() <= longest);
            *kept = steers.map(|(_, blob)| keep(*blob, old[*blob].len()));
        }
    }
    Ok(())
}

fn steering(recording: &Recording, launch: usize, survey: &Survey) -> Steering {
    let launch = &recording.launches[launch];
    let excerpt = |excerpt: &Excerpt| {
        let reads = survey.replay.views.iter().map(|view| view.steering());
        let end = reads.filter(|read| read.contains(&excerpt.addresses.start)).map(|read| read.end).max()?;
        let len = excerpt.bytes_before(end).next_multiple_of(GRAIN).min(recording.blobs[excerpt.blob].len());
        (len > 0).then(|| (excerpt.clone(), len))
    };
    let variable = |(name, blob): &(String, Option<usize>)| {
        Some(name.clone()).filter(|name| survey.reach.variables.contains(name)).zip(*blob)
    };
    Steering {
        excerpts: launch.excerpts.iter().filter_map(excerpt).collect(),
        variables: launch.variables.iter().filter_map(variable).collect(),
    }
}

/// The length to which the longest of these must be cut to fit in `room`. They are in ascending order.
pub(super) fn longest_within(lengths: Vec<usize>, mut room: usize) -> usize {
    for (place, len) in lengths.iter().enumerate() {
        let share = room / (lengths.len() - place);
        if *len > share {
            return share / GRAIN * GRAIN;
        }
        room -= len;
    }
    usize::MAX
}
