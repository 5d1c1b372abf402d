//! Calibration's probes would take hours in the interpreter, so their readings are made up.

use std::fs;
use std::sync::LazyLock;

use crate::card::Card;

const HERTZ: f64 = 1.5e9;
/// A step takes this long, or so long for each warp of a multiprocessor if that is more.
const CYCLES_A_STEP: u64 = 2000;
const CYCLES_A_WARP: u64 = 50;

pub fn is_probe(ptx: &str) -> bool {
    static SOURCES: LazyLock<Vec<String>> = LazyLock::new(|| {
        let files =
            glob::glob(&(glob::Pattern::escape(env!("CARGO_MANIFEST_DIR")) + "/kernels/ptx/probes/*.ptx")).unwrap();
        files.map(|file| fs::read_to_string(file.unwrap()).unwrap()).collect()
    });
    SOURCES.iter().any(|source| source == ptx)
}

/// Fills in the probe's record, and returns its seconds.
pub fn answer(card: &mut Card, sms: u32, threads: u64, args: &[Vec<u8>]) -> Result<f64, String> {
    let (record, steps): (u64, u32) = (bytemuck::pod_read_unaligned(&args[1]), bytemuck::pod_read_unaligned(&args[2]));
    let cycles = u64::from(steps) * CYCLES_A_STEP.max(CYCLES_A_WARP * threads.div_ceil(32 * u64::from(sms)));
    card.memory.write(record, bytemuck::bytes_of(&[cycles, 1]))?;
    Ok(cycles as f64 / HERTZ)
}
