//! More values than a 32-bit index reaches, and more rows than a float32 sum can count.

use std::ops::Range;
use std::sync::Arc;

use super::from_start;
use crate::data::{Matrix, Shape, Source};
use crate::device::Layout;
use crate::device::cuda::{Card, Context};
use crate::device::{Cpu, Device, Pipeline, RealGpu};
use crate::error::Result;
use crate::launch::Scalar;
use crate::model::GpuModel;
use crate::units::{Bytes, GIB};
use crate::workload::kmeans::CENTRES;

const DIMS: usize = 128;
/// The rows that hold the first 2^31 values. They are near 0, and the others near 100.
const NEAR: u64 = (1 << 31) / DIMS as u64;
const ROWS: u64 = NEAR + 1000;

/// Every value of a row is its cluster's mean, plus or minus a half.
struct TwoClusters;

impl Source for TwoClusters {
    fn name(&self) -> String {
        "two clusters".into()
    }

    fn shape(&self) -> Shape {
        Shape { rows: ROWS, dims: DIMS, element: Scalar::F32 }
    }

    fn read(&self, rows: Range<u64>, bytes: &mut [u8]) -> Result<()> {
        let lines = [-0.5f32, 0.5, 99.5, 100.5].map(|value| [value; DIMS]);
        for (row, bytes) in rows.zip(bytes.chunks_mut(size_of_val(&lines[0]))) {
            bytes.copy_from_slice(bytemuck::cast_slice(&lines[2 * usize::from(row >= NEAR) + row as usize % 2]));
        }
        Ok(())
    }
}

fn is_exact_on(device: Box<dyn Device>, iterations: u32) {
    let two_rows = |first, second| [[first; DIMS], [second; DIMS]].concat();
    let start = Matrix { dims: DIMS, values: two_rows(1.0, 90.0) };
    let outcome = from_start("two clusters", Arc::new(TwoClusters), &start, iterations).on(device);
    assert_eq!(outcome.values(CENTRES), two_rows(0.0, 100.0));
    assert_eq!(outcome.summary.inertia, Some(ROWS as f64 * DIMS as f64 / 4.0));
    assert!(outcome.labels().into_iter().zip(0..).all(|(label, row)| label == usize::from(row >= NEAR)));
}

#[test]
fn the_cpu_is_exact() {
    is_exact_on(Box::new(Cpu::new(4, &Default::default()).unwrap()), 1);
}

/// All rows are resident in the second iteration, so that one launch indexes them all.
#[test]
#[ignore = "needs a GPU with 12 GiB"]
fn the_real_card_is_exact() {
    let card = Card::at(0).unwrap();
    let model = GpuModel::of_product(&card.name).unwrap_or_else(|| GpuModel::built_in("t4").unwrap());
    let layout = Layout { resident_capacity: ROWS, ..Layout::streaming(Bytes(11 * GIB), 1 << 16) };
    is_exact_on(Box::new(Pipeline::new(RealGpu::alone(&Context::whole(card).unwrap()), model, layout)), 2);
}
