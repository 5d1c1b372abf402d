//! Corrects a split by what the devices really took.

use crate::error::Result;
use crate::plan::{Costs, Slabs, Sweeping};
use crate::units::Seconds;

/// One pass is proof of a gain this large.
const BEYOND_NOISE: f64 = 0.15;
/// But a shorter pass than this is proof of nothing, since the host alone may delay it by as much.
const TELLING_PASS: Seconds = Seconds(5e-3);
/// A smaller gain must show in the median of several passes, and the devices must finish this far apart.
const TOLERATED_SPREAD: f64 = 0.01;
const WORTH_MOVING: f64 = 0.001;
/// Moving rows costs a slower pass, so each such correction doubles the passes that the next one needs.
const FIRST_PATIENCE: usize = 3;
/// Devices this far apart need no more than this many, since the last correction may have followed a passing state.
const WIDE_SPREAD: f64 = 0.04;
const WIDE_PATIENCE: usize = 6;
/// Devices that finish this far apart do not all wait for what they share, whatever was predicted.
const UNSATURATED_SPREAD: f64 = 0.02;
/// While the evidence is weak, it is gathered over at least this many passes.
const REMEMBERED_PASSES: usize = 24;

/// One pass, as the balancer sees it.
pub struct Observed {
    /// What each device would have taken for its own rows. None for one that was not timed.
    pub times: Vec<Option<Seconds>>,
    /// The longest that any took, which is less if they traded rows.
    pub longest: Seconds,
}

impl Observed {
    /// The devices took these `times` for the rows that were `done`.
    pub fn new(split: &[u64], times: &[Option<Seconds>], done: &[u64]) -> Self {
        let untraded = |((time, &done), &own): ((&Option<Seconds>, &u64), &u64)| {
            time.filter(|_| done > 0).map(|time| time * (own as f64 / done as f64))
        };
        let longest = times.iter().flatten().copied().fold(Seconds(0.0), Seconds::max);
        Self { times: times.iter().zip(done).zip(split).map(untraded).collect(), longest }
    }
}

pub struct Balancer {
    slabs: Slabs,
    /// As last corrected.
    costs: Costs,
    /// Each device's times in the latest passes under this split. An emulated card has none: its clock is its model.
    timed: Vec<Vec<Seconds>>,
    passes: usize,
    patience: usize,
    /// What loading all rows takes. The passes to come must repay a correction's part of it.
    loading: f64,
    reloads: bool,
    /// The passes that were expected, and those that were made.
    expected: u64,
    made: u64,
}

impl Balancer {
    /// If a correction `reloads` the rows, they all go to the host and back.
    pub fn new(sweep: &Sweeping, reloads: bool) -> Self {
        let timed = vec![Vec::new(); sweep.split.len()];
        Self {
            slabs: sweep.slabs(),
            costs: sweep.costs.clone(),
            timed,
            passes: 0,
            patience: FIRST_PATIENCE,
            loading: sweep.loading_seconds(),
            reloads,
            expected: sweep.times,
            made: 0,
        }
    }

    /// Takes a steady pass. Returns a better split, if there is one.
    pub fn observe(&mut self, split: &[u64], pass @ Observed { times, .. }: &Observed) -> Result<Option<Vec<u64>>> {
        self.timed.iter_mut().zip(times).for_each(|(timed, time)| timed.extend(*time));
        (self.passes, self.made) = (self.passes + 1, self.made + 1);
        let typical: Vec<Option<Seconds>> = self.timed.iter().map(|timed| median(timed)).collect();
        let apart = spread(typical.iter().flatten().map(|time| time.0));
        let is_due =
            self.passes >= self.patience || (is_telling(times) && apart > WIDE_SPREAD && self.passes >= WIDE_PATIENCE);

        let mut decision = self.propose_at_once(split, pass)?;
        if decision.is_none() && is_due && self.is_beyond_doubt(&typical) {
            decision = self.propose(self.costs.clone(), split, &typical, WORTH_MOVING)?;
            if decision.is_none() && apart > UNSATURATED_SPREAD {
                decision = self.propose(self.unsaturated(), split, &typical, WORTH_MOVING)?;
            }
            self.patience *= if decision.is_some() { 2 } else { 1 };
        }
        if is_due || decision.is_some() {
            let kept = if decision.is_some() { 0 } else { REMEMBERED_PASSES };
            self.timed.iter_mut().for_each(|timed| _ = timed.drain(..timed.len().saturating_sub(kept)));
            self.passes = 0;
        }
        Ok(decision.map(|decision| self.adopt(decision)))
    }

