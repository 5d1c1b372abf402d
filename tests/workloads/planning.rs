//! Estimates and plans for cards that are not here.

use serde_json::Value;

use crate::support::{Desk, each, parse};

const GIB: f64 = (1u64 << 30) as f64;

#[test]
fn four_unequal_cards_finish_together_within_their_memory() {
    let devices = "--device h200 --device h100 --device h100,sms=32,memory=8GiB --device t4";
    let plan = Desk::new().json(&format!("plan kmeans --rows 4e9 --dims 32 -k 256 {devices}"));
    assert_eq!(each(&plan, "rows").iter().sum::<f64>(), 4e9);
    let pass = plan["predicted_pass_seconds"].as_f64().unwrap();
    assert!(each(&plan, "predicted_seconds").iter().all(|finish| (0.99 * pass..=pass).contains(finish)));
    for (resident, memory) in each(&plan, "resident_rows").into_iter().zip([140.5, 79.7, 8.0, 16.0]) {
        assert!((0.8..1.0).contains(&(resident * 128.0 / (memory * GIB))), "{resident} rows in {memory} GiB");
    }
    // What no memory holds must cross links that carry under 200 GB/s together.
    assert!((1.25..4.0).contains(&pass), "{pass}");
    assert!(plan["even_split_pass_seconds"].as_f64().unwrap() > 3.0 * pass);
    assert!(plan["predicted_total_seconds"].as_f64().unwrap() > 300.0 * pass);
}

#[test]
fn a_card_keeps_bounds_only_where_they_crowd_out_few_rows() {
    let bounds = |device| {
        let plan = Desk::new().json(&format!("plan kmeans --rows 2^20 --dims 64 -k 1024 --device {device}"));
        plan["devices"][0]["bounds_bytes"].as_u64()
    };
    assert_eq!([bounds("h100"), bounds("h100,memory=300MiB")], [Some(24 << 20), None]);
}

#[test]
fn partitions_get_rows_in_proportion_to_their_size() {
    let devices = "--device h100,sms=16 --device h100,sms=32 --device h100,sms=72";
    let plan = Desk::new().json(&format!("plan kmeans --rows 2^27 --dims 10 -k 256 {devices}"));
    for (rows, sms) in each(&plan, "rows").into_iter().zip([16.0, 32.0, 72.0]) {
        assert!((rows / f64::from(1 << 27) / (sms / 120.0) - 1.0).abs() < 0.02, "{rows} rows for {sms} SMs");
    }
}

#[test]
fn a_shared_link_is_named_as_the_limit_in_a_fleet_file_from_any_editor() {
    let desk = Desk::new();
    let fleet = "format: 1\nhosts:\n- links:\n  - bandwidth: 10 GB/s\n    devices:\n    - h100,memory=1g,count=2\n";
    desk.write("plain.yaml", fleet);
    let windows = format!("\u{feff}{}", fleet.replace('\n', "\r\n"));
    desk.write("windows.yaml", Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes)));
    desk.write("quoted.yaml", fleet.replace("format: 1", "format: \"1\""));
    desk.write("pasted.yaml", fleet.replace(' ', "\u{a0}"));
    assert!(desk.refusal("plan sort --rows 9 --fleet pasted.yaml", 2).contains("no-break spaces"));
    for file in ["plain.yaml", "windows.yaml", "quoted.yaml"] {
        let plan = desk.json(&format!("plan kmeans --rows 1e9 --dims 8 -k 8 --fleet {file}"));
        assert_eq!(plan["limited_by"], "the shared 10.0 GB/s link");
        let streamed_bytes = 32.0 * each(&plan, "streamed_rows").iter().sum::<f64>();
        let idle = plan["predicted_pass_seconds"].as_f64().unwrap() - streamed_bytes / 10e9;
        assert!((0.0..2e-4).contains(&idle), "the link waits {idle} s for the centres and the sums");
    }
}

