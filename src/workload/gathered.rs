//! A stage's outputs for all rows, in host memory.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;

use super::{Collect, RowPass, Sweep};
use crate::data::AlignedBytes;
use crate::error::Result;

pub struct Gathered<const OUTPUTS: usize> {
    row_bytes: Vec<u64>,
    outputs: Mutex<[AlignedBytes; OUTPUTS]>,
}

impl<const OUTPUTS: usize> Gathered<OUTPUTS> {
    pub fn sweep(stage: Arc<impl RowPass + 'static>, devices: &mut dyn Sweep) -> Result<[AlignedBytes; OUTPUTS]> {
        let (rows, row_bytes) = (stage.source().shape().rows, stage.results().outputs);
        let outputs =
            Mutex::new(std::array::from_fn(|output| AlignedBytes::zeroed((rows * row_bytes[output]) as usize)));
        let gathered = Arc::new(Self { row_bytes, outputs });
        devices.sweep(stage, gathered.clone())?;
        Ok(gathered.outputs.lock().each_mut().map(std::mem::take))
    }
}

impl<const OUTPUTS: usize> Collect for Gathered<OUTPUTS> {
    fn collect(&self, Range { start: first_row, .. }: Range<u64>, outputs: &[Bytes]) -> Result<()> {
        let mut all = self.outputs.lock();
        for ((all, part), row_bytes) in all.iter_mut().zip(outputs).zip(&self.row_bytes) {
            all[(first_row * row_bytes) as usize..][..part.len()].copy_from_slice(part);
        }
        Ok(())
    }
}
