//! A small launch, and how closely two runs of it must agree.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use crate::device::cuda::Context;
use crate::device::trial::Trial;
use crate::error::Result;
use crate::interp::{Executable, Machine, Memory};
use crate::launch::{Arg, Buffer, Launch, Scalar, little_endian};
use crate::timing::Options;

pub struct Case {
    pub id: String,
    pub launch: Launch,
    pub buffers: Vec<Buffer>,
    pub symbols: Vec<(String, Arg)>,
    pub outputs: Vec<Output>,
}

pub struct Output {
    pub name: String,
    pub buffer: usize,
    pub bytes: Range<usize>,
    pub element: Scalar,
    /// Relative to a value's magnitude, or to 1 if that is less. `None` requires identical bits.
    pub tolerance: Option<f64>,
}

/// Each buffer's bytes after a run.
pub type Results = Vec<Vec<u8>>;

/// A hash of the exact outputs, and a weighted mean of each inexact one.
#[derive(Serialize, Deserialize)]
pub struct Digest(String, Vec<f64>);

impl Case {
    pub fn interpret(&self) -> Result<Results> {
        let executable = Executable::new(&self.launch.kernel)?;
        let (mut memory, addresses) = Memory::generated(&self.buffers)?;
        let mut machine = Machine::new(&executable, &self.launch, &addresses, &mut memory)?;
        self.symbols.iter().try_for_each(|(symbol, value)| machine.fill_symbol(symbol, value))?;
        (0..self.launch.grid.count()).try_for_each(|block| machine.run_block(block, &mut ()))?;
        let read = |(buffer, address): (&Buffer, &u64)| {
            let mut bytes = vec![0; buffer.bytes() as usize];
            memory.read(*address, &mut bytes).map(|()| bytes)
        };
        self.buffers.iter().zip(&addresses).map(read).collect()
    }

    pub fn run_on(&self, context: &Context) -> Result<Results> {
        let options = Options { symbols: self.symbols.clone(), ..Options::default() };
        let trial = Trial::new(context, &self.launch, &self.buffers, &options)?;
        trial.run()?;
        (0..self.buffers.len()).map(|index| trial.contents(index)).collect()
    }

    /// A line for each output that differs.
    pub fn differences(&self, ours: &Results, real: &Results) -> impl Iterator<Item = String> {
        self.outputs.iter().filter_map(move |output| {
            let pairs = output.elements(ours).zip(output.elements(real)).enumerate();
            let wrong: Vec<_> = pairs.filter(|(_, (ours, real))| !output.accepts(*ours, *real)).collect();
            let examples = wrong.iter().step_by(wrong.len().div_ceil(4).max(1));
            let examples: Vec<_> =
                examples.map(|(index, (ours, real))| format!("[{index}] {ours:#x} for {real:#x}")).collect();
            (!wrong.is_empty()).then(|| format!("{}: {} wrong, as {}", output.name, wrong.len(), examples.join(", ")))
        })
    }

    pub fn digest(&self, results: &Results) -> Digest {
        let (mut hash, mut means) = (Xxh3::new(), Vec::new());
        for output in &self.outputs {
            match output.tolerance {
                None => output.elements(results).for_each(|bits| hash.update(&output.canonical(bits).to_le_bytes())),
                Some(_) => means.push(output.weighted_mean(results)),
            }
        }
        Digest(format!("{:016x}", hash.digest()), means)
    }

    pub fn agrees(&self, ours: &Digest, real: &Digest) -> bool {
        let tolerances = self.outputs.iter().filter_map(|output| output.tolerance);
        let mut means = ours.1.iter().zip(&real.1).zip(tolerances);
        ours.0 == real.0
            && ours.1.len() == real.1.len()
            && means.all(|((ours, real), tolerance)| is_close(*ours, *real, tolerance))
    }
}

impl Output {
    pub fn elements(&self, results: &Results) -> impl Iterator<Item = u64> {
        results[self.buffer][self.bytes.clone()].chunks(self.element.bytes()).map(little_endian)
    }

    /// Which of its operands' payloads a double-precision NaN takes is up to ptxas.
    fn canonical(&self, bits: u64) -> u64 {
        if self.element == Scalar::F64 && f64::from_bits(bits).is_nan() { u64::MAX } else { bits }
    }

    fn accepts(&self, ours: u64, real: u64) -> bool {
        let [x, y] = [ours, real].map(|bits| self.element.decode(bits));
        let is_near = |tolerance| (x.is_nan() && y.is_nan()) || is_close(x, y, tolerance);
        self.canonical(ours) == self.canonical(real) || self.tolerance.is_some_and(is_near)
    }

    /// Unequal weights, so that a value in the wrong place shows.
    fn weighted_mean(&self, results: &Results) -> f64 {
        let values = self.elements(results).map(|bits| self.element.decode(bits)).zip((1..=7).cycle());
        let terms: Vec<f64> = values
            .map(|(value, weight)| if value.is_finite() { value.abs() * f64::from(weight) / 4.0 } else { 0.0 })
            .collect();
        terms.iter().sum::<f64>() / terms.len() as f64
    }
}

/// False if either is NaN.
fn is_close(ours: f64, real: f64, tolerance: f64) -> bool {
    real.is_finite() && (ours - real).abs() <= tolerance * real.abs().max(1.0)
}