#[test]
fn rows_that_the_host_cannot_hold_wait_for_storage() {
    let plan = Desk::new().json("plan kmeans --rows 1e9 --dims 8 -k 8 --device h100,memory=1GiB --host-memory 10GB");
    assert_eq!(plan["limited_by"], "the host's storage");
    assert!((10.0..11.0).contains(&plan["predicted_pass_seconds"].as_f64().unwrap()));
}

#[test]
fn narrow_rows_and_mini_batches_wait_for_storage_by_the_bytes_that_they_read() {
    let (desk, line) = (Desk::new(), "plan kmeans --rows 1e9 --dims 8 -k 8 --device h100,memory=1GiB --dtype f16");
    let plan = |flags: &str| desk.json(&format!("{line} {flags}"));
    assert_ne!(plan("--host-memory 20GB")["limited_by"], "the host's storage");
    // An epoch reads the 5 GB that neither memory holds, as an iteration does.
    let epoch = phase(&plan("--host-memory 10GB --algorithm minibatch --epochs 1 --no-labels"), "passes") / 2.0;
    assert!((2.4..3.0).contains(&epoch), "{epoch}");
}

#[test]
fn described_rows_are_as_narrow_as_their_type() {
    let desk = Desk::new();
    for workload in ["kmeans --init random -k 3", "gmm -k 3", "matmul --set b=20x1"] {
        let line = format!("plan {workload} --rows 1e9 --dims 20 --device h100,memory=1GiB --storage 100MB/s");
        let [wide, half, byte] = ["f32", "f16", "u8"].map(|dtype| desk.json(&format!("{line} --dtype {dtype}")));
        assert_eq!([&wide, &half, &byte].map(|plan| phase(plan, "reading")), [800.0, 400.0, 200.0]);
        let quarters =
            [&half, &byte].map(|plan| 4.0 * each(plan, "transfer_seconds")[0] / each(&wide, "transfer_seconds")[0]);
        assert_eq!(quarters.map(f64::round), [2.0, 1.0], "{workload}");
    }
}

#[test]
fn a_launch_that_is_extrapolated_from_one_block_has_the_waves_of_its_grid() {
    let report = Desk::new().json("estimate kmeans --rows 1e6 --dims 64 -k 2000 --dtype u8 --device h100");
    assert_eq!(report["estimates"][0]["occupancy"]["waves"].as_f64().map(f64::round), Some(1.0), "{report}");
}

#[test]
fn reading_hides_the_pinning_of_rows_that_are_sure_to_stream() {
    let (desk, line) = (Desk::new(), "plan kmeans --rows 2e9 --dims 8 -k 8 --init random --dtype f16 --no-labels");
    let plan = |memory: &str| desk.json(&format!("{line} --max-iter 4 --device h100,memory={memory}"));
    let [early, late] = ["4GB", "20GB"].map(plan);
    assert_eq!(phase(&early, "opening"), phase(&late, "opening"));
    // Half of 32 GB is pinned at 25 GB/s, and half mapped at 69 GB/s.
    assert!(phase(&early, "host") < 0.05 && (0.8..0.95).contains(&phase(&late, "host")), "{early} {late}");
}

/// 300 GB, which no card of these holds.
const LARGE: &str = "plan kmeans --rows 9375e6 --dims 8 -k 8 --init random --max-iter 4 --no-labels";

fn phase(plan: &Value, name: &str) -> f64 {
    plan["predicted_phases"][format!("{name}_seconds")].as_f64().unwrap()
}

fn assumes(plan: &Value, words: &str) -> bool {
    plan["assumptions"].as_array().unwrap().iter().any(|sentence| sentence.as_str().unwrap().contains(words))
}

