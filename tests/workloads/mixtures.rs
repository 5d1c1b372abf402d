//! gmm and mean-shift, as a user calls them.

use std::fs;

use crate::support::{Desk, each, noise};

const FLEET: &str = "--device sim:h100,sms=2 --device sim:t4,sms=1 --device cpu --split even";

pub fn arrays(desk: &Desk, folder: &str) -> Vec<Vec<u8>> {
    let mut paths: Vec<_> = fs::read_dir(desk.path(folder)).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "npy"));
    paths.sort();
    assert!(paths.len() >= 2);
    paths.iter().map(|path| fs::read(path).unwrap()).collect()
}

#[test]
fn every_workload_gives_the_same_bytes_on_any_fleet_and_predicts_its_own_labels() {
    let desk = Desk::with_blobs(1001, 3, 4);
    for job in [
        "gmm -k 3..5 --max-iter 5 --n-init 2",
        "mean-shift --bandwidth 0.8,0.7,0.8",
        "td -k 4..5 --block-rows 300 --max-iter 4 --n-init 1",
        "mg --bandwidth 0.7 --block-rows 300",
    ] {
        let (name, flags) = job.split_once(' ').unwrap();
        desk.json(&format!("run {name} rows.npy {flags} --device cpu,threads=1 --out cpu --overwrite"));
        let report = desk.json(&format!("run {name} rows.npy {flags} {FLEET} --out {name}"));
        assert!(each(&report, "rows").iter().all(|rows| *rows > 0.0), "{job}");
        assert!(arrays(&desk, name) == arrays(&desk, "cpu"), "{job}");
        fs::remove_dir_all(desk.path("cpu")).unwrap();

        desk.json(&format!("predict {name} rows.npy --out {name}-again"));
        assert_eq!(
            desk.load::<i32>(&format!("{name}-again/labels.npy")),
            desk.load::<i32>(&format!("{name}/labels.npy"))
        );
    }
}

#[test]
fn every_workload_is_estimated_and_runs_from_a_saved_plan() {
    let desk = Desk::with_blobs(500, 2, 3);
    for job in ["gmm -k 3", "mean-shift --bandwidth 0.5", "td -k 2..3 --block-rows 200", "mg --bandwidth 0.5"] {
        let (name, flags) = job.split_once(' ').unwrap();
        let estimates = desk.json(&format!("estimate {job} --rows 20000 --dims 2 --device h100 --device t4"));
        let [h100, t4] = [0, 1].map(|card| estimates["estimates"][card]["seconds"].as_f64().unwrap());
        assert!(0.0 < h100 && h100 < t4, "{job}");
        desk.json(&format!("plan {name} rows.npy {flags} --device cpu --out plan.yaml"));
        desk.json(&format!("run --plan plan.yaml --out {name}-planned"));
        desk.json(&format!("run {name} rows.npy {flags} --out {name}"));
        assert!(arrays(&desk, name) == arrays(&desk, &format!("{name}-planned")), "{job}");
    }
}

#[test]
fn a_mixture_streams_through_a_small_card() {
    let desk = Desk::with_blobs(3000, 4, 3);
    let report =
        desk.json("run gmm rows.npy -k 3 --max-iter 3 --n-init 1 --device sim:h100,sms=2,memory=32KiB --out card");
    assert!(each(&report, "streamed_rows")[0] > 0.0 && each(&report, "peak_memory_bytes")[0] <= 32768.0);
    desk.json("run gmm rows.npy -k 3 --max-iter 3 --n-init 1 --out cpu");
    assert!(arrays(&desk, "card") == arrays(&desk, "cpu"));
}

#[test]
fn two_rows_are_two_components() {
    let desk = Desk::new();
    desk.save("rows.npy", 1, &[9999f32, 0.0]);
    desk.json("run gmm rows.npy -k 2 --reg-covar 1e-6 --out result");
    let (means, labels) = (desk.load::<f64>("result/means.npy"), desk.load::<i32>("result/labels.npy"));
    assert_eq!([means[labels[0] as usize], means[labels[1] as usize]], [9999.0, 0.0]);
    assert_eq!(desk.load::<f64>("result/weights.npy"), [0.5, 0.5]);
    assert_eq!(desk.load::<f64>("result/covariances.npy"), [1e-6, 1e-6]);
}

