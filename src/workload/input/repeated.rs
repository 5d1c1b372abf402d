//! Weighted rows as plain ones, each repeated in proportion to its weight. Starts and samples are drawn from these.

use std::ops::Range;
use std::sync::Arc;

use crate::data::{AlignedBytes, Origin, Room, Shape, Source, SpillArray, Weights};
use crate::error::Result;

/// Whole weights are taken as they are while that gives up to this many rows, or so many times the data's own.
const PLENTY: u64 = 1 << 20;
const MOST_GROWTH: u64 = 4;
/// Other weights are rounded so that a row has this many copies on average, within `PLENTY`.
const USUAL_COPIES: u64 = 64;

pub struct Repeated {
    rows: Arc<dyn Source>,
    /// Where each row's copies end.
    ends: SpillArray<u64>,
}

impl Repeated {
    /// There are at least `least` copies, if the data has so many rows. Without weights, these are the rows themselves.
    pub fn of(
        rows: &Arc<dyn Source>,
        weights: Option<&Weights>,
        least: u64,
        room: &Arc<Room>,
    ) -> Result<Arc<dyn Source>> {
        let Some(weights) = weights else { return Ok(rows.clone()) };
        let count = rows.shape().rows;
        let is_exact =
            weights.lowest_bit >= 0 && (least as f64..=PLENTY.max(MOST_GROWTH * count) as f64).contains(&weights.total);
        let copies = if is_exact { weights.total } else { (USUAL_COPIES * count).min(PLENTY.max(count)) as f64 };
        let (mut ends, mut sum) = (SpillArray::zeroed(count as usize, room)?, 0.0);
        for (end, weight) in ends.iter_mut().zip(weights.all()) {
            sum += weight;
            *end = (sum * (copies / weights.total)).round() as u64;
        }
        Ok(Arc::new(Self { rows: rows.clone(), ends }))
    }

    fn row_of(&self, copy: u64) -> u64 {
        self.ends.partition_point(|end| *end <= copy) as u64
    }
}

impl Source for Repeated {
    fn name(&self) -> String {
        self.rows.name()
    }

    fn shape(&self) -> Shape {
        Shape { rows: self.ends.last().copied().unwrap_or(0), ..self.rows.shape() }
    }

    fn read(&self, mut copies: Range<u64>, bytes: &mut [u8]) -> Result<()> {
        let (shape, mut buffer) = (self.rows.shape(), AlignedBytes::default());
        let mut places = bytes.chunks_mut(shape.row_bytes() as usize);
        while !copies.is_empty() {
            let first = self.row_of(copies.start);
            let block = self
                .rows
                .view(first..(self.row_of(copies.end - 1) + 1).min(first + shape.block_rows()), &mut buffer)?;
            for (row, end) in block.chunks(shape.row_bytes() as usize).zip(&self.ends[first as usize..]) {
                let count = copies.end.min(*end) - copies.start;
                places.by_ref().take(count as usize).for_each(|place| place.copy_from_slice(row));
                copies.start += count;
            }
        }
        Ok(())
    }

    fn origin(&self) -> Option<&Origin> {
        self.rows.origin()
    }
}