#[test]
fn storage_is_read_once_if_the_host_holds_the_rows_and_else_in_every_pass() {
    let desk = Desk::new();
    let plan = |flags: &str| desk.json(&format!("{LARGE} --device h100,memory=1GiB {flags}"));
    let (held, streamed) = (plan("--storage 100MB/s"), plan("--storage 100MB/s --host-memory 1GB"));
    assert_eq!([phase(&held, "reading"), phase(&streamed, "reading")], [3000.0; 2]);
    // Four iterations, and the pass that finds the inertia.
    assert!(phase(&held, "passes") < 50.0 && (phase(&streamed, "passes") / 15_000.0 - 1.0).abs() < 0.01);
    let phases = held["predicted_phases"].as_object().unwrap().values().map(|time| time.as_f64().unwrap());
    assert!((phases.sum::<f64>() - held["predicted_total_seconds"].as_f64().unwrap()).abs() < 1e-6);

    assert!(assumes(&held, "memory is unlimited") && !assumes(&streamed, "memory is unlimited"));
    assert!(assumes(&held, "makes 4 passes") && !assumes(&held, "2.00 GB/s") && assumes(&plan(""), "2.00 GB/s"));
}

#[test]
fn hosts_read_side_by_side_and_the_slowest_counts() {
    let desk = Desk::new();
    let hosts = "{count: 2, storage: 1GB/s, devices: [h100]}, {storage: 100MB/s, devices: [h100]}";
    desk.write("fleet.yaml", format!("{{format: 1, hosts: [{hosts}]}}"));
    for (flags, seconds) in [("", 1000.0), ("--storage 10GB/s", 10.0)] {
        let reading = phase(&desk.json(&format!("{LARGE} --fleet fleet.yaml {flags}")), "reading");
        assert!((reading / seconds - 1.0).abs() < 1e-3, "{reading}");
    }
}

#[test]
fn a_file_is_read_and_decoded_by_its_own_size_and_results_are_written_to_storage() {
    let desk = Desk::new();
    desk.write("rows.csv", "1.250000000000000,2.500000000000000\n".repeat(100_000));
    desk.save("rows.npy", 2, &[1.25; 200_000]);
    let plan = |data, speed| desk.json(&format!("plan kmeans {data} -k 1 --device t4 --storage {speed}"));
    let slow = plan("rows.csv", "100kB/s");
    assert!((36.0..36.1).contains(&phase(&slow, "reading")) && (4.0..4.1).contains(&phase(&slow, "writing")), "{slow}");
    let [decoded, in_place] = ["rows.csv", "rows.npy"].map(|data| phase(&plan(data, "1TB/s"), "reading"));
    assert!(decoded > 10.0 * in_place, "{decoded} {in_place}");
}

#[test]
fn a_plan_for_absent_machines_has_the_same_bytes_on_any_number_of_threads() {
    let desk = Desk::with_blobs(3000, 2, 3);
    desk.write("rows.csv", String::from_iter((0..3000).map(|row| format!("{},{}\n", row % 7, row % 11))));
    let jobs = [
        "kmeans --rows 1e9 --dims 4 -k 16",
        "kmeans rows.csv -k 3",
        "gmm rows.npy -k 2",
        "mean-shift rows.npy --bandwidth 1",
        "td rows.npy -k 2",
        "mg rows.npy --bandwidth 1",
        "sort --rows 1e9",
        "word-count rows.csv",
    ];
    for job in jobs {
        let [one, three] = ["1", "3"].map(|threads| {
            let mut plan = desk.command(&format!("plan {job} --device t4,count=2,price=1 --json"));
            parse(plan.env("RAYON_NUM_THREADS", threads).output().unwrap())
        });
        assert_eq!(one, three, "{job}");
    }
}

#[test]
fn the_split_is_said_hardly_to_matter_only_if_an_even_one_is_as_quick() {
    let desk = Desk::new();
    let text = |devices: &str| {
        let line = format!("plan kmeans --rows 3e9 --dims 8 -k 8 --host-memory 1GB {devices}");
        String::from_utf8(desk.call(&line).stdout).unwrap()
    };
    let unlike = text("--device h100 --device h100,memory=1GiB");
    assert!(unlike.contains("The limit is the host's storage.\n"), "{unlike}");
    assert!(text("--device h100,memory=1GiB,count=2").contains("storage, so the split hardly matters."));
}

