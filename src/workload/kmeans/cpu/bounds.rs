//! For each row and each group of centres, a distance that none of them is within, as in Yinyang k-means (Ding and
//! others, 2015).
//!
//! A group's drift adds up, over all passes, the longest step of any of its centres. A bound is stored with the drift of
//! its time added, and read with today's taken off. So each holds by itself, however many passes its row has spent on
//! other devices and however often a pass is repeated, and zeros say nothing.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;

use super::groups::Groups;
use super::tile::PANEL;
use crate::data::{Matrix, Room, Shape, SpillArray};
use crate::interp::vectorised;
use crate::workload::distance::distance_by_lanes;

/// With fewer groups there is too little to skip, and more take longer to test than they save.
const GROUPS: (usize, usize) = (4, u64::BITS as usize);
/// After so many passes in a row in which the bounds left more than this share of the scores, they rest for so many.
const PATIENCE: u32 = 4;
const TOO_MUCH_LEFT: f64 = 0.9;
const REST: u32 = 4;
/// Room for the roundings in storing a bound and in testing it.
const ROUNDED_DOWN: f32 = 1.0 - 4.0 * f32::EPSILON;

/// Of one source's rows. They take no memory until the CPU labels those a second time.
pub struct Bounds {
    shape: Shape,
    room: Arc<Room>,
    history: Mutex<History>,
}

#[derive(Default)]
struct History {
    /// Those of the last pass.
    centres: Option<Arc<Matrix>>,
    latest: Option<Arc<PassBounds>>,
    /// The passes since the bounds last paid.
    fruitless: u32,
}

/// The bounds as one pass sees them.
pub struct PassBounds {
    table: Arc<Table>,
    drifts: Vec<f32>,
    /// The rows that have been labelled, and the groups that they have met.
    rows: AtomicUsize,
    meetings: AtomicUsize,
}

struct Table {
    groups: Groups,
    /// A [`RowBounds`] for each row. Pages that are never touched take no memory.
    cells: SpillArray<AtomicU32>,
}

pub struct RowBounds<'a> {
    home: &'a AtomicU32,
    /// A float32 for each group.
    cells: &'a [AtomicU32],
    drifts: &'a [f32],
}

/// `None` if there are to be no bounds. They take no more than the rows in float32, and at most half of what is free
/// in the room. They never go to scratch, where they would cost more than they save.
pub fn most_groups(shape: Shape, clusters: usize, free_bytes: u64) -> Option<usize> {
    let cells = (free_bytes / 2 / shape.rows / size_of::<f32>() as u64).min(shape.dims as u64) as usize;
    let (panels, most) = (clusters.div_ceil(PANEL), cells.saturating_sub(1).min(GROUPS.1));
    (panels.min(most) >= GROUPS.0).then(|| panels.div_ceil(panels.div_ceil(most)))
}

impl Bounds {
    pub fn new(shape: Shape, room: &Arc<Room>) -> Self {
        Self { shape, room: room.clone(), history: Mutex::default() }
    }

    /// Begins a pass. Any thread may call it, and none waits for rayon meanwhile.
    pub(super) fn for_pass(&self, centres: &Arc<Matrix>) -> Option<Arc<PassBounds>> {
        let history = &mut *self.history.lock();
        let before = history.centres.replace(centres.clone());
        if !before.as_ref().is_some_and(|before| Arc::ptr_eq(before, centres)) {
            let latest = history.latest.take();
            let before = before.filter(|before| before.len() == centres.len())?;
            let has_paid = latest.as_ref().is_some_and(|latest| latest.share_left() <= TOO_MUCH_LEFT);
            history.fruitless = if has_paid { 0 } else { history.fruitless + 1 };
            history.latest = vectorised(
                pulp::Arch::new(),
                #[inline(always)]
                || {
                    let moved = if let Some(latest) = latest { latest.moved(&before, centres) } else { None };
                    if moved.is_some() { moved } else { self.afresh(centres) }
                },
            );
        }
        history.latest.clone().filter(|_| history.fruitless % (PATIENCE + REST) < PATIENCE)
    }

    #[inline(always)]
    fn afresh(&self, centres: &Matrix) -> Option<Arc<PassBounds>> {
        let groups = Groups::new(centres, most_groups(self.shape, centres.len(), self.room.left())?);
        let drifts = vec![0.0; groups.len()];
        let cells = SpillArray::zeroed(self.shape.rows as usize * (groups.len() + 1), &self.room).ok()?;
        Some(PassBounds::new(Arc::new(Table { groups, cells }), drifts))
    }
}

impl PassBounds {
    fn new(table: Arc<Table>, drifts: Vec<f32>) -> Arc<Self> {
        Arc::new(Self { table, drifts, rows: 0.into(), meetings: 0.into() })
    }

    /// `None` if the centres have left their groups, as at a new start.
    #[inline(always)]
    fn moved(&self, before: &Matrix, now: &Matrix) -> Option<Arc<Self>> {
        let (mut drifts, mut all_steps) = (self.drifts.clone(), 0.0);
        for (drift, members) in drifts.iter_mut().zip(self.groups().members()) {
            let mut longest = 0.0;
            for centre in members.iter().map(|centre| *centre as usize) {
                let step = distance_by_lanes(before.row(centre), now.row(centre)).sqrt();
                (longest, all_steps) = (step.max(longest), all_steps + step);
            }
            *drift = ((f64::from(*drift) + longest) as f32).next_up();
        }
        let has_kept_groups = all_steps <= self.groups().radius * now.len() as f64;
        has_kept_groups.then(|| Self::new(self.table.clone(), drifts))
    }

    pub fn groups(&self) -> &Groups {
        &self.table.groups
    }

    #[inline(always)]
    pub fn of(&self, row: usize) -> RowBounds<'_> {
        let (home, cells) = self.table.cells[row * (1 + self.drifts.len())..].split_at(1);
        RowBounds { home: &home[0], cells: &cells[..self.drifts.len()], drifts: &self.drifts }
    }

    pub fn count(&self, meetings: usize, rows: usize) {
        self.meetings.fetch_add(meetings, Relaxed);
        self.rows.fetch_add(rows, Relaxed);
    }

    /// Of the scores of the pass so far.
    pub fn share_left(&self) -> f64 {
        let all = self.rows.load(Relaxed) * self.drifts.len();
        if all == 0 { 1.0 } else { self.meetings.load(Relaxed) as f64 / all as f64 }
    }
}

impl RowBounds<'_> {
    /// A bit for each group that may have a centre within this distance.
    #[inline(always)]
    pub fn groups_within(&self, distance: f32) -> u64 {
        let is_within = |(cell, drift): (&AtomicU32, &f32)| f32::from_bits(cell.load(Relaxed)) <= distance + drift;
        self.cells.iter().zip(self.drifts).rfold(0, |groups, bound| 2 * groups + u64::from(is_within(bound)))
    }

    #[inline(always)]
    pub fn set(&self, group: usize, least_distance: f32) {
        let bound = (least_distance.max(0.0) + self.drifts[group]) * ROUNDED_DOWN;
        self.cells[group].store(bound.to_bits(), Relaxed);
    }

    /// The group that last held the row's nearest centre.
    #[inline(always)]
    pub fn home(&self) -> usize {
        self.home.load(Relaxed) as usize
    }

    #[inline(always)]
    pub fn set_home(&self, group: usize) {
        self.home.store(group as u32, Relaxed);
    }
}
