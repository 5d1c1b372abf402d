//! Our streaming and latency probes, estimated on built-in models, beside what others measured on such cards.
//!
//! The figures are from the tables of github.com/RRZE-HPC/gpu-benches and github.com/sitar-lab/NeuSight.
//! `microbench/published.py` compares with all of them.

use std::process::Command;

use serde_json::Value;

const TOLERANCE: f64 = 0.15;
const MIB: u64 = 1 << 20;
/// Where the estimator puts a launch's first buffer. A chase needs it to fill that buffer with pointers.
const FIRST_BUFFER: u64 = 8 << 42;

/// `values` are the probe's `steps`, `mask` and `shape`.
fn seconds(model: &str, launch: &str, data: &str, values: [u64; 3]) -> f64 {
    let values = values.map(|value| format!("--arg u32={value}")).join(" ");
    let line =
        format!("estimate kernels/ptx/probes/{launch} --device {model} --arg {data} --arg u64[3] {values} --json");
    let output = Command::new(env!("CARGO_BIN_EXE_warpplan")).args(line.split(' ')).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let estimate = &serde_json::from_slice::<Value>(&output.stdout).unwrap()["estimates"][0];
    estimate["seconds"].as_f64().unwrap() - estimate["launch_overhead_seconds"].as_f64().unwrap()
}

/// Of 2 GiB of traffic, which wraps around the region.
fn gigabytes_a_second(model: &str, (kernel, arrays): (&str, u64), region: u64) -> f64 {
    let launch = format!("{kernel}.ptx --grid {} --block 256", 2048 * MIB / arrays / 4096);
    2048e-9 * MIB as f64 / seconds(model, &launch, &format!("u32[{}]", region / 4), [1, region - 1, region / arrays])
}

/// Of a load, from the difference of two chases that are 256 loads apart.
fn nanoseconds(model: &str, pointers: &str) -> f64 {
    let (launch, data) = ("chase_l2.ptx --grid 1 --block 32", format!("u64[{MIB}]={pointers}"));
    1e9 * (seconds(model, launch, &data, [24, 0, 32]) - seconds(model, launch, &data, [8, 0, 32])) / 256.0
}

fn assert_agrees(published: &[(&str, f64)], estimate: impl Fn(&str) -> f64) {
    for (model, published) in published {
        let estimate = estimate(model);
        assert!((estimate / published - 1.0).abs() < TOLERANCE, "{model}: {estimate}, and {published} is published");
    }
}

#[test]
fn l2_streams_as_published() {
    let published = [("v100", 2439.0), ("a100-80gb", 5446.0), ("l40s", 5701.0), ("h100-pcie", 7023.0)];
    assert_agrees(&published, |model| gigabytes_a_second(model, ("stream_read", 4), 2 * MIB));
}

#[test]
fn dram_copies_as_published() {
    let published = [("t4", 244.0), ("l4", 233.0), ("v100", 829.0), ("a100-40gb", 1356.0)];
    assert_agrees(&published, |model| gigabytes_a_second(model, ("stream_copy", 2), 2048 * MIB));
}

#[test]
fn loads_take_as_long_as_published() {
    let in_l2 = [("a100-40gb", 151.0), ("rtx-a6000", 144.0), ("gh200", 142.0)];
    assert_agrees(&in_l2, |model| nanoseconds(model, &FIRST_BUFFER.to_string()));
    let in_dram = [("v100", 314.0), ("a100-40gb", 407.0), ("l40s", 251.0), ("gh200", 346.0)];
    assert_agrees(&in_dram, |model| nanoseconds(model, &format!("iota({},8)", FIRST_BUFFER + 128)));
}
