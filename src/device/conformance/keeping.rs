//! What a card keeps from chunk to chunk and from pass to pass, which no result shows.

use std::sync::Arc;

use super::on_card::on_host;
use super::{Trial, conforms_on_the_real_card};
use crate::data::{KEPT_TYPES, Noise, Shape, Table};
use crate::device::chunks::memory_for;
use crate::device::faulty::{Call, Faulty, Flaw};
use crate::device::spans::Activity;
use crate::device::{Device, EmulatedGpu, Layout, Pipeline, WorkDone, WorkOrder};
use crate::error::Result;
use crate::launch::Scalar;
use crate::model::GpuModel;
use crate::random::Draws;
use crate::units::{Bytes, GIB, KIB};
use crate::workload::kmeans::{Init, Options};
use crate::workload::{Request, job};

/// Freeing a buffer waits for the kernels of all partitions of a real card.
#[test]
fn no_buffer_has_to_grow_for_the_second_half_of_a_halo() {
    let image = Arc::new(Noise::new(Shape { rows: 900, dims: 20, element: Scalar::F32 }));
    let smooth = |_: &_| Request::Job(job::Options::new("smooth", &["radius=9".into()]).unwrap());
    let (trial, model) = (Trial::new("smooth", image, 1, smooth), GpuModel::built_in("t4").unwrap());
    // Three lanes have an input and an output each, and the smaller memory has no room for slack beyond the halo.
    for memory in [Bytes(4096 * KIB), memory_for(3 * 2 * (64 + 18) * 80 + 200)] {
        let gpu = Faulty::passing_for_real(Flaw::Fails(Call::Free, 0));
        let card = Short(Pipeline::new(gpu, model.clone(), Layout::streaming(memory, 1)));
        assert!(trial.on(Box::new(card)) == trial.on_cpu());
    }
}

/// Takes 64 rows at a time.
struct Short<D>(D);

impl<D: Device> Device for Short<D> {
    fn run(&mut self, order: &WorkOrder) -> Result<WorkDone> {
        self.0.run(&WorkOrder { most_rows: 64, ..again(order) })
    }
}

#[test]
fn only_the_rows_that_leave_their_place_are_withdrawn() {
    let rows = Arc::new(Table::blobs(Shape { rows: 600, dims: 3, element: Scalar::F32 }, 2, 1.0, Draws::new(1)));
    let options = Options { init: Init::Random, n_init: Some(1), max_iter: 4, tol: 0.0, ..Options::new(5) };
    let trial = Trial::new("k-means", rows, 1, |_| Request::Kmeans(options));
    let layout = Layout { resident_capacity: 600, ..Layout::streaming(Bytes(GIB), 600) };
    let card = Pipeline::new(EmulatedGpu::default(), GpuModel::built_in("t4").unwrap(), layout);
    let launched = Arc::default();
    assert!(trial.on(Box::new(Watched(card, Arc::clone(&launched)))) == trial.on_cpu());
    // From the third pass on, a trial gives its last two thirds in another order. They are withdrawn first.
    assert_eq!(launched.lock()[1..4], [vec![600], vec![400, 300, 200, 100], vec![200, 300, 100]]);
}

/// Short enough for a sanitizer. The sums of few centres lie in shared memory, and those of many do not.
#[test]
#[ignore = "needs a GPU"]
fn the_real_card_withdraws_rows_of_every_type() {
    let trial = |element: Scalar, clusters| {
        let options = Options { init: Init::Random, n_init: Some(1), max_iter: 4, tol: 0.0, ..Options::new(clusters) };
        Trial::new(&element.to_string(), on_host(element, [3000, 36]), 1, |_| Request::Kmeans(options)).crowded()
    };
    let elements = KEPT_TYPES.into_iter().chain([Scalar::F32, Scalar::F64]);
    conforms_on_the_real_card(elements.flat_map(|element| [trial(element, 5), trial(element, 800)]).collect());
}

/// Notes the rows of each pass's launches.
struct Watched<D>(D, Arc<parking_lot::Mutex<Vec<Vec<u64>>>>);

impl<D: Device> Device for Watched<D> {
    fn run(&mut self, order: &WorkOrder) -> Result<WorkDone> {
        let done = self.0.run(&WorkOrder { traced: true, ..again(order) })?;
        let launches = done.spans.iter().filter(|span| span.activity == Activity::Kernels);
        self.1.lock().push(launches.map(|span| span.rows).collect());
        Ok(done)
    }
}

fn again(order: &WorkOrder) -> WorkOrder {
    WorkOrder::new(order.pass.clone(), order.collector.clone(), order.rows.clone(), order.recurring)
}
