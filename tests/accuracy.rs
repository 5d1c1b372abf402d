//! Holds the estimator against the times and counters in `tests/measured` and the folders like it.

use std::collections::BTreeSet;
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
    some_scored(folder, help, |_| true)
}

fn some_scored(folder: &str, help: Help, is_wanted: impl Fn(&str) -> bool) -> Vec<Scored> {
    let estimate = |case: Case| {
        let shape = |[x, y, z]: [u32; 3]| format!("{x},{y},{z}");
        let mut command = Command::new(env!("CARGO_BIN_EXE_warpplan"));
        command
            .current_dir(format!("tests/{folder}"))
            .args(["estimate", &case.ptx, "--kernel", &case.kernel, "--json"])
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
    let mut cases = Vec::from_iter(text.lines().map(|line| serde_json::from_str::<Case>(line).unwrap()));
    cases.retain(|case| is_wanted(&case.id));
    // Only the devices that all of them were measured on.
    let devices = |case: &Case| BTreeSet::from_iter(case.seconds.keys().cloned());
    let common = cases.iter().map(devices).reduce(|all, own| &all & &own).unwrap();
    cases.iter_mut().for_each(|case| case.seconds.retain(|device, _| common.contains(device)));
    cases.into_par_iter().map(estimate).collect()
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

fn assert_ranges(all: &[Scored]) {
    let is_inside = |(case, row): &&Scored| {
        let (range, measured) = (&row[0]["range_seconds"], number(case.seconds.values().next().unwrap()));
        (number(&range[0])..=number(&range[1])).contains(&measured)
    };
    assert!(100 * all.iter().filter(is_inside).count() >= 85 * all.len());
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
    assert_eq!(Vec::from_iter(lowered.map(|(case, _)| &case.id)), [""; 0]);
    assert_times(&open, 0.06, 5);
    assert_times(&harder, 0.10, 5);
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

    assert_ranges(&Vec::from_iter(open.into_iter().chain(harder)));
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

#[test]
#[ignore = "needs ptxas and nvdisasm of release 13"]
fn the_kernels_of_frameworks_and_applications_are_followed_and_close() {
    for (folder, limit, far) in [("frameworks", 0.08, 5), ("applications", 0.10, 4)] {
        // The kernels of these two libraries are their own code, and so are not kept here.
        let all = some_scored(folder, Help::Toolkit, |id| !id.starts_with("cub/") && !id.starts_with("cupy/"));
        let lowered = all.iter().filter(|(_, row)| row[0]["priced_from"] != "sass");
        assert_eq!(Vec::from_iter(lowered.map(|(case, _)| &case.id)), [""; 0]);
        assert_times(&all, limit, far);
    }
}

#[test]
fn each_mechanism_matches_the_pattern_that_isolates_it() {
    let patterns = [
        ("stream_b16_r0_w1_u1/128MiB-b256", 0.05),
        ("stream_b16_r1_w1_u1/32MiB-in-place", 0.1),
        ("stream_b4_r1_w0_u1/128MiB-b256", 0.1),
        ("strips_read/sparse-4of128", 0.1),
        ("strips_write/sparse-4of128", 0.1),
        ("strips_write/dense-8of32768", 0.2),
        ("bursts_16/g1-b32-step1-512MiB", 0.12),
        ("straight_3072/g4224-b256", 0.1),
        ("idle/cluster4-shared200000", 0.05),
        ("sleeps/600", 0.05),
        ("fences/g132-b256-writes0", 0.1),
    ];
    let limit_of = |id: &str| patterns.iter().find(|(known, _)| *known == id).map(|(_, limit)| *limit);
    let all = some_scored("patterns", Help::Registers, |id| limit_of(id).is_some());
    assert_eq!(all.len(), patterns.len());
    let errors = all.iter().map(|(case, row)| (&case.id, error(&row[0]["seconds"], &case.seconds["h100"])));
    assert_eq!(Vec::from_iter(errors.filter(|(id, error)| Some(*error) > limit_of(id))), []);
}

#[test]
#[ignore = "needs ptxas and nvdisasm of release 13"]
fn each_architectures_machine_code_stores_what_its_ptx_does() {
    let all = ["t4", "a100-80gb", "rtx4090", "h100", "b200", "rtx5090"];
    let textures = "--arg texture(f32[4,32]=iota(0,1)) --arg texture(u32[64]=iota(5,2)) --arg u32[4096]";
    // A map for `im2col` of 2 images of 5 x 7 pixels with 4 channels, as a driver encodes it.
    let map = "packed{u32[280]=iota(0,1),u32=305,u32=1,u32=7,u32=35,2*u32=0,u32=3,u32=6,u32=4,u32=1,u32=0,u32=50331648,\
        u32=4294967295,u32=31}";
    for (file, kernel, launch, devices) in [
        ("features", "fetch", &*format!("--grid 1 --block 32 {textures}"), &all[..]),
        ("features", "rows", "--grid 1 --block 32 --arg u32[8000] --arg i64=1000 --arg i32=3", &all),
        ("features", "halves", "--grid 1 --block 32 --arg f16[64]=iota(0,0.1) --arg u32[8000] --arg f32=0", &all),
        ("hopper", "bulk", "--grid 1 --block 1 --arg f32[1024]=iota(0,1) --arg f32[1024] --arg u32=2048", &all[3..]),
        ("hopper", "leader", "--grid 1,6 --block 1 --arg u32[1024] --arg u32=10", &all[3..]),
        ("hopper", "window", &format!("--grid 1 --block 1 --arg {map} --arg u32[4096] --arg u16=2"), &all[3..]),
    ] {
        let run = |tools: &[(&str, &str)]| {
            let output = Command::new(env!("CARGO_BIN_EXE_warpplan"))
                .args(["estimate", &format!("tests/sass/{file}.ptx"), "--kernel", kernel, "--json"])
                .args(launch.split(' '))
                .args(devices.iter().flat_map(|device| ["--device", device]))
                .envs(tools.iter().copied())
                .output()
                .unwrap();
            serde_json::from_slice::<Value>(&output.stdout).unwrap()["estimates"].as_array().unwrap().clone()
        };
        for (sass, ptx) in run(&[]).iter().zip(run(&[("WARPPLAN_SASS_TOOLS", "nowhere")])) {
            assert_eq!(sass["priced_from"], "sass", "{kernel}: {sass}");
            assert!(number(&ptx["counts"]["global_store_sectors"]) > 10.0, "{kernel}: {ptx}");
            for count in ["global_load_sectors", "global_store_sectors"] {
                assert_eq!(sass["counts"][count], ptx["counts"][count], "{kernel} on {}: {count}", sass["device"]);
            }
        }
    }
}

#[test]
#[ignore = "needs ptxas and nvdisasm of release 13"]
fn plans_and_estimates_of_built_in_workloads_use_machine_code_and_runs_never_wait_for_it() {
    let folder = tempfile::tempdir().unwrap();
    let call = |line: &str, tools: &[(&str, &str)]| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_warpplan"));
        command.current_dir(&folder).env("WARPPLAN_CACHE", "cache").envs(tools.iter().copied());
        let output = command.args(line.split(' ')).arg("--json").output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice::<Value>(&output.stdout).unwrap()
    };
    // A product of matrices steers the first two, and the second sets up its barriers in a loop over the lanes.
    for work in ["kmeans --dims 7 -k 30", "kmeans --dims 28 -k 200", "gmm --dims 3 -k 4"] {
        let estimate = &call(&format!("estimate {work} --rows 1e5 --device h200"), &[])["estimates"][0];
        assert_eq!(estimate["priced_from"], "sass", "{estimate}");
    }

    fs::write(
        folder.path().join("rows.txt"),
        String::from_iter((0..500).map(|row| format!("{} {}\n", row % 31, row % 7))),
    )
    .unwrap();
    let work = "gmm rows.txt -k 2 --max-iter 1 --n-init 1 --device sim:h200";
    let card = |line: &str, tools: &[(&str, &str)]| call(&line.replace("WORK", work), tools)["devices"][0].take();
    // Whatever the others have left in the cache, each gives what it did at first.
    let each = || {
        [
            card("run WORK --out out --overwrite", &[]),
            card("plan WORK", &[]),
            card("plan WORK", &[("WARPPLAN_SASS_TOOLS", "nowhere")]),
        ]
    };
    let first = each();
    assert_eq!(first.each_ref().map(|card| &card["priced_from"]), ["ptx", "sass", "ptx"]);
    assert_eq!(first[0]["compute_seconds"], first[2]["compute_seconds"]);
    assert_eq!(each(), first);
}
