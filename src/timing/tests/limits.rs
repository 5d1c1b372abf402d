//! Occupancy, launches that cannot run, and models at their extremes.

use crate::model::{Architecture, ComputeCapability};
use crate::timing::lower::SCHEDULERS;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{assert_near, case};
use crate::model::{Figures, GpuModel, Group, Origin};
use crate::timing::{OccupancyLimit, Resource};

/// Touches every part of the simulator.
const BUSY: &str = "mad.wide.u32 at, t, 40, base; mov.u32 i, 0; mov.u32 r1, tile;
    TOP: ld.global.u32 r0, [at]; st.shared.u32 [r1], r0; bar.sync 0; red.global.add.u32 [at+4], i;
    rcp.rn.f64 d0, d0; st.global.f64 [at+8], d0; add.u32 i, i, 1; setp.lt.u32 p, i, n; @p bra TOP;";

#[test]
fn occupancy_is_that_of_the_scarcest_resource() {
    use OccupancyLimit::*;
    let cases = [
        ("h100", 256, 32, 0, 8, Threads),
        ("h100", 32, 32, 0, 32, Blocks),
        ("h100", 256, 33, 0, 6, Registers),
        ("h100", 96, 168, 0, 4, Registers),
        ("h100", 128, 32, 100_000, 2, SharedMemory),
        ("rtx4090", 1024, 32, 0, 1, Threads),
        ("t4", 256, 32, 40_000, 1, SharedMemory),
    ];
    for (model, threads, registers, shared, blocks, limit) in cases {
        let case =
            case("").on(model).shape(1, threads).registers(registers).with(|case| case.launch.shared_bytes = shared);
        let occupancy = case.estimate().occupancy;
        assert_eq!((occupancy.blocks, occupancy.limit), (blocks, limit), "{model} {threads} {registers} {shared}");
    }
}

#[test]
fn a_launch_that_cannot_run_names_the_limit() {
    assert!(case("").shape(1, 1024).registers(65).refusal().contains("65536 registers"));
    assert!(case("").registers(256).refusal().contains("1 to 255 registers"));
    assert!(case("").registers(0).refusal().contains("1 to 255 registers"));
    assert!(case("").on("t4").with(|case| case.launch.shared_bytes = 70_000).refusal().contains("the limit is 65536"));
    assert!(case("").with(|case| case.options.carveout = Some(101)).refusal().contains("0 to 100"));
}

#[test]
fn empty_blocks_are_bound_by_the_rate_at_which_they_start() {
    let case = case("").shape(2_000_000_000, 64);
    assert_near(case.cycles(), 2e9 * case.model.figures().block_interval.0, 0.02);
    assert_eq!(case.estimate().bottleneck, Resource::BlockLaunch);
}

#[test]
fn an_estimate_says_so_when_its_model_was_not_measured() {
    for name in GpuModel::built_in_names() {
        let estimate = case(BUSY).count(20).shape(1000, 128).on(name).estimate();
        let says_so = estimate.assumptions.iter().any(|each| each.contains("not measured"));
        let is_ours = ["h100", "h200"].contains(&name);
        assert_eq!((estimate.model_measured, says_so), (is_ours, !is_ours), "{name}");
        assert_near(estimate.lines.iter().map(|line| line.seconds.0).sum(), estimate.kernel_seconds().0, 1e-6);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_model_is_refused_or_gives_a_finite_time(changes in prop::collection::btree_map(0..Figures::NAMES.len(), -4..6, 1..4)) {
        let known = GpuModel::built_in("h100").unwrap();
        let spelled = known.figures().spelled();
        let change = |(index, power): (usize, i32)| {
            let (name, text) = &spelled[index];
            let unit = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
            let number: f64 = text[..text.len() - unit.len()].parse().unwrap();
            (name.to_string(), format!("{}{unit}", if power == -4 { 0.0 } else { number * 8f64.powi(power) }))
        };
        let group = Group { origin: Origin::Datasheet, source: String::new(), values: changes.into_iter().map(change).collect() };
        let file = crate::model::ModelFile { borrows_from: Some("h100".into()), figures: vec![group], ..known.file().clone() };
        if let Ok(model) = GpuModel::from_file(file)
            && let Ok(estimate) = case(BUSY).count(5).shape(200, 64).with(|case| case.model = model).attempt()
        {
            prop_assert!(estimate.kernel_seconds().0 > 0.0 && estimate.seconds.0.is_finite());
            prop_assert!(estimate.utilisation.iter().all(|each| (0.0..=100.0).contains(&each.percent_of_peak)));
        }
    }
}

#[test]
fn the_simulator_has_as_many_schedulers_as_every_architecture() {
    for capability in (70..200).map(|number| ComputeCapability::new(number / 10, number % 10)) {
        assert_eq!(Architecture::of(capability).schedulers, SCHEDULERS as u64, "{capability}");
    }
}
