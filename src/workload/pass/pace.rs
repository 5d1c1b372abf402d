//! The interpreter's time for a chunk that is too long to run for a plan: its pace, times the estimator's count of
//! instructions.

use std::ops::Range;
use std::time::Instant;

use super::bench::{Bench, reference_card};
use super::{CardPass, Initial, Pass};
use crate::error::Result;
use crate::interp::{Executable, Machine, Observer, Registers, Step, Verdict};
use crate::timing::{self, Options};
use crate::units::Seconds;

const TIMED_INSTRUCTIONS: u64 = 1 << 21;

struct Counter(u64);

impl Observer for Counter {
    fn step(&mut self, _: &Step, _: &mut Registers) -> Verdict {
        self.0 += 1;
        if self.0 < TIMED_INSTRUCTIONS { Verdict::Continue } else { Verdict::StopBlock }
    }
}

impl Bench<'_> {
    /// For one launch on an input that is only described, since that may be of any size. Others are simply run.
    pub fn extrapolate(pass: &dyn Pass, rows: Range<u64>) -> Result<Option<Seconds>> {
        let pass = CardPass::new(pass, reference_card()?)?;
        if !pass.declared.buffers.iter().any(|buffer| matches!(buffer.initial, Initial::Described(_))) {
            return Ok(None);
        }
        let chunk = pass.chunk(rows, 1)?;
        let ([launch], []) = (&chunk.launches[..], &pass.declared.setup[..]) else { return Ok(None) };
        let buffers = chunk.sampled_buffers(&pass.pass.room())?;
        let Ok(estimate) = timing::estimate(launch, &buffers, pass.target.gpu, &Options::default()) else {
            return Ok(None);
        };

        let (mut bench, executable) = (Bench::new(&pass, &chunk)?, Executable::new(&launch.kernel)?);
        let mut machine = Machine::new(&executable, launch, &bench.addresses, &mut bench.memory)?;
        let (start, mut counter) = (Instant::now(), Counter(0));
        for block in 0..launch.grid.count() {
            machine.run_block(block, &mut counter).map_err(|error| launch.kernel.faulted(error))?;
            if counter.0 >= TIMED_INSTRUCTIONS {
                break;
            }
        }
        Ok(Some(Seconds::since(start) * (estimate.counts.ptx_warp_instructions as f64 / counter.0 as f64)))
    }
}
