//! The rows of a pass that no device has taken yet. They correct a split within the pass: a
//! device that is ahead takes rows from one that is behind, so that all still finish together.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use super::pieces;

/// A busy device takes no less than one part in this many of its planned rows, since each batch has costs of its own.
const FINEST_PART: f64 = 64.0;

/// What a device is planned to do.
pub struct PlannedWork {
    /// Others may take these.
    pub runs: Vec<Range<u64>>,
    /// Rows that it keeps, and does beside those.
    pub kept_rows: u64,
    pub rows_a_second: f64,
}

impl PlannedWork {
    fn of(runs: Vec<Range<u64>>) -> Self {
        Self { runs, kept_rows: 0, rows_a_second: 1.0 }
    }
}

/// One device's hold on the backlog.
pub struct Claims {
    backlog: Arc<Mutex<Backlog>>,
    taker: usize,
    began: Instant,
}

impl Claims {
    /// Runs start at multiples of the granule.
    pub fn shared(devices: impl Iterator<Item = PlannedWork>, granule: u64) -> Vec<Self> {
        let (backlog, began) = (Backlog::new(devices, granule), Instant::now());
        let (takers, backlog) = (0..backlog.takers.len(), Arc::new(Mutex::new(backlog)));
        takers.map(|taker| Self { backlog: backlog.clone(), taker, began }).collect()
    }

    pub fn alone(runs: Vec<Range<u64>>) -> Self {
        Self {
            backlog: Arc::new(Backlog::new([PlannedWork::of(runs)].into_iter(), 1).into()),
            taker: 0,
            began: Instant::now(),
        }
    }

    /// At most so many rows, for one of a device's `threads`. Whoever finishes rows must ask again.
    pub fn take(&self, most: u64, threads: u64) -> Option<Range<u64>> {
        self.backlog.lock().take(self.taker, most, threads, self.began.elapsed().as_secs_f64())
    }

    /// The device has its first batch, so that its speed counts from now.
    pub fn start(&self) {
        let (own, now) = (&mut self.backlog.lock().takers[self.taker], self.began.elapsed().as_secs_f64());
        (own.started_at, own.finished_at) = (now, now);
    }

    /// The end of what was just taken.
    pub fn put_back(&self, rows: Range<u64>) {
        self.backlog.lock().takers[self.taker].put_back(rows);
    }

    pub fn finish(&self, rows: &Range<u64>) {
        self.backlog.lock().takers[self.taker].finish(rows, self.began.elapsed().as_secs_f64());
    }

    /// Of all devices, beginning with this one's.
    pub fn untaken(&self) -> Vec<Range<u64>> {
        let takers = &self.backlog.lock().takers;
        let (before, after) = takers.split_at(self.taker);
        after.iter().chain(before).flat_map(|taker| taker.queue.iter().cloned()).collect()
    }

    pub fn finished_rows(&self) -> u64 {
        self.backlog.lock().takers[self.taker].finished
    }
}

struct Backlog {
    takers: Vec<Taker>,
    granule: u64,
}

#[derive(Default)]
struct Taker {
    queue: VecDeque<Range<u64>>,
    planned_rows: u64,
    planned_speed: f64,
    under_way: u64,
    finished: u64,
    started_at: f64,
    finished_at: f64,
    has_left: bool,
}

impl Taker {
    fn queued(&self) -> u64 {
        self.queue.iter().map(|run| run.end - run.start).sum()
    }

    fn measured_speed(&self) -> Option<f64> {
        let seconds = self.finished_at - self.started_at;
        (self.finished > 0 && seconds > 0.0).then(|| self.finished as f64 / seconds)
    }

    fn put_back(&mut self, rows: Range<u64>) {
        self.under_way -= rows.end - rows.start;
        match self.queue.front_mut() {
            _ if rows.is_empty() => {}
            Some(next) if next.start == rows.end => next.start = rows.start,
            _ => self.queue.push_front(rows),
        }
    }

    fn finish(&mut self, rows: &Range<u64>, now: f64) {
        let count = rows.end - rows.start;
        (self.under_way, self.finished, self.finished_at) = (self.under_way - count, self.finished + count, now);
    }
}

impl Backlog {
    fn new(devices: impl Iterator<Item = PlannedWork>, granule: u64) -> Self {
        let taker = |PlannedWork { runs, kept_rows, rows_a_second }| Taker {
            planned_rows: kept_rows + pieces::count(&runs),
            queue: runs.into(),
            planned_speed: rows_a_second,
            under_way: kept_rows,
            ..Taker::default()
        };
        Self { takers: devices.map(taker).collect(), granule }
    }

    fn take(&mut self, taker: usize, most: u64, threads: u64, now: f64) -> Option<Range<u64>> {
        let is_last = self.takers.iter().enumerate().all(|(other, each)| other == taker || each.has_left);
        let due = if is_last { most } else { self.due(taker, threads, now).min(most) };
        let rows = (due > 0).then(|| self.cut(taker, due)).flatten();
        let own = &mut self.takers[taker];
        own.under_way += rows.as_ref().map_or(0, |rows| rows.end - rows.start);
        own.has_left = own.under_way == 0;
        rows
    }

