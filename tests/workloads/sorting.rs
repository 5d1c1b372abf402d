//! `sort` beyond one device, and what it refuses.

use crate::support::{Desk, each};

const CAPPED: &str =
    "--device sim:h100,sms=2,memory=300KiB --device sim:t4,sms=1,memory=128KiB --device cpu --split even";

#[test]
fn pairs_beyond_the_caps_come_out_sorted_stable_and_complete() {
    let (desk, rows) = (Desk::new(), 30_000u32);
    desk.save("values.npy", 1, &Vec::from_iter(0..rows));
    let scrambled = |row: u32| xxhash_rust::xxh3::xxh3_64(&row.to_le_bytes()) as i32;
    let kinds: [&dyn Fn(u32) -> i32; 3] = [&scrambled, &|row| scrambled(row) % 3, &|_| -7];
    for (key, flags) in kinds.into_iter().zip(["", "--descending", "--host-memory 300KiB --scratch spill"]) {
        desk.save("keys.npy", 1, &Vec::from_iter((0..rows).map(key)));
        let report =
            desk.json(&format!("run sort keys.npy --values values.npy {CAPPED} {flags} --out out --overwrite"));
        let mut expected = Vec::from_iter(0..rows);
        expected.sort_by_key(|row| if flags == "--descending" { -key(*row) } else { key(*row) });
        assert!(desk.load::<u32>("out/values.npy") == expected, "{flags}");
        assert!(desk.load::<i32>("out/keys.npy").into_iter().eq(expected.into_iter().map(key)), "{flags}");
        let peaks = each(&report, "peak_memory_bytes");
        assert!(0.0 < peaks[0] && peaks[0] <= 300.0 * 1024.0 && peaks[1] <= 128.0 * 1024.0);
    }
}

#[test]
fn the_cpu_works_with_no_more_threads_than_host_memory_holds_the_buffers_of() {
    let desk = Desk::new();
    let keys = Vec::from_iter((0..1u32 << 20).rev());
    desk.save("keys.npy", 1, &keys);
    let run = "run sort keys.npy --device cpu,threads=16 --out out --overwrite";
    let (free, capped) = (desk.json(run), desk.json(&format!("{run} --host-memory 8MiB")));
    assert!(desk.load::<u32>("out/keys.npy").iter().eq(keys.iter().rev()));
    let quarter = f64::from(2 << 20);
    assert!(free["devices"][0]["working_threads"].is_null() && each(&free, "peak_memory_bytes")[0] > quarter);
    assert!(each(&capped, "working_threads") == [4.0] && each(&capped, "peak_memory_bytes")[0] <= quarter);

    // Each thread has sums of its own for all centres.
    let plan = desk.call("plan kmeans --rows 1e4 --dims 256 -k 512 --device cpu,threads=16 --host-memory 4MiB");
    let text = String::from_utf8(plan.stdout).unwrap();
    assert!(text.contains("room for only 1 of the threads of cpu,threads=16"), "{text}");
}

#[test]
fn a_saved_plan_runs_and_a_size_is_enough_to_plan() {
    let desk = Desk::new();
    desk.save("keys.npy", 1, &[3u64 << 60 | 1, 3 << 60, 2]);
    desk.json("plan sort keys.npy --device sim:t4 --out plan.yaml");
    desk.json("run --plan plan.yaml --out out");
    assert_eq!(desk.load::<u64>("out/keys.npy"), [2, 3 << 60, 3 << 60 | 1]);
    desk.json("run kmeans keys.npy -k 1 --out out --overwrite");
    assert!(!desk.path("out/keys.npy").exists(), "a result that is replaced leaves no file");
    let plan = desk.json("plan sort --rows 2^32 --dtype u32 --values u32 --device h100 --device t4");
    assert!(each(&plan, "rows")[0] > each(&plan, "rows")[1]);
}

#[test]
fn what_cannot_be_sorted_is_named() {
    let desk = Desk::with_blobs(10, 2, 2);
    desk.save("short.npy", 1, &[1i16, 2]);
    desk.save("keys.npy", 1, &[1u32, 2, 3]);
    for (operands, cause) in [
        ("rows.npy", "--columns"),
        ("short.npy", "32 or 64 bits"),
        ("keys.npy --values short.npy", "has 2 rows, and there are 3 keys"),
        ("keys.npy --device sim:t4,memory=8KiB", "at least memory="),
        ("keys.npy -k 3", "takes no -k"),
    ] {
        let message = desk.refusal(&format!("run sort {operands} --out out"), 2);
        assert!(message.contains(cause), "{message}");
    }
}
