//! The labels that every clustering writes.

use std::ops::Range;
use std::sync::Arc;

use super::{Collect, Setting};
use crate::data::{ArrayWriter, LABELS};
use crate::error::Result;
use crate::launch::Scalar;
use bytes::Bytes;

pub const LABEL_BYTES: u64 = size_of::<i32>() as u64;

/// Writes a stage's first output.
#[derive(Clone)]
pub struct LabelFile {
    pub file: Arc<ArrayWriter>,
    /// Where the stage's rows begin in the file.
    pub first_row: u64,
    /// What to write for each label, where that is not the label itself.
    pub numbers: Option<Arc<[i32]>>,
}

impl LabelFile {
    pub fn create(setting: &Setting, rows: u64) -> Result<Self> {
        Ok(Self { file: Arc::new(setting.share(LABELS, Scalar::I32, &[rows])?), first_row: 0, numbers: None })
    }
}

impl Collect for LabelFile {
    fn collect(&self, Range { start: first_row, .. }: Range<u64>, outputs: &[Bytes]) -> Result<()> {
        let Some(numbers) = &self.numbers else { return self.file.write(self.first_row + first_row, &outputs[0]) };
        let number = |label: i32| usize::try_from(label).map_or(label, |label| numbers[label]);
        let labels = Vec::from_iter(outputs[0].as_chunks().0.iter().map(|label| number(i32::from_le_bytes(*label))));
        self.file.write(self.first_row + first_row, bytemuck::cast_slice(&labels))
    }
}