    /// In whole granules, for one thread.
    fn due(&self, taker: usize, threads: u64, now: f64) -> u64 {
        let (own, left) = (&self.takers[taker], self.takers.iter().map(Taker::queued).sum::<u64>() as f64);
        let (fair, least) = (self.fair_rows(taker, left, now), own.planned_rows as f64 / FINEST_PART);
        let rows = match fair {
            _ if fair < self.granule as f64 / 2.0 || (fair < least && own.under_way > 0) => 0.0,
            // Taking too much cannot be undone, and a busy device will ask again with better figures.
            _ if own.queue.is_empty() && own.under_way > 0 => least.max(fair / 2.0),
            _ if left < fair + least => left,
            _ => fair.max(least),
        };
        (rows.ceil() as u64).div_ceil(threads).next_multiple_of(self.granule)
    }

    /// The device's part of the rows that are `left`, if all are to finish together.
    fn fair_rows(&self, taker: usize, left: f64, now: f64) -> f64 {
        // Until a device has finished something, its plan is taken to be as wrong as the others'.
        let errors =
            Vec::from_iter(self.takers.iter().filter_map(|each| Some(each.measured_speed()? / each.planned_speed)));
        let error = if errors.is_empty() { 1.0 } else { errors.iter().sum::<f64>() / errors.len() as f64 };
        let outlook = |each: &Taker| {
            let speed = each.measured_speed().unwrap_or(each.planned_speed * error);
            (now.max(each.finished_at + each.under_way as f64 / speed), speed)
        };
        let mut present = Vec::from_iter(self.takers.iter().filter(|each| !each.has_left).map(outlook));
        present.sort_by(|one, other| one.0.total_cmp(&other.0));
        let (mut rows, mut speeds, mut end) = (left, 0.0, f64::INFINITY);
        for (free_at, speed) in present {
            if free_at < end {
                (rows, speeds) = (rows + free_at * speed, speeds + speed);
                end = rows / speeds;
            }
        }
        let (free_at, speed) = outlook(&self.takers[taker]);
        ((end - free_at) * speed).max(0.0)
    }

    /// From the start of its own queue, or else from the end of the one that is longest for its device.
    fn cut(&mut self, taker: usize, count: u64) -> Option<Range<u64>> {
        if let Some(run) = self.takers[taker].queue.pop_front() {
            let end = run.end.min(run.start.saturating_add(count));
            if end < run.end {
                self.takers[taker].queue.push_front(end..run.end);
            }
            return Some(run.start..end);
        }
        let wait = |each: &Taker| each.queued() as f64 / each.planned_speed;
        let queue = &mut self.takers.iter_mut().max_by(|one, other| wait(one).total_cmp(&wait(other)))?.queue;
        let run = queue.pop_back()?;
        let start = run.start.max(run.end.saturating_sub(count).next_multiple_of(self.granule));
        queue.extend((run.start < start).then_some(run.start..start));
        Some(start..run.end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Draws;

    const GRANULE: u64 = 8;

    /// Devices that were all planned alike, with three batches of `batch` rows under way. Returns when each finishes.
    fn simulate(speeds: &[f64], rows: u64, batch: u64) -> Vec<f64> {
        let cut = |device: u64| {
            if device == speeds.len() as u64 { rows } else { rows / speeds.len() as u64 / GRANULE * GRANULE * device }
        };
        let shares =
            (0..speeds.len() as u64).map(|device| PlannedWork::of(Vec::from_iter(Some(cut(device)..cut(device + 1)))));
        let (mut backlog, mut ends) = (Backlog::new(shares, GRANULE), vec![0.0; speeds.len()]);
        let (mut under_way, mut done) = (Vec::<(f64, usize, Range<u64>)>::new(), Vec::new());
        let (mut askers, mut now) = (Vec::from_iter((0..speeds.len()).flat_map(|device| [device; 3])), 0f64);
        loop {
            for device in askers.drain(..) {
                let Some(taken) = backlog.take(device, u64::MAX, 1, now) else { continue };
                let end = taken.end.min(taken.start + batch);
                backlog.takers[device].put_back(end..taken.end);
                ends[device] = now.max(ends[device]) + (end - taken.start) as f64 / speeds[device];
                under_way.push((ends[device], device, taken.start..end));
            }
            under_way.sort_by(|one, other| other.0.total_cmp(&one.0));
            let Some((at, device, rows)) = under_way.pop() else { break };
            backlog.takers[device].finish(&rows, at);
            askers.extend(std::iter::repeat_n(device, 3 - under_way.iter().filter(|each| each.1 == device).count()));
            now = at;
            done.push(rows);
        }
        done.sort_by_key(|rows| rows.start);
        assert!(done.iter().all(|rows| rows.start % GRANULE == 0 && !rows.is_empty()));
        assert!(done.into_iter().flatten().eq(0..rows), "a row was lost or done twice");
        ends
    }

    #[test]
    fn devices_finish_together_however_wrong_the_plan() {
        for speeds in [[1.0, 1.0, 1.0], [1.0, 0.5, 1.0], [0.7, 0.72, 0.65], [4.0, 1.0, 0.3]] {
            let (ends, best) = (simulate(&speeds, 300_003, 4000), 300_003.0 / speeds.iter().sum::<f64>());
            assert!(ends.iter().all(|end| (end / best - 1.0).abs() < 0.025), "{speeds:?}: {ends:?} against {best}");
        }
    }

    #[test]
    fn every_row_is_done_once_at_any_size() {
        for draws in (0..500).map(Draws::new) {
            let speeds = Vec::from_iter((0..=draws.below(0, 4)).map(|device| (2.0 * draws.bell(10 + device)).exp()));
            simulate(&speeds, 40 + draws.below(1, 2000), GRANULE * (1 + draws.below(2, 50)));
        }
    }
}
