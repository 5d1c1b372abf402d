//! The CUDA back end on several unlike cards. They are the stand-in driver's, and not hardware.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::jobs::desk_with_job;
use crate::stand_in::{Machine, cached, card};
use crate::support::{Desk, each, noise, tree};

const KMEANS: &str = "run kmeans rows.npy -k 4 --max-iter 3";
/// So that every card has rows, however few there are.
const ON_CARDS: &str = "--split even --out cards --overwrite";

/// A V100, a T4 with these further fields, an RTX 3090 and an H100.
fn unlike(t4: Value) -> Vec<Value> {
    vec![card("v100", json!({})), card("t4", t4), card("rtx3090", json!({})), card("h100", json!({}))]
}

fn pascal() -> Value {
    json!({"product": "Tesla P100", "capability": 60, "sms": 56, "memory_mib": 16384})
}

fn results(desk: &Desk, folder: &str) -> Vec<(PathBuf, Vec<u8>)> {
    let named = |(path, bytes): (PathBuf, _)| (PathBuf::from(path.file_name().unwrap()), bytes);
    let files = tree(&desk.path(folder)).into_iter().map(named);
    let files =
        Vec::from_iter(files.filter(|(name, _)| name.extension().is_some_and(|kind| kind == "npy" || kind == "tsv")));
    assert!(!files.is_empty());
    files
}

/// The devices of a report that took rows.
fn working(report: &Value) -> Vec<&str> {
    let devices = report["devices"].as_array().unwrap().iter().zip(each(report, "rows"));
    devices.filter(|(_, rows)| *rows > 0.0).map(|(device, _)| device["device"].as_str().unwrap()).collect()
}

fn incidents(report: &Value) -> Vec<&str> {
    report["incidents"].as_array().into_iter().flatten().map(|each| each["device"].as_str().unwrap()).collect()
}

fn run_on_cpu(desk: &Desk, line: &str) {
    desk.json(&format!("{line} --device cpu --out cpu --overwrite"));
}

/// Returns the report and the warnings.
fn same_as_cpu(desk: &Desk, machine: &Machine, line: &str) -> (Value, String) {
    let told = machine.json(&format!("{line} {ON_CARDS}"));
    assert!(results(desk, "cards") == results(desk, "cpu"), "{line}");
    told
}

/// On four unlike cards beside one that is too old, and again with one of the four failing after its first launch.
fn holds_on_unlike_cards(desk: &Desk, line: &str) {
    run_on_cpu(desk, line);
    let (report, warnings) =
        same_as_cpu(desk, &Machine::new(desk, &[unlike(json!({})), vec![pascal()]].concat()), line);
    assert_eq!((working(&report), incidents(&report)), (vec!["gpu:0", "gpu:1", "gpu:2", "gpu:3"], vec![]));
    assert!(warnings.contains("gpu:4 (Tesla P100) is left out"), "{warnings}");

    let failing = unlike(json!({"fault": {"call": "cuMemcpyDtoHAsync_v2", "at": 1}}));
    let (report, _) = same_as_cpu(desk, &Machine::new(desk, &failing), line);
    assert_eq!(incidents(&report), ["gpu:1"]);
}

#[test]
fn kmeans_and_predict() {
    let desk = Desk::with_blobs(1001, 5, 4);
    holds_on_unlike_cards(&desk, KMEANS);
    fs::rename(desk.path("cpu"), desk.path("model")).unwrap();
    holds_on_unlike_cards(&desk, "predict model rows.npy");
}

#[test]
fn mini_batches() {
    holds_on_unlike_cards(
        &Desk::with_blobs(2500, 5, 4),
        "run kmeans rows.npy -k 4 --algorithm minibatch --epochs 1 --n-init 1",
    );
}

