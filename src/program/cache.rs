//! Follows what each launch and copy leaves in L2 for those after it.
//!
//! L2 is a stack of address ranges, the latest on top. Data is still there if little has been touched since.

use std::collections::VecDeque;
use std::ops::Range;

use crate::error::Result;
use crate::launch::little_endian;
use crate::model::Figures;
use crate::recording::{Classes, Entry, Recording, Survey, Work};
use crate::timing::{BufferReach, survival};

/// Kernels are taken to sweep their buffers side by side, and the sweep is looked at in this many places.
const PLACES: u32 = 8;
/// Steps that lie deeper are forgotten, however small they are.
const MOST_STEPS: usize = 256;

pub struct Followed {
    /// By class and buffer: the share that L2 holds at the start, as a mean over the class's launches.
    pub resident: Vec<Vec<f64>>,
    /// By entry of the timeline: the bytes that earlier work wrote, and that this has to push out to DRAM.
    pub written_back: Vec<f64>,
}

/// `figures` gives those of the card that takes the place of a recorded one.
pub fn follow<'a>(
    recording: &Recording,
    classes: &Classes,
    surveys: &[Result<Survey>],
    figures: impl Fn(usize) -> &'a Figures,
) -> Followed {
    let mut caches = Vec::from_iter((0..recording.cards.len()).map(|card| L2::new(figures(card))));
    let buffers = |survey: &Result<Survey>| survey.as_ref().map_or(0, |survey| survey.replay.views.len());
    let mut resident = Vec::from_iter(surveys.iter().map(|survey| vec![0.0; buffers(survey)]));
    let (mut runs, mut written_back) = (vec![0.0; surveys.len()], Vec::new());
    for entry in &recording.timeline {
        let cache = &mut caches[entry.card];
        let extents = match entry.work {
            Work::Copy(copy) => {
                let whole = |(start, written): (Option<u64>, f64)| Some(Extent::new(start?, copy.bytes, 1.0, written));
                [(copy.from, 0.0), (copy.to, 1.0)].into_iter().filter_map(whole).collect()
            }
            Work::Launch(launch) => match &surveys[classes.class_of[launch]] {
                Err(_) => vec![unknown(entry, cache.figures)],
                Ok(survey) => {
                    let class = classes.class_of[launch];
                    let extents = extents(recording, survey, classes.classes[class].launch, launch);
                    runs[class] += 1.0;
                    for (buffer, share) in survey.reach.buffers.keys().zip(cache.resident(&extents)) {
                        resident[class][*buffer] += (share - resident[class][*buffer]) / runs[class];
                    }
                    extents
                }
            },
        };
        written_back.push(cache.touch(extents));
    }
    Followed { resident, written_back }
}

/// What `launch` touches. The survey is of `surveyed`, whose buffers may lie elsewhere.
fn extents(recording: &Recording, survey: &Survey, surveyed: usize, launch: usize) -> Vec<Extent> {
    let words = |launch: usize| {
        recording.launches[launch].parameters.iter().flat_map(|bytes| bytes.chunks_exact(8)).map(little_endian)
    };
    let extent = |(buffer, reach): (&usize, &BufferReach)| {
        let view = &survey.replay.views[*buffer];
        let pointer = words(surveyed).zip(words(launch)).find(|(theirs, _)| *theirs == view.pointer);
        let shift = pointer.map_or(0, |(theirs, own)| own.wrapping_sub(theirs));
        let start = (view.origin() + reach.span.start).wrapping_add(shift);
        Extent::new(start, reach.span.end - reach.span.start, reach.touched, reach.written)
    };
    survey.reach.buffers.iter().map(extent).collect()
}

/// A kernel that cannot be followed is taken to bring in other data at half of DRAM's rate.
fn unknown(entry: &Entry, figures: &Figures) -> Extent {
    Extent::new(0, 1, entry.seconds.0 * figures.dram_bandwidth.0 / 2.0, 0.0)
}

#[derive(Clone)]
pub struct Extent {
    addresses: Range<u64>,
    /// The bytes that are touched and written, for each address.
    touched: f64,
    written: f64,
}