#[test]
fn a_device_that_cannot_help_is_left_out_with_the_reason() {
    let desk = Desk::new();
    let line = "plan kmeans --rows 1e5 --dims 8 -k 64 --device h100 --device t4,link=1MB/s";
    assert_eq!(each(&desk.json(line), "rows"), [1e5, 0.0]);
    let text = String::from_utf8(desk.call(line).stdout).unwrap();
    assert!(text.contains("t4,link=1MB/s is left out: it takes"), "{text}");
}

#[test]
fn an_estimate_reads_each_row_once_and_keeps_the_order_of_devices() {
    let report = Desk::new().json("estimate kmeans --rows 2^25 --dims 32 -k 16 --device h100 --device cpu --device t4");
    let [h100, cpu, t4] = [0, 1, 2].map(|index| &report["estimates"][index]);
    assert_eq!([&h100["device"], &cpu["device"], &t4["device"]], ["h100", "cpu", "t4"]);
    assert!((4.0..4.5).contains(&(h100["counts"]["dram_bytes"].as_f64().unwrap() / GIB)));
    assert!(t4["seconds"].as_f64().unwrap() > 4.0 * GIB / 320e9 && cpu["seconds"].is_number());
}

#[test]
fn the_fleet_that_devices_writes_can_be_planned_for() {
    let desk = Desk::new();
    let found = desk.json("devices --out fleet.yaml");
    assert!(found["gpus"] == serde_json::json!([]) && found["models"][0]["device"] == "h100");
    assert_eq!(desk.json("plan kmeans --rows 1e6 --dims 2 -k 2 --fleet fleet.yaml")["devices"][0]["device"], "cpu");
}

#[test]
fn the_demonstration_runs_on_emulated_cards() {
    let demo = Desk::new().json("demo");
    assert_eq!(demo["estimates"].as_array().unwrap().len(), 3);
    assert!(each(&demo, "rows").iter().all(|rows| *rows > 0.0) && each(&demo, "streamed_rows")[1] > 0.0);
    assert!(demo["even_split_pass_seconds"].as_f64() > demo["predicted_pass_seconds"].as_f64());
}

#[test]
fn a_row_costs_the_same_on_any_partition_and_more_among_near_ties() {
    let desk = Desk::new();
    let cost = |flags: &str, sms: u32| {
        let estimate = desk.json(&format!("estimate kmeans {flags} --device h100,sms={sms}"));
        estimate["estimates"][0]["counts"]["warp_instructions"].as_f64().unwrap()
    };
    // Which rows are traced depends on the partition, and one in doubt among them would count for thousands.
    let [few, many] = [16, 72].map(|sms| cost("--rows 1e8 --dims 10 -k 1024", sms));
    assert!((few / many - 1.0).abs() < 0.005, "{few} {many}");

    // Of three centres on a line, the outer two tie for a row at 0, and none do for a row at 0.5.
    desk.write("start.csv", "-1\n1\n9\n");
    let [clear, tied] = [("clear.csv", "0.5"), ("tied.csv", "0")].map(|(name, rare)| {
        let row = |index: u32| format!("{}\n", if index.is_multiple_of(211) { rare } else { "0.9" });
        desk.write(name, String::from_iter((0..200_000).map(row)));
        cost(&format!("{name} --no-header --init start.csv"), 1)
    });
    assert!(tied > 1.05 * clear && tied < 2.0 * clear, "{clear} {tied}");
}

#[test]
fn centres_that_tie_can_be_priced() {
    // A second look that the estimator has cut short stores labels that name no centre.
    let desk = Desk::new();
    let cell = |row: u32, column: u32| format!("{}.{:04}", row % 144 * (column + 7) % 151, row * (column + 3) % 97);
    let line = |row: u32| Vec::from_iter((0..10).map(|column| cell(row, column))).join(",") + "\n";
    desk.write("start.csv", String::from_iter((0..300).map(line)));
    for rows in [3000, 20_000] {
        desk.write("rows.csv", String::from_iter((0..rows).map(line)));
        let plan = desk.json("plan kmeans rows.csv --init start.csv --device h100,sms=1");
        assert!(plan["predicted_pass_seconds"].as_f64() > Some(0.0));
    }
}