/// Rows of 128 KiB are long enough to be copied straight from the pinned file.
#[test]
fn mini_batches_of_wide_rows_that_stream() {
    let (desk, line) = (
        Desk::with_blobs(24, 32768, 2),
        "run kmeans rows.npy -k 2 --algorithm minibatch --epochs 2 --init random --n-init 1",
    );
    run_on_cpu(&desk, line);
    let streaming = format!("{line} --device gpu:0,memory=6MiB");
    same_as_cpu(&desk, &Machine::new(&desk, &[card("v100", json!({}))]), &streaming);
    let failing = card("v100", json!({"fault": {"call": "cuMemcpy2DAsync_v2", "at": 1}}));
    let (report, _) = same_as_cpu(&desk, &Machine::new(&desk, &[failing]), &format!("{streaming} --device cpu"));
    assert_eq!(incidents(&report).len(), 1, "the cores packed every batch");
}

/// The cards keep some of their rows, and claim the rest from the backlog that they share with the CPU.
#[test]
fn devices_that_trade_rows_within_a_pass() {
    let desk = Desk::with_blobs(6001, 5, 4);
    let machine = Machine::new(&desk, &[card("t4", json!({})), card("h100", json!({}))]);
    let devices = "--device gpu:0,memory=48KiB --device gpu:1,memory=64KiB";
    for (line, more) in
        [("--max-iter 4", ""), ("--max-iter 4", "--device cpu"), ("--algorithm minibatch --epochs 1", "")]
    {
        let line = format!("run kmeans rows.npy -k 4 --n-init 1 {line}");
        run_on_cpu(&desk, &line);
        let (report, _) = machine.json(&format!("{line} {devices} {more} --out cards --overwrite"));
        assert!(results(&desk, "cards") == results(&desk, "cpu") && incidents(&report).is_empty(), "{line}");
        assert_eq!(each(&report, "rows").iter().sum::<f64>(), 6001.0);
    }
}

#[test]
fn gmm() {
    holds_on_unlike_cards(&Desk::with_blobs(1001, 2, 3), "run gmm rows.npy -k 3 --max-iter 2");
}

#[test]
fn mean_shift() {
    holds_on_unlike_cards(&Desk::with_blobs(1001, 2, 3), "run mean-shift rows.npy --bandwidth 0.4");
}

#[test]
fn td() {
    holds_on_unlike_cards(&Desk::with_blobs(1001, 2, 3), "run td rows.npy -k 3 --block-rows 300 --max-iter 2");
}

#[test]
fn mg() {
    holds_on_unlike_cards(&Desk::with_blobs(1001, 2, 3), "run mg rows.npy --bandwidth 0.4 --block-rows 300");
}

#[test]
fn sort() {
    holds_on_unlike_cards(&Desk::with_blobs(2001, 1, 7), "run sort rows.npy");
}

#[test]
fn a_direct_job() {
    holds_on_unlike_cards(&desk_with_job(), "run job.yaml rows.npy");
}

#[test]
fn a_loop() {
    let desk = Desk::with_blobs(300, 20, 7);
    holds_on_unlike_cards(&desk, "run heat rows.npy --set steps=4");
    let alone = Machine::new(&desk, &[card("t4", json!({}))]);
    assert_eq!(same_as_cpu(&desk, &alone, "run heat rows.npy --set steps=4").0["iterations"], 4);
}

#[test]
fn rows_that_are_stored_narrow() {
    let desk = Desk::new();
    desk.save("rows.npy", 5, &Vec::from_iter((0..5005).map(|index| (100.0 * noise(index)) as i16)));
    holds_on_unlike_cards(&desk, KMEANS);
}

#[test]
fn a_card_that_cannot_take_a_job_is_left_out() {
    let (desk, line) = (desk_with_job(), "run job.yaml rows.npy");
    desk.write("job.yaml", desk.text("job.yaml").replace("  - block:", "  - shared: 80000\n    block:"));
    run_on_cpu(&desk, line);
    let (report, warnings) = same_as_cpu(&desk, &Machine::new(&desk, &unlike(json!({}))), line);
    assert_eq!(working(&report), ["gpu:0", "gpu:2", "gpu:3"]);
    assert!(warnings.contains("gpu:1 is left out"), "{warnings}");
}