    /// Takes some of the times of the pass that follows a correction, and acts only on a large change. A device that
    /// turns slow in the middle of a pass has shown only a part of that.
    pub fn observe_partial_pass(&mut self, split: &[u64], pass: &Observed) -> Result<Option<Vec<u64>>> {
        Ok(self.propose_at_once(split, pass)?.map(|decision| self.adopt(decision)))
    }

    fn adopt(&mut self, (costs, split): (Costs, Vec<u64>)) -> Vec<u64> {
        self.costs = costs;
        split
    }

    /// Whether the slowest device's lag behind the quickest is about three standard errors. A correction that follows
    /// noise would leave them farther apart than they were.
    fn is_beyond_doubt(&self, typical: &[Option<Seconds>]) -> bool {
        let mut timed =
            Vec::from_iter(typical.iter().zip(&self.timed).filter_map(|(time, all)| Some((time.as_ref()?.0, all))));
        timed.sort_by(|one, other| one.0.total_cmp(&other.0));
        let [(quick, quickest), .., (slow, slowest)] = timed[..] else { return true };
        let lags = slowest.iter().zip(quickest).map(|(slow, quick)| slow.0 - quick.0);
        // The mean deviation, since one pass that the host delayed would swamp the squares.
        let (passes, deviations) = (quickest.len() as f64, lags.map(|lag| (lag - (slow - quick)).abs()).sum::<f64>());
        slow - quick >= 3.0 * deviations / (passes - 1.0) / passes.sqrt()
    }

    /// There is no hurry where trading has made up for most of the error.
    fn propose_at_once(
        &self,
        split: &[u64],
        Observed { times, longest }: &Observed,
    ) -> Result<Option<(Costs, Vec<u64>)>> {
        let decision =
            if is_telling(times) { self.propose(self.costs.clone(), split, times, BEYOND_NOISE)? } else { None };
        Ok(decision.filter(|(costs, better)| costs.pass_seconds(better) < longest.0 * (1.0 - BEYOND_NOISE)))
    }

    /// Without what resident rows share, such as the DRAM of a card's partitions.
    fn unsaturated(&self) -> Costs {
        let mut costs = self.costs.clone();
        costs.shared.retain(|shared| shared.users.iter().all(|(_, cost)| cost.resident == 0.0));
        costs
    }

    fn propose(
        &self,
        mut costs: Costs,
        split: &[u64],
        times: &[Option<Seconds>],
        least_gain: f64,
    ) -> Result<Option<(Costs, Vec<u64>)>> {
        let predicted = costs.finish_seconds(split);
        let mut factors = vec![None; split.len()];
        for (device, cost) in costs.devices.iter_mut().enumerate() {
            let Some(Seconds(time)) = times[device] else { continue };
            // A device's own speed says nothing while it waits for something shared.
            let waits = predicted[device] > cost.own_seconds(split[device]);
            let factor = match waits {
                true => time / predicted[device],
                false => (time - cost.fixed).max(time / 2.0) / (predicted[device] - cost.fixed),
            };
            *cost = cost.slowed(factor);
            factors[device] = waits.then_some(factor);
        }
        for shared in &mut costs.shared {
            let slowest = shared.users.iter().filter_map(|(user, _)| factors[*user]).reduce(f64::max).unwrap_or(1.0);
            shared.users.iter_mut().for_each(|(_, cost)| *cost = cost.times(slowest));
        }

        // The gain cannot pass the spread of the finishing times, and that is much cheaper to find.
        let finish = costs.finish_seconds(split);
        if spread(costs.remaining().map(|device| finish[device])) <= least_gain.max(TOLERATED_SPREAD) {
            return Ok(None);
        }
        let (better, last) = (self.slabs.best_split(&costs)?, costs.pass_seconds(split));
        // A run that outlasts what was expected is taken to be half over.
        let to_come = self.expected.checked_sub(self.made).unwrap_or(self.made).max(1);
        let least_seconds = (last * least_gain).max(self.moving_seconds(split, &better) / to_come as f64);
        Ok((costs.pass_seconds(&better) < last - least_seconds).then_some((costs, better)))
    }

    fn moving_seconds(&self, from: &[u64], to: &[u64]) -> f64 {
        let moved: u64 = from.iter().zip(to).map(|(from, to)| to.saturating_sub(*from)).sum();
        self.loading * if self.reloads { 2.0 } else { moved as f64 / from.iter().sum::<u64>() as f64 }
    }
}

