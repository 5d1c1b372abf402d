//! Mini-batches, whose rows are packed by the card where they are resident and by the host where they stream.

use std::sync::Arc;

use crate::data::{self, ArrayWriter, Batch, Shape, Source, Table};
use crate::device::conformance::on_card::on_host;
use crate::device::conformance::{Trial, conforms_on_the_real_card};
use crate::device::{EmulatedGpu, Gpu};
use crate::launch::{Arg, Scalar};
use crate::random::Draws;
use crate::workload::Request;
use crate::workload::kmeans::{Algorithm, Init, Options};

pub fn trial(name: &str, rows: Arc<dyn Source>, clusters: usize, epochs: f64) -> Trial {
    let options = Options { algorithm: Algorithm::Minibatch, epochs: Some(epochs), ..Options::new(clusters) };
    Trial::new(&format!("mini-batches, {name}"), rows, 1, |_| {
        Request::Kmeans(Options { init: Init::Random, ..options })
    })
}

pub fn blobs(rows: u64, dims: usize, element: Scalar) -> Arc<dyn Source> {
    Arc::new(Table::blobs(Shape { rows, dims, element }, 6, 5.0, Draws::new(3)))
}

/// One for each size of the words that are packed.
pub fn trials() -> Vec<Trial> {
    vec![
        trial("blobs", blobs(2500, 3, Scalar::F32), 6, 1.3),
        trial("blobs", blobs(1100, 2, Scalar::F64), 4, 1.0).weighted(|row| (row % 4) as f64 / 2.0),
        trial("bytes", on_host(Scalar::U8, [1100, 3]), 2, 1.0).crowded(),
        trial("halves", on_host(Scalar::F16, [1100, 1]), 2, 1.0).crowded(),
    ]
}

#[test]
fn a_card_gathers_the_bundles_of_strata_that_share_a_draw() {
    let batch = Batch { draws: Draws::new(1), period: 7, turn: 5, bundle_rows: 4, strata_a_draw: 8 };
    let (rows, indices, mut gpu) = (Vec::from_iter(30..1000u32), batch.among(&(30..1000)), EmulatedGpu::default());
    let [from, to] = ["rows", "batch"].map(|name| gpu.allocate(name, 4000).unwrap());
    gpu.upload(0, from, bytemuck::cast_slice(&rows)).unwrap();
    gpu.launch(0, &data::gathering(batch, indices.clone(), 4, (Arg::value(from), 30), Arg::value(to)), &[]).unwrap();
    gpu.download(0, &Vec::from_iter(Some(to..to + 4 * (indices.end - indices.start)))).unwrap();
    let expected = Vec::from_iter(indices.map(|index| batch.row(index) as u32));
    assert_eq!(bytemuck::cast_slice::<_, u32>(&gpu.finish(0).unwrap()), expected);
}

/// Only batches of over 2^18 rows have bundles, and those are too many to emulate.
#[test]
#[ignore = "needs a GPU"]
fn the_real_card_takes_strided_batches_from_a_pinned_file() {
    let (folder, rows) = (tempfile::tempdir().unwrap(), Table::read(&*blobs(2_300_001, 19, Scalar::F32)).unwrap());
    let path = folder.path().join("rows.npy");
    let file = ArrayWriter::create(&path, Scalar::F32, &[rows.shape().rows, 19]).unwrap();
    file.write(0, rows.bytes()).and_then(|()| file.flush()).unwrap();
    conforms_on_the_real_card(vec![trial("bundles", data::open(&path).unwrap(), 6, 30.0)]);
}