#[test]
fn mapreduce() {
    let desk = Desk::new();
    desk.write("text", String::from_iter((0..400).map(|word| format!("w{} ", word * word % 37))));
    holds_on_unlike_cards(&desk, "run word-count text");
}

#[test]
fn a_card_may_fail_at_any_call() {
    let desk = Desk::with_blobs(301, 2, 4);
    run_on_cpu(&desk, KMEANS);
    let calls = ["cuDeviceGetName", "cuDevicePrimaryCtxRetain", "cuMemHostRegister_v2", "cuModuleLoadDataEx"];
    for (call, at) in calls.into_iter().map(|call| (call, 1)).chain([("cuMemAlloc_v2", 2), ("cuLaunchKernel", 3)]) {
        let cards = [card("t4", json!({"fault": {"call": call, "at": at}})), card("v100", json!({}))];
        let (report, warnings) = same_as_cpu(&desk, &Machine::new(&desk, &cards), KMEANS);
        assert!(working(&report) == ["gpu:1"] && warnings.contains("ECC_UNCORRECTABLE"), "{call}: {warnings}");
    }
}

#[test]
fn a_fault_that_spreads_to_all_cards_ends_the_run_and_it_is_resumed() {
    let desk = Desk::with_blobs(301, 2, 4);
    run_on_cpu(&desk, KMEANS);
    let cards = |t4| [card("t4", t4), card("v100", json!({}))];
    let line = format!("{KMEANS} --split even --out cards --resume");
    let poisoned = Machine::new(&desk, &cards(json!({"fault": {"call": "cuLaunchKernel", "at": 2, "spreads": true}})));
    assert!(poisoned.failure(&line).contains("No device is left"));
    Machine::new(&desk, &cards(json!({}))).json(&line);
    assert!(results(&desk, "cards") == results(&desk, "cpu"));
}

#[test]
fn an_unusable_card_is_left_out_with_its_reason_unless_it_is_named() {
    let desk = Desk::with_blobs(301, 2, 4);
    run_on_cpu(&desk, KMEANS);
    let unusable = [
        (pascal(), "compute capability 6.0"),
        (card("t4", json!({"mode": "taken"})), "exclusive mode"),
        (card("t4", json!({"mode": "prohibited"})), "prohibited"),
        (card("t4", json!({"used_mib": 15_000})), "nearly full"),
        (card("t4", json!({"used_mib": 15_200})), "too little free memory"),
        (card("t4", json!({"product": "Tiny", "memory_mib": 420})), "calibrating needs"),
    ];
    let cards = unusable.iter().map(|(card, _)| card.clone()).chain([card("t4", json!({"mode": "exclusive"}))]);
    let machine = Machine::new(&desk, &Vec::from_iter(cards));
    let ((report, warnings), (listed, _)) = (same_as_cpu(&desk, &machine, KMEANS), machine.json("devices"));
    assert_eq!(working(&report), ["gpu:6"]);
    for (index, (_, reason)) in unusable.iter().enumerate() {
        let is_told = |line: &str| line.starts_with(&format!("warning: gpu:{index} ")) && line.contains(reason);
        assert!(warnings.lines().any(is_told), "{warnings}");
        let message = machine.failure(&format!("{KMEANS} --device gpu:{index} {ON_CARDS}"));
        assert!(message.contains(reason), "{message}");
    }
    assert!(listed["gpus"][1]["unusable"].is_string() && listed["gpus"][6]["unusable"].is_null());

    // Without NVML, only the driver can tell.
    let full = Machine::new(&desk, &[unusable[3].0.clone()]).with(json!({"lacks_nvml": true}));
    assert_eq!(working(&same_as_cpu(&desk, &full, KMEANS).0), ["cpu"]);
}

