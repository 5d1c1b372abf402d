//! One suite for every back end: each must give the plain reference's result, and the CPU's bytes.

mod keeping;
pub mod kmeans;
mod mixtures;
mod modes;
mod on_card;
mod sorting;
mod trading;
mod trial;

use trial::Trial;

use super::cuda::{Card, Context};
use super::gpu::Gpu;
use super::{EmulatedGpu, FileAccess, Pipeline, RealGpu};
use crate::device::Layout;
use crate::model::GpuModel;
use crate::store;
use crate::units::{Bytes, GIB};

const USUAL: [fn() -> Vec<Trial>; 6] =
    [kmeans::trials, kmeans::batches::trials, on_card::narrow_trials, mixtures::trials, modes::trials, sorting::trials];

fn conforms<G: Gpu + 'static>(trials: &[fn() -> Vec<Trial>], model: &GpuModel, gpu: impl Fn() -> G) {
    trials.iter().for_each(|trials| passes(trials(), model, &gpu));
}

/// Two thirds of the rows stay on the card, and the rest stream in awkward chunks.
fn passes<G: Gpu + 'static>(trials: Vec<Trial>, model: &GpuModel, gpu: impl Fn() -> G) {
    for trial in trials {
        let [chunk_rows, resident_capacity] =
            [trial.rows() / 2 + 1, trial.rows() * 2 / 3].map(|rows| rows.next_multiple_of(trial.granule));
        let layout = Layout { resident_capacity, memory: trial.memory, ..Layout::streaming(Bytes(GIB), chunk_rows) };
        let outcome = trial.on(Box::new(Pipeline::new(gpu(), model.clone(), layout)));
        assert!(outcome == trial.on_cpu(), "{} differs from the CPU's result", trial.name);
    }
}

/// One multiprocessor of a T4 that passes for another generation, and so gets that generation's kernels.
fn generation(capability: &str) -> GpuModel {
    t4_with(
        &format!("compute_capability: '{capability}', shared_per_multiprocessor: 64KiB, shared_per_block: 64KiB"),
        1,
    )
}

fn t4_with(values: &str, sms: u32) -> GpuModel {
    let figures = format!("[{{origin: borrowed, source: a test, values: {{{values}}}}}]");
    let file = store::parse_yaml(&format!("{{format: 1, name: test, borrows_from: t4, figures: {figures}}}")).unwrap();
    GpuModel::from_file(file).unwrap().partition(sms).unwrap()
}

#[test]
fn an_emulated_hopper_conforms() {
    conforms(&USUAL, &GpuModel::built_in("h100").unwrap().partition(1).unwrap(), EmulatedGpu::default);
}

#[test]
fn an_emulated_hopper_conforms_with_many_centres() {
    let model = GpuModel::built_in("h100").unwrap().partition(1).unwrap();
    conforms(&[kmeans::trials_with_many_centres, kmeans::hopper::trials], &model, EmulatedGpu::default);
}

#[test]
fn an_emulated_hopper_conforms_with_bounds() {
    conforms(
        &[kmeans::trials_with_bounds],
        &GpuModel::built_in("h100").unwrap().partition(1).unwrap(),
        EmulatedGpu::default,
    );
}

#[test]
fn an_emulated_ampere_conforms_with_many_centres() {
    conforms(&[kmeans::trials_with_many_centres], &like_ampere(), EmulatedGpu::default);
}

/// With Hopper's shared memory, so that it has every size of the wide kernel's tile.
fn like_ampere() -> GpuModel {
    t4_with(
        "compute_capability: '8.0', shared_per_multiprocessor: 228KiB, shared_per_block: 227KiB, l1_and_shared_size: 256KiB",
        1,
    )
}

#[test]
fn an_emulated_turing_conforms() {
    conforms(&USUAL, &generation("7.5"), EmulatedGpu::default);
}

#[test]
fn an_emulated_volta_conforms() {
    conforms(&USUAL, &generation("7.0"), EmulatedGpu::default);
}

/// The choice of kernels depends only on the architecture, so the card needs no model of its own.
fn like_this_card(card: &Card) -> GpuModel {
    t4_with(&format!("compute_capability: '{}.{}'", card.compute_capability.0, card.compute_capability.1), 2)
}

fn conforms_on_the_real_card(trials: Vec<Trial>) {
    let card = Card::at(0).unwrap();
    let context = Context::whole(card).unwrap();
    passes(trials, &like_this_card(card), || RealGpu::alone(&context).with_file_access(FileAccess::Pin));
}

/// Also with the kernels that older cards get.
#[test]
#[ignore = "needs a GPU"]
fn the_real_card_conforms() {
    let card = Card::at(0).unwrap();
    let context = Context::whole(card).unwrap();
    let own = like_this_card(card);
    let older = ["7.5", "7.0"].map(generation).into_iter().chain([like_ampere()]);
    let trials = [&USUAL[..], &[kmeans::trials_with_many_centres, kmeans::trials_with_bounds, kmeans::hopper::trials]];
    let models = older.filter(|older| older.compute_capability() < own.compute_capability()).chain([own.clone()]);
    let gpu = || RealGpu::alone(&context).with_file_access(FileAccess::Pin);
    // Side by side, since the driver takes up to a second to compile a kernel.
    std::thread::scope(|scope| {
        for model in models {
            for (trials, model) in trials.concat().into_iter().zip(std::iter::repeat(model)) {
                scope.spawn(move || conforms(&[trials], &model, gpu));
            }
        }
    });
}
