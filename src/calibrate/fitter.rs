//! The state that the fits share: the card's stated figures, a way to run probes, and the figures fitted so far.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::probe::{Probe, Reading};
use crate::error::{Error, Result};
use crate::model::Figures;
use crate::units::{Bytes, BytesPerSecond, Cycles, GIB, MIB};

/// How large the probes are on this card.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scale {
    /// The multiprocessors of the partition that some probes run on.
    pub partition_sms: u32,
    /// A power of two, far larger than L2.
    pub data_bytes: u64,
}

impl Scale {
    /// Left free for the probes' code.
    const SPARE_BYTES: u64 = 64 * MIB;

    /// With less data, too much of it would stay in L2.
    pub fn data_sizes(l2: Bytes) -> RangeInclusive<u64> {
        (4 * l2.0).next_power_of_two().clamp(64 * MIB, GIB)..=GIB
    }

    /// The sizes of the largest data buffer, and of the buffer that flushes L2, that fit in `free` memory.
    pub fn buffer_bytes(l2: Bytes, free: Bytes) -> Result<(u64, u64)> {
        let (least, mut data) = Self::data_sizes(l2).into_inner();
        loop {
            let flush_buffer = (8 * l2.0).next_power_of_two().min(data / 2);
            match Bytes(data + flush_buffer + Self::SPARE_BYTES) {
                needed if needed <= free => return Ok((data, flush_buffer)),
                _ if data > least => data /= 2,
                needed => {
                    return Err(Error::device(format!(
                        "calibrating needs {needed} free on the card, which has {free}"
                    )));
                }
            }
        }
    }
}

pub struct Fitter<'a> {
    pub figures: Figures,
    pub scale: Scale,
    pub instrument: &'a mut dyn FnMut(&Probe) -> Result<Reading>,
}

impl Fitter<'_> {
    /// The cycles of one step, by the multiprocessor's own clock.
    pub fn step_cycles(&mut self, probe: Probe) -> Result<f64> {
        Ok((self.instrument)(&probe)?.cycles.0 / f64::from(probe.steps))
    }

    /// The kernel's own time.
    pub fn seconds(&mut self, probe: &Probe) -> Result<f64> {
        Ok(((self.instrument)(probe)?.seconds - self.figures.launch_overhead).0)
    }

    /// The kernel's own time, in cycles.
    pub fn cycles(&mut self, probe: &Probe) -> Result<f64> {
        Ok(self.seconds(probe)? * self.figures.clock.0)
    }

    pub fn bandwidth(&mut self, probe: &Probe, bytes_per_step: u32) -> Result<BytesPerSecond> {
        Ok(BytesPerSecond(probe.total(bytes_per_step) / self.seconds(probe)?))
    }

    /// `kernel` with as many threads as the card holds.
    pub fn filling_card(&self, kernel: &'static str) -> Probe {
        Probe { blocks: self.figures.multiprocessors * self.full_blocks(), threads: 256, ..Probe::of(kernel) }
    }

    pub fn filling_partition(&self, kernel: &'static str) -> Probe {
        Probe { blocks: self.scale.partition_sms * self.full_blocks(), on_partition: true, ..self.filling_card(kernel) }
    }

    fn full_blocks(&self) -> u32 {
        self.figures.threads_per_multiprocessor / 256
    }

    /// A region that stays in L2, wherever it is read from.
    pub fn within_l2(&self) -> u64 {
        (self.figures.l2_size.0 / 16).next_power_of_two()
    }
}

/// A difference between two readings, kept positive since noise can make it negative.
pub fn kept_positive(cycles: f64) -> Cycles {
    Cycles(cycles.max(0.01))
}