#[test]
fn a_driver_that_cannot_be_used_is_named_with_its_cause() {
    let (desk, line) = (Desk::with_blobs(301, 2, 4), format!("{KMEANS} {ON_CARDS}"));
    for (fields, cause) in [
        (json!({"driver": 12020}), "supports CUDA 12.2"),
        (json!({"broken": "stub"}), "stub"),
        (json!({"broken": "mismatch"}), "SYSTEM_DRIVER_MISMATCH"),
    ] {
        let machine = Machine::new(&desk, &unlike(json!({}))).with(fields);
        let (report, warnings) = machine.json(&line);
        assert!(working(&report) == ["cpu"] && warnings.contains(cause), "{warnings}");
        assert!(machine.failure(&format!("{line} --device gpu:0")).contains(cause));
    }
    let machine = Machine::new(&desk, &[]);
    assert!(!machine.json(&line).1.contains("driver"));
    for name in ["driver/libcuda.so", "driver/libcuda.so.1"] {
        fs::remove_file(desk.path(name)).unwrap();
        desk.write(name, "cut short");
    }
    assert!(machine.json(&line).1.contains("the NVIDIA driver cannot be loaded"));
}

#[test]
fn partitions_keep_to_the_rules_of_old_and_new_drivers() {
    let (desk, line) = (desk_with_job(), "run job.yaml rows.npy");
    run_on_cpu(&desk, line);
    let devices = ["gpu:0,sms=8", "gpu:0,sms=24", "gpu:0,sms=16", "gpu:1,sms=6"];
    for driver in [12040, 12050] {
        let machine = Machine::new(&desk, &[card("h100", json!({})), card("t4", json!({}))]);
        let line = format!("{line} --device {}", devices.join(" --device "));
        let (report, _) = same_as_cpu(&desk, &machine.with(json!({"driver": driver})), &line);
        assert_eq!((working(&report), incidents(&report)), (devices.to_vec(), vec![]));
    }
}

#[test]
fn partitions_share_their_cards_bandwidth_by_their_multiprocessors() {
    let desk = Desk::new();
    let machine = Machine::new(&desk, &[card("h100", json!({}))]);
    let plan = |devices| machine.json(&format!("plan heat --rows 16384 --dims 16384 --set steps=200 {devices}")).0;
    let (whole, parts) =
        (plan("--device gpu:0,sms=120"), plan("--device gpu:0,sms=16 --device gpu:0,sms=32 --device gpu:0,sms=72"));
    for (rows, sms) in each(&parts, "rows").into_iter().zip([16.0, 32.0, 72.0]) {
        assert!((rows / 16384.0 / (sms / 120.0) - 1.0).abs() < 0.05, "{rows} rows for {sms} SMs");
    }
    // They take as long as one with all their multiprocessors, and then exchange their halos.
    let [whole, parts] = [whole, parts].map(|plan| plan["predicted_pass_seconds"].as_f64().unwrap());
    assert!((0.98..1.1).contains(&(parts / whole)), "{parts} s for {whole}");
}

#[test]
fn a_plan_finds_its_cards_in_any_order_and_passes_over_one_that_is_taken() {
    let desk = Desk::with_blobs(301, 2, 4);
    desk.json("plan kmeans rows.npy -k 4 --device t4,sms=8,count=2 --device t4 --device v100 --out plan.yaml");
    let cards = [("v100", "shared"), ("t4", "taken"), ("t4", "shared"), ("t4", "shared")];
    let machine = Machine::new(&desk, &cards.map(|(model, mode)| card(model, json!({"mode": mode}))));
    let (report, _) = machine.json("run --plan plan.yaml --out cards");
    let devices = report["devices"].as_array().unwrap().iter().map(|device| device["device"].as_str().unwrap());
    assert_eq!(Vec::from_iter(devices), ["gpu:3,sms=8", "gpu:3,sms=8", "gpu:2", "gpu:0"]);
}

