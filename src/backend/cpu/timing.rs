//! What the CPU takes for one pass, by timing a sample.

use std::time::{Duration, Instant};

use crate::backend::{Basis, Hardware, Pricer, Quote};
use crate::device::{DeviceCost, Layout, PerRow, PriceKey, host};
use crate::error::{Error, Result};
use crate::workload::{Bench, CardPass, CpuThread, ExpectedPass, Input, Retry, reference_card};

/// Long enough for clocks and caches to settle. A few rows are timed for no longer than a few passes take.
const TIMING: Duration = Duration::from_millis(40);
/// Where the CPU shares a repeated pass with other devices, an error in its price keeps them waiting every time.
const CAREFUL_TIMING: Duration = Duration::from_millis(250);
const WARP_ROWS: u64 = 32;

pub struct Timer<'a>(pub Quote<'a>);

impl Pricer for Timer<'_> {
    /// A timing holds until this machine is started again.
    fn price(&mut self, _: &Hardware, Layout { threads, .. }: Layout, _: u64) -> Result<DeviceCost> {
        let Quote { pass, input, prices, has_company, .. } = self.0;
        let (on_card, outline) = (CardPass::new(&*pass.work, reference_card()?)?, pass.outline());
        let chunk =
            on_card.chunk(0..pass.work.cpu_rows(pass.rows, threads as u64).min(on_card.outline.shape.rows), 1)?;
        let mut key = PriceKey::of_shape(&on_card, &chunk);
        key.add((outline, pass.times > 2, has_company, threads, host::threads(), host::machine()));
        // The clusterings take about as long on any values.
        if outline.retry != Retry::KeepRows {
            key.add_values(&chunk)?;
        }
        let first = prices.get(key, || time_pass(pass, input, threads, has_company))?;
        Ok(first.slowed(pass.work.share_left_on_cpu(pass.usual_times(), input.room().left())?))
    }

    fn basis(&self, hardware: &Hardware, _: u64) -> Result<Basis> {
        let assumptions = vec![format!("timed on a sample, with {} threads", hardware.threads)];
        Ok(Basis { bottleneck: "cpu", cycles: None, assumptions })
    }
}

/// Runs the pass on all the threads at once, since they share caches, clocks and often cores. Threads beyond this
/// machine's are taken to be as fast as its own.
fn time_pass(pass: &ExpectedPass, input: &Input, threads: usize, has_company: bool) -> Result<DeviceCost> {
    let timing = if has_company && pass.times > 2 { CAREFUL_TIMING } else { TIMING };
    let time_one = |thread: usize| time_thread(pass, input, [thread as u64, threads as u64], timing);
    let running = threads.min(host::threads());
    let paces = std::thread::scope(|scope| {
        let timers: Vec<_> = (0..running).map(|thread| scope.spawn(move || time_one(thread))).collect();
        let joined =
            timers.into_iter().map(|timer| timer.join().map_err(|_| Error::failure("timing the CPU failed"))?);
        joined.collect::<Result<Vec<Pace>>>()
    })?;
    // A mini-batch is timed on consecutive rows.
    let one_in = pass.outline().one_in as f64;
    let rate = one_in * paces.iter().map(|pace| pace.rows_a_second).sum::<f64>();
    let compute = PerRow::always(running as f64 / threads as f64 / rate);
    // The last block leaves the other threads idle, for half of its time on average.
    let tail = 0.5 * paces[0].block_rows as f64 * one_in * threads as f64 * compute.streamed;
    let mut settings_up = Vec::from_iter(paces.iter().map(|pace| pace.setting_up));
    let fixed = tail + *settings_up.select_nth_unstable_by((running - 1) / 2, f64::total_cmp).1;
    Ok(DeviceCost { fixed, compute, ..DeviceCost::default() })
}

/// One thread's.
struct Pace {
    rows_a_second: f64,
    block_rows: u64,
    /// The seconds that its first block took beyond the others.
    setting_up: f64,
}

/// A row may take any time, so the block grows until it is a whole one or takes long enough.
fn time_thread(pass: &ExpectedPass, input: &Input, [thread, threads]: [u64; 2], timing: Duration) -> Result<Pace> {
    let (work, outline) = (&*pass.work, pass.work.outline());
    let real = if let Input::Rows(rows) = input { Some(rows).filter(|_| pass.reads_input) } else { None };
    let block_rows = work.cpu_rows(pass.rows, threads).min(outline.shape.rows);
    let block_rows = real.map_or(block_rows, |real| block_rows.min(real.shape().rows));
    if matches!(input, Input::Shape(..))
        && let Some(seconds) = Bench::extrapolate(work, 0..block_rows)?
    {
        return Ok(Pace { rows_a_second: block_rows as f64 / seconds.0, block_rows, setting_up: 0.0 });
    }
    // A pass that is priced on a sample has seen to it that a block is quick.
    let least = if outline.shape.rows < pass.rows { block_rows } else { WARP_ROWS.max(outline.granule) };
    let (mut state, mut rows) = (CpuThread::default(), least.min(block_rows));
    let (mut start, mut blocks, mut first_seconds) = (Instant::now(), 0, 0.0);
    loop {
        let first = |all: u64| (blocks * threads + thread) % (all / rows) * rows;
        state.timed_on = real.map(|real| (real.clone(), first(real.shape().rows)));
        work.run_on_cpu(0..rows, &mut state, &())?;
        blocks += 1;
        let seconds = start.elapsed().as_secs_f64() * work.scale();
        if blocks == 1 {
            first_seconds = seconds;
        }
        if start.elapsed() > timing || (rows == block_rows && blocks * rows >= 4 * pass.rows) {
            let each = if blocks > 1 { (seconds - first_seconds) / (blocks - 1) as f64 } else { seconds };
            return Ok(Pace {
                rows_a_second: rows as f64 / each,
                block_rows,
                setting_up: (first_seconds - each).max(0.0),
            });
        }
        if rows < block_rows {
            (rows, start, blocks) = ((8 * rows).min(block_rows), Instant::now(), 0);
        }
    }
}