fn is_telling(times: &[Option<Seconds>]) -> bool {
    times.iter().flatten().any(|time| *time >= TELLING_PASS)
}

/// As a part of the longest.
fn spread(times: impl Iterator<Item = f64>) -> f64 {
    let (first, last) = times.fold((f64::INFINITY, 0f64), |(first, last), time| (first.min(time), last.max(time)));
    1.0 - first / last
}

pub fn median(times: &[Seconds]) -> Option<Seconds> {
    let mut times = times.to_vec();
    times.sort_by(|a, b| a.0.total_cmp(&b.0));
    let above = *times.get(times.len() / 2)?;
    Some((times[(times.len() - 1) / 2] + above) * 0.5)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Shape;
    use crate::launch::Scalar;
    use crate::plan::{DeviceCost, PerRow, SharedCost};
    use crate::random::Draws;

    fn sweep(costs: Costs, times: u64) -> Sweeping {
        let (shape, split) = (Shape { rows: 3 << 24, dims: 8, element: Scalar::F32 }, vec![1 << 24; 3]);
        Sweeping {
            kind: "test",
            one_in: 1,
            stored_row_bytes: shape.row_bytes(),
            shape,
            granule: 1,
            times,
            sum_bytes: Default::default(),
            output_bytes: 0.0,
            costs,
            split,
        }
    }

    /// Runs passes on three devices that were all priced alike. Returns each pass's spread, and the corrections.
    fn simulate(passes: u64, slowness: impl Fn(u64, usize) -> f64) -> (Vec<f64>, usize) {
        simulate_with(false, Vec::new(), passes, slowness)
    }

    /// With `loading`, a device that gains rows is not steady in that pass, as a card is not.
    fn simulate_with(
        loading: bool,
        shared: Vec<SharedCost>,
        passes: u64,
        slowness: impl Fn(u64, usize) -> f64,
    ) -> (Vec<f64>, usize) {
        let cost = DeviceCost {
            fixed: 1e-5,
            compute: PerRow::always(1e-9),
            resident_capacity: u64::MAX,
            ..DeviceCost::default()
        };
        let mut split = vec![1 << 24; 3];
        let costs = Costs { devices: vec![cost; 3], shared, ..Costs::default() };
        let mut balancer = Balancer::new(&sweep(costs, passes), false);
        let (mut spreads, mut corrections, mut before) = (Vec::new(), 0, split.clone());
        for pass in 0..passes {
            let times = [0, 1, 2].map(|device| cost.slowed(slowness(pass, device)).own_seconds(split[device]));
            spreads.push(times.into_iter().fold(0.0, f64::max) / times.into_iter().fold(f64::MAX, f64::min) - 1.0);
            let is_steady = |device: usize| !loading || split[device] <= before[device];
            let steady = [0, 1, 2].map(|device| is_steady(device).then_some(Seconds(times[device])));
            let take = if steady.contains(&None) { Balancer::observe_partial_pass } else { Balancer::observe };
            before.clone_from(&split);
            if let Some(better) = take(&mut balancer, &split, &Observed::new(&split, &steady, &split)).unwrap() {
                (split, corrections) = (better, corrections + 1);
            }
        }
        (spreads, corrections)
    }

    #[test]
    fn balance_returns_one_pass_after_a_device_turns_twice_as_slow() {
        let (spreads, _) = simulate(12, |pass, device| if pass >= 7 && device == 1 { 2.0 } else { 1.0 });
        assert!(spreads[7] > 0.9 && spreads[8..].iter().all(|spread| *spread < 0.001), "{spreads:?}");
    }

    #[test]
    fn balance_returns_two_passes_after_a_device_turns_slow_within_a_pass() {
        let slowness = |pass| match pass {
            0..7 => 1.0,
            7 => 1.5,
            _ => 2.0,
        };
        let (spreads, corrections) =
            simulate_with(true, Vec::new(), 14, |pass, device| [1.0, slowness(pass), 1.0][device]);
        assert!(spreads[8] > 0.3 && spreads[9..].iter().all(|spread| *spread < 0.001), "{spreads:?}");
        assert_eq!(corrections, 2);
    }

    #[test]
    fn an_error_is_corrected_beneath_noise_that_is_not_followed() {
        let noise = |run: u64, pass: u64, device: usize| 1.0 + 0.01 * Draws::new(run).fork(pass).bell(device as u64);
        let disturbed = (0..100).filter(|run| simulate(12, |pass, device| noise(*run, pass, device)).1 > 0).count();
        assert!(disturbed < 30, "{disturbed} of 100 even splits were changed");
        let (spreads, _) = simulate(60, |pass, device| noise(0, pass, device) * [1.0, 1.06, 1.0][device]);
        assert!(spreads[30..].iter().sum::<f64>() / 30.0 < 0.025, "{spreads:?}");
    }

    #[test]
    fn a_correction_that_followed_a_passing_state_is_soon_undone() {
        let slowness = |pass| match pass {
            0..3 => 1.02,
            3..9 => 1.08,
            _ => 1.0,
        };
        let (spreads, corrections) = simulate(30, |pass, device| if device == 0 { slowness(pass) } else { 1.0 });
        assert!(spreads[9] > 0.07 && spreads[15..].iter().all(|spread| *spread < 0.001), "{spreads:?}");
        assert_eq!(corrections, 3);
    }

    #[test]
    fn devices_that_were_expected_to_wait_for_each_other_are_balanced_when_they_do_not() {
        let users = (0..3).map(|user| (user, PerRow::always(0.5e-9))).collect();
        let dram = vec![SharedCost { name: "DRAM".into(), users, spared: 0.0 }];
        let (spreads, _) = simulate_with(false, dram, 12, |_, device| [3.0, 3.0, 2.75][device]);
        assert!(spreads[0] > 0.08 && spreads[11] < 0.01, "{spreads:?}");
    }

    #[test]
    fn the_hosts_delays_in_short_passes_move_few_rows() {
        let delay = |pass: u64, device: usize| if Draws::new(pass).below(device as u64, 4) == 0 { 1.6 } else { 1.0 };
        let (_, corrections) = simulate(200, |pass, device| 0.05 * delay(pass, device));
        assert!(corrections <= 5, "{corrections}");
    }

    #[test]
    fn rows_are_moved_only_if_the_passes_to_come_repay_it() {
        let (compute, upload) = (PerRow::always(1e-9), PerRow::when_streamed(50e-9));
        let cost = DeviceCost { compute, upload, resident_capacity: u64::MAX, ..DeviceCost::default() };
        let corrects = |(times, reloads)| {
            let sweep = sweep(Costs { devices: vec![cost; 3], ..Costs::default() }, times);
            let measured = [0.017, 0.017, 0.034].map(|time| Some(Seconds(time)));
            Balancer::new(&sweep, reloads)
                .observe(&sweep.split, &Observed::new(&sweep.split, &measured, &sweep.split))
                .unwrap()
                .is_some()
        };
        assert_eq!([(3, false), (20, false), (20, true), (2000, true)].map(corrects), [false, true, false, true]);
    }

    #[test]
    fn one_slow_pass_moves_no_rows_if_trading_made_up_for_it() {
        let cost = DeviceCost { compute: PerRow::always(1e-9), ..DeviceCost::default() };
        let sweep = sweep(Costs { devices: vec![cost; 3], ..Costs::default() }, 100);
        let corrects = |(times, eighths): ([f64; 3], [u64; 3])| {
            let pass =
                Observed::new(&sweep.split, &times.map(|time| Some(Seconds(time))), &eighths.map(|own| own << 21));
            Balancer::new(&sweep, false).observe(&sweep.split, &pass).unwrap().is_some()
        };
        assert_eq!([([0.016, 0.016, 0.04], [8, 8, 8]), ([0.02; 3], [10, 10, 4])].map(corrects), [true, false]);
    }

    #[test]
    fn a_restless_device_does_not_keep_rows_moving() {
        let (_, corrections) = simulate(300, |pass, device| 1.0 + 0.02 * Draws::new(pass).bell(device as u64));
        assert!(corrections <= 6, "{corrections}");
    }

    #[test]
    fn a_small_error_is_corrected_once_and_noise_never() {
        let noise = |pass: u64, device: usize| 1.0 + 0.001 * Draws::new(pass).bell(device as u64);
        assert_eq!(simulate(100, noise).1, 0);
        let (spreads, corrections) = simulate(100, |pass, device| noise(pass, device) * [1.0, 1.02, 1.0][device]);
        assert!(corrections == 1 && spreads[3..].iter().all(|spread| *spread < 0.01), "{corrections} {spreads:?}");
    }
}