#[test]
fn a_small_card_calibrates_in_the_memory_that_it_has() {
    let desk = Desk::new();
    let machine = Machine::new(&desk, &[card("t4", json!({"memory_mib": 1024}))]);
    let (report, _) = machine.json("calibrate");
    assert_eq!(report["scale"], json!({"partition_sms": 16, "data_bytes": 512 << 20}));
    desk.write("readings.json", report.to_string());
    assert_eq!(desk.json("calibrate --readings readings.json")["figures"], report["figures"]);
}

#[test]
fn each_mig_slice_is_a_card_of_its_own_and_a_kept_model_must_fit_its_card() {
    let desk = Desk::with_blobs(301, 2, 4);
    run_on_cpu(&desk, KMEANS);
    let slice = |sms: u32| card("h100", json!({"sms": sms, "memory_mib": 10_240, "slice_of": 0}));
    let machine = Machine::new(&desk, &[slice(16), slice(32)]);
    let model = |sms: u32| {
        let figures = format!("figures: [{{origin: measured, source: a test, values: {{multiprocessors: {sms}}}}}]");
        format!("format: 1\nname: slice\nproduct: NVIDIA H100 80GB HBM3\nborrows_from: h100\n{figures}")
    };
    [0, 1].into_iter().for_each(|index| desk.write(&format!("{}.yaml", cached("MIG", index)), model(16)));
    let (report, messages) = same_as_cpu(&desk, &machine, KMEANS);
    assert_eq!(working(&report), ["gpu:0", "gpu:1"]);
    assert!(!messages.contains("calibrating gpu:0") && messages.contains("calibrating gpu:1"), "{messages}");
    assert_ne!(desk.text(&format!("{}.yaml", cached("MIG", 1))), model(16));
}

#[test]
fn launches_are_cut_to_suit_a_displays_watchdog() {
    // A card so slow that the run would be over the limit as one launch.
    let slow = "{multiprocessors: 1, clock: 10 MHz, fp32_rate: 1 per cycle}";
    let figures = format!("borrows_from: t4\nfigures: [{{origin: measured, source: a test, values: {slow}}}]");
    let (desk, line) = (Desk::with_blobs(1500, 4, 3), "run n-body rows.npy");
    run_on_cpu(&desk, line);
    let machine = Machine::new(&desk, &[card("t4", json!({"sms": 1, "speed": 4e5, "watchdog": 2.0}))]);
    machine.keep_model(0, &figures);
    assert_eq!(working(&same_as_cpu(&desk, &machine, line).0), ["gpu:0"]);
}

#[test]
fn ptx_from_a_newer_toolkit_loads_on_an_older_card_and_driver() {
    let (desk, line) = (desk_with_job(), "run job.yaml rows.npy");
    let ptx = desk.text("smooth.ptx").replace(".version 8.4", ".version 9.0").replace("sm_70", "sm_75");
    desk.write("smooth.ptx", ptx);
    run_on_cpu(&desk, line);
    let (report, _) = same_as_cpu(&desk, &Machine::new(&desk, &[card("v100", json!({}))]), line);
    assert_eq!(working(&report), ["gpu:0"]);
}

#[test]
#[ignore = "needs nvcc"]
fn cuda_is_compiled_for_each_card() {
    let (desk, line) = (desk_with_job(), "run job.yaml rows.npy");
    desk.write("smooth.cu", include_str!("../../kernels/apps/smooth/smooth.cu"));
    desk.write("job.yaml", desk.text("job.yaml").replace("smooth.ptx", "smooth.cu"));
    run_on_cpu(&desk, line);
    let cards = [unlike(json!({})), vec![card("rtx5090", json!({}))]].concat();
    let (report, _) = same_as_cpu(&desk, &Machine::new(&desk, &cards).with(json!({"driver": 12080})), line);
    assert_eq!((working(&report).len(), incidents(&report)), (5, vec![]));
}