impl Extent {
    pub fn new(start: u64, len: u64, touched: f64, written: f64) -> Self {
        Self { addresses: start..start.saturating_add(len), touched, written }
    }

    fn len(&self) -> f64 {
        (self.addresses.end - self.addresses.start) as f64
    }

    /// The share of its bytes that `other` has too.
    fn share_in(&self, other: &Self) -> f64 {
        let end = self.addresses.end.min(other.addresses.end);
        match end.saturating_sub(self.addresses.start.max(other.addresses.start)) {
            0 => 0.0,
            common => common as f64 / self.len() * (other.touched / self.touched).min(1.0),
        }
    }

    /// What is left of it on either side of `other`.
    fn without(self, other: &Self) -> impl Iterator<Item = Self> + use<> {
        let (Range { start, end }, gap) = (self.addresses.clone(), other.addresses.clone());
        // A sparse walk over it leaves most of it where it is in the stack.
        let is_taken = gap.start != 0 && 2.0 * other.touched >= self.touched;
        let parts = if is_taken { [start..end.min(gap.start), start.max(gap.end)..end] } else { [start..end, 0..0] };
        parts.into_iter().filter(|part| !part.is_empty()).map(move |addresses| Self { addresses, ..self })
    }
}

fn bytes(extents: &[Extent]) -> f64 {
    extents.iter().map(|extent| extent.len() * extent.touched).sum()
}

pub struct L2<'a> {
    figures: &'a Figures,
    /// The latest first.
    steps: VecDeque<Vec<Extent>>,
    /// The bytes that have not yet been written to DRAM.
    dirty: f64,
}

impl<'a> L2<'a> {
    pub fn new(figures: &'a Figures) -> Self {
        Self { figures, steps: VecDeque::new(), dirty: 0.0 }
    }

    /// The share of each extent that is still held when a sweep of them all comes to it.
    pub fn resident(&self, extents: &[Extent]) -> Vec<f64> {
        let (own, mut between, mut shares) = (bytes(extents), 0.0, vec![0.0; extents.len()]);
        for step in &self.steps {
            let (earlier, places) =
                (bytes(step), (0..PLACES).map(|place| (f64::from(place) + 0.5) / f64::from(PLACES)));
            let held = places.map(|along| survival((1.0 - along) * earlier + between + along * own, self.figures));
            let held = held.sum::<f64>() / f64::from(PLACES);
            for (share, extent) in shares.iter_mut().zip(extents) {
                *share = (*share + held * step.iter().map(|other| extent.share_in(other)).sum::<f64>()).min(1.0);
            }
            between += earlier;
        }
        shares
    }

    /// Returns the bytes of earlier steps that this one pushes out to DRAM.
    pub fn touch(&mut self, extents: Vec<Extent>) -> f64 {
        let (mut written, mut rewritten, mut fetched) = (0.0, 0.0, 0.0);
        for (extent, share) in extents.iter().zip(self.resident(&extents)) {
            written += extent.len() * extent.written;
            rewritten += extent.len() * extent.written * share;
            fetched += extent.len() * extent.touched * (1.0 - share);
        }
        let room = self.figures.l2_size.0 as f64 * self.figures.architecture().l2_dirty_share;
        let earlier = (self.dirty - rewritten).max(0.0);
        let staying = (earlier * survival(fetched, self.figures)).min((room - written).max(0.0));
        self.dirty = staying + written.min(room);

        for (step, extent) in (0..self.steps.len()).flat_map(|step| extents.iter().map(move |extent| (step, extent))) {
            if self.steps[step].iter().any(|old| old.share_in(extent) > 0.0) {
                self.steps[step] = self.steps[step].drain(..).flat_map(|old| old.without(extent)).collect();
            }
        }
        self.steps.push_front(extents);
        let mut above = 0.0;
        self.steps.retain(|step| {
            let is_within_reach = survival(above, self.figures) > 0.0;
            above += bytes(step);
            is_within_reach && !step.is_empty()
        });
        self.steps.truncate(MOST_STEPS);
        earlier - staying
    }
}
