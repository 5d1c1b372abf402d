//! Holds the estimator against the times and counters in `tests/measured` and `tests/harder`.

use std::fs;
use std::process::Command;

use rayon::prelude::*;
use serde::Deserialize;
use serde_json::{Map, Value};

#[derive(Deserialize)]
struct Case {
    id: String,
    ptx: String,
    kernel: String,
    grid: [u32; 3],
    block: [u32; 3],
    shared: u32,
    registers: u32,
    args: Vec<String>,
    #[serde(default)]
    flags: Vec<String>,
    seconds: Map<String, Value>,
    #[serde(default)]
    counters: Map<String, Value>,
}

/// What the estimator is given besides the launch.
#[derive(Clone, Copy, PartialEq)]
enum Help {
    None,
    Registers,
    Toolkit,
}

/// A case, with an estimate for each device that it was measured on, in that order.
type Scored = (Case, Vec<Value>);

fn scored(folder: &str, help: Help) -> Vec<Scored> {
    let estimate = |case: Case| {
        let shape = |[x, y, z]: [u32; 3]| format!("{x},{y},{z}");
        let mut command = Command::new(env!("CARGO_BIN_EXE_warpplan"));
        command
            .args(["estimate", &format!("tests/{folder}/{}", case.ptx), "--kernel", &case.kernel, "--json"])
            .args(["--grid", &shape(case.grid), "--block", &shape(case.block), "--shared", &case.shared.to_string()])
            .args(&case.flags)
            .args(case.args.iter().flat_map(|arg| ["--arg", arg]))
            .args(case.seconds.keys().flat_map(|device| ["--device", device]));
        if help != Help::None {
            command.args(["--registers", &case.registers.to_string()]);
        }
        if help != Help::Toolkit {
            command.envs(["PATH", "CUDA_HOME", "WARPPLAN_SASS_TOOLS"].map(|name| (name, "nowhere")));
        }
        let output = command.output().unwrap();
        assert!(output.status.success(), "{}: {}", case.id, String::from_utf8_lossy(&output.stderr));
        (case, serde_json::from_slice::<Value>(&output.stdout).unwrap()["estimates"].as_array().unwrap().clone())
    };
    let text = fs::read_to_string(format!("tests/{folder}/cases.jsonl")).unwrap();
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect::<Vec<_>>()
        .into_par_iter()
        .map(estimate)
        .collect()
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

fn error(estimated: &Value, measured: &Value) -> f64 {
    (number(estimated) / number(measured) - 1.0).abs()
}

fn mean(errors: &[f64]) -> f64 {
    errors.iter().sum::<f64>() / errors.len() as f64
}

/// On each device, the mean error is at most `limit`, and at most `far` cases are more than 25% off.
fn assert_times(all: &[Scored], limit: f64, far: usize) {
    for (place, device) in all[0].0.seconds.keys().enumerate() {
        let errors: Vec<f64> =
            all.iter().map(|(case, row)| error(&row[place]["seconds"], &case.seconds[device])).collect();
        let ids: Vec<_> =
            all.iter().zip(&errors).filter(|(_, error)| **error > 0.25).map(|((case, _), _)| &case.id).collect();
        assert!(mean(&errors) <= limit, "{device}: the mean error is {:.1}%", 100.0 * mean(&errors));
        assert!(ids.len() <= far, "{device}: more than 25% off on {ids:?}");
    }
}

fn assert_count(all: &[Scored], count: &str, limit: f64) {
    let counted = all.iter().filter(|(case, _)| case.counters[count] != 0);
    let errors: Vec<f64> = counted.map(|(case, row)| error(&row[0]["counts"][count], &case.counters[count])).collect();
    assert!(mean(&errors) <= limit, "{count}: the mean error is {:.1}%", 100.0 * mean(&errors));
}

#[test]
fn estimates_are_close_to_the_measured_times_and_counts() {
    let all = scored("measured", Help::Registers);
    assert_eq!((all.len(), all[0].1.len()), (56, 6));
    assert_times(&all, 0.07, 5);
    assert_count(&all, "warp_instructions", 0.05);
    assert_count(&all, "global_load_sectors", 0.01);
}

#[test]
fn with_no_toolkit_and_no_registers_estimates_stay_close() {
    assert_times(&scored("measured", Help::None), 0.08, 5);
    assert_times(&scored("harder", Help::None), 0.20, 6);
}

#[test]
#[ignore = "needs ptxas and nvdisasm of release 13"]
fn machine_code_gives_exact_counts_and_prices_spills() {
    let (open, harder) = (scored("measured", Help::Toolkit), scored("harder", Help::Toolkit));
    let lowered = open.iter().chain(&harder).filter(|(_, row)| row[0]["priced_from"] != "sass");
    assert_eq!(Vec::from_iter(lowered.map(|(case, _)| &case.id)), ["triton/mm_tma_device", "cuda/texture"]);
    assert_times(&open, 0.07, 5);
    assert_times(&harder, 0.11, 5);
    assert_count(&open, "warp_instructions", 0.002);
    assert_count(&open, "global_load_sectors", 0.002);

    let times = |(case, row): &Scored| (number(&row[0]["seconds"]), number(&case.seconds["h100"]));
    let mut tuned: Vec<_> = harder.iter().filter(|(case, _)| case.id.starts_with("tune_mm")).map(times).collect();
    tuned.sort_by(|a, b| a.0.total_cmp(&b.0));
    let rank = |time: f64| tuned.iter().filter(|(_, measured)| *measured < time).count() as f64;
    let squares: f64 =
        tuned.iter().zip(0..).map(|((_, measured), place)| (rank(*measured) - f64::from(place)).powi(2)).sum();
    assert!(tuned.iter().all(|(_, measured)| tuned[0].1 <= 1.05 * measured), "the first is not the best: {tuned:?}");
    assert!(1.0 - 6.0 * squares / (16.0 * 255.0) >= 0.9, "the rank correlation is low: {tuned:?}");

    let is_inside = |(case, row): &&Scored| {
        let (range, measured) = (&row[0]["range_seconds"], number(case.seconds.values().next().unwrap()));
        (number(&range[0])..=number(&range[1])).contains(&measured)
    };
    assert!(100 * open.iter().chain(&harder).filter(is_inside).count() >= 85 * (open.len() + harder.len()));
}

#[test]
#[ignore = "needs nvdisasm"]
fn a_cubin_is_estimated_as_the_ptx_that_it_came_from() {
    let run = |file: &str, device: &str| {
        let launch =
            "--grid 264 --block 64 --arg u32[9999]=5 --arg u32[65] --arg i64=9999 --arg i32=7 --arg i16=1 --json";
        Command::new(env!("CARGO_BIN_EXE_warpplan"))
            .args(["estimate", file, "--device", device])
            .args(launch.split(' '))
            .output()
            .unwrap()
    };
    let [cubin, ptx] = ["tests/sass/sm_90.cubin", "tests/sass/mixed.ptx"]
        .map(|file| serde_json::from_slice::<Value>(&run(file, "h100").stdout).unwrap()["estimates"][0].clone());
    assert_eq!([&cubin["priced_from"], &ptx["priced_from"]], ["sass"; 2]);
    assert!(error(&cubin["seconds"], &ptx["seconds"]) < 0.01);
    assert!(String::from_utf8_lossy(&run("tests/sass/sm_90.cubin", "t4").stderr).contains("the cubin is for sm_90"));
}