#[test]
fn a_given_regulariser_that_drowns_the_rows_gets_a_warning_whose_advice_works() {
    let desk = Desk::new();
    desk.save("rows.npy", 1, &[1e-9, 2e-9, 1e-7, 1.01e-7]);
    assert!(
        desk.json("run gmm rows.npy -k 1..2 --reg-covar 1e-6 --out drowned")["warnings"][0]
            .to_string()
            .contains("--reg-covar")
    );
    assert_eq!(desk.json("run gmm rows.npy -k 1..2 --out result")["clusters"], 2);
}

#[test]
fn the_default_starts_follow_the_size_and_a_plan_holds_their_number() {
    let desk = Desk::new();
    for (job, rows, starts) in [("kmeans", "200", 10), ("kmeans", "1e7", 1), ("gmm", "200", 10), ("gmm", "1e7", 1)] {
        let plan = format!("{job}-{rows}.yaml");
        desk.json(&format!("plan {job} -k 3 --rows {rows} --dims 4 --device cpu --out {plan}"));
        assert!(desk.text(&plan).contains(&format!("n_init: {starts}\n")), "{plan}");
    }
}

#[test]
fn a_plan_without_the_newer_options_keeps_an_absolute_regulariser_and_one_unscaled_start() {
    let desk = Desk::new();
    // The second column tells two clusters apart, and the first is far wider.
    let row = |row: usize| [1000.0 * (noise(row) + noise(!row)), (row % 2 * 10) as f32 + noise(row + 9999), 0.0];
    desk.save("rows.npy", 3, &Vec::from_iter((0..400).flat_map(row)));
    desk.json("plan gmm rows.npy -k 2 --device cpu --out new.yaml");
    let is_older = |line: &&str| !["reg_covar", "n_init", "scaled_start"].iter().any(|name| line.contains(name));
    desk.write("old.yaml", Vec::from_iter(desk.text("new.yaml").lines().filter(is_older)).join("\n"));
    let [new, old] = ["new", "old"].map(|name| {
        let report = desk.json(&format!("run --plan {name}.yaml --out {name}"));
        let (labels, options) = (desk.load::<i32>(&format!("{name}/labels.npy")), &report["workload"]);
        (labels == labels[..2].repeat(200), options["n_init"].as_u64(), options["reg_covar"].as_f64())
    });
    assert_eq!([new, old], [(true, Some(10), None), (false, Some(1), Some(1e-6))]);
}

#[test]
fn bic_chooses_among_all_candidates() {
    let desk = Desk::with_blobs(2000, 6, 4);
    let report = desk.json("run gmm rows.npy -k 2..6 --covariance diag --out result");
    assert_eq!((&report["clusters"], &report["candidates"][2]["bic"]), (&4.into(), &report["bic"]));
    assert_eq!(report["candidates"].as_array().unwrap().len(), 5);
}

#[test]
fn bad_options_are_named() {
    let desk = Desk::with_blobs(50, 2, 2);
    desk.json("run gmm rows.npy -k 2 --out start");
    desk.save("wide.npy", 3, &[0f32; 30]);
    for (job, cause) in [
        ("gmm rows.npy -k 51", "more than the 50 rows"),
        ("gmm rows.npy -k 5..2", "a range must rise"),
        ("gmm rows.npy -k 2 --bandwidth 1", "gmm takes no --bandwidth"),
        ("gmm rows.npy -k 2 --reg-covar 0", "--reg-covar must be"),
        ("td rows.npy -k 2 --n-init 0", "--n-init must be at least 1"),
        ("gmm wide.npy --init start", "2 components of 2 columns"),
        ("gmm rows.npy --init missing", "missing/weights.npy"),
        ("kmeans rows.npy -k 3..2", "and rise; 3..2 does not"),
        ("mean-shift rows.npy --bandwidth 1,2,3", "has 3 values, and the data has 2 columns"),
        ("mean-shift rows.npy --bandwidth -1", "--bandwidth must be"),
        ("mean-shift rows.npy --bandwidth 1e-20", "too small for float64"),
        ("td rows.npy -k 2 --tile 8", "--tile is for an image"),
        ("mg rows.npy --bandwidth 1 --block-rows 0", "a block must have"),
    ] {
        let message = desk.refusal(&format!("run {job} --out result"), 2);
        assert!(message.contains(cause), "{job}: {message}");
    }
    desk.save("start/weights.npy", 1, &[0.5, 0.7]);
    assert!(desk.refusal("predict start rows.npy --out result", 2).contains("add up to 1.2"));
    desk.save("start/covariances.npy", 2, &[1.0, 1.0, 1.0, f64::NAN]);
    assert!(desk.refusal("predict start rows.npy --out result", 2).contains("NaN"));
}
