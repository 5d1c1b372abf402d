//! Saved plans and results.

use crate::support::{Desk, each};

const DEVICES: &str = "--device sim:h100,sms=1,memory=64KiB --device sim:t4,sms=1";

#[test]
fn a_saved_plan_runs_as_planned_from_any_folder() {
    let desk = Desk::with_blobs(5000, 4, 6);
    let plan = desk.json(&format!("plan kmeans rows.npy -k 6 --seed 9 --max-iter 3 {DEVICES} --out plan.yaml"));
    let elsewhere = Desk::new();
    let run = elsewhere.json(&format!("run --plan {} --out out", desk.path("plan.yaml").display()));
    assert_eq!(each(&run, "rows"), each(&plan, "rows"));
    desk.json("run kmeans rows.npy -k 6 --seed 9 --max-iter 3 --out out");
    assert!(elsewhere.result("out") == desk.result("out"));
}

#[test]
fn a_plan_is_refused_when_its_data_or_devices_have_changed() {
    let desk = Desk::with_blobs(5000, 4, 6);
    desk.json(&format!("plan kmeans rows.npy -k 6 {DEVICES} --out plan.yaml"));
    desk.json("plan kmeans --rows 5000 --dims 4 -k 6 --device h100 --out absent.yaml");
    desk.save("short.npy", 4, &[1f32; 400]);
    desk.save("other.npy", 4, &[1f32; 20_000]);
    desk.write("newer.yaml", desk.text("plan.yaml").replacen("format: 1", "format: 2\nnovelty: 3", 1));
    desk.write(
        "edited.yaml",
        desk.text("plan.yaml").replace("SMs of Tesla T4\n  rows: ", "SMs of Tesla T4\n  rows: 1"),
    );
    for (flags, cause) in [
        ("plan.yaml short.npy", "the plan is for 5000 x 4 f32, and short.npy is 100 x 4 f32"),
        ("plan.yaml other.npy", "other.npy holds other values"),
        ("plan.yaml --device cpu", "for 2 devices, and there are 1"),
        ("plan.yaml --device sim:h100,sms=2 --device sim:t4,sms=1", "is 2 SMs of"),
        ("plan.yaml --device sim:h100,sms=1,memory=20KiB --device sim:t4,sms=1", "now has room for"),
        ("plan.yaml -k 7", "a plan holds its workload and options"),
        ("absent.yaml", "made without a file"),
        ("absent.yaml rows.npy", "the plan is for h100, and no such card is free here"),
        ("newer.yaml", "this is format 2"),
        ("edited.yaml", "shares add up to"),
    ] {
        let message = desk.refusal(&format!("run --out out --plan {flags}"), 2);
        assert!(message.contains(cause), "{flags}: {message}");
    }
}

#[test]
fn an_earlier_result_is_replaced_only_when_asked_and_only_by_a_whole_one() {
    let desk = Desk::with_blobs(100, 2, 2);
    desk.json("run kmeans rows.npy -k 2 --out out");
    desk.write("out/notes.txt", "mine");
    let earlier = desk.result("out");
    assert!(desk.refusal("run kmeans rows.npy -k 3 --out out", 2).contains("--overwrite"));
    desk.refusal("run kmeans rows.npy -k 3 --device sim:t4,memory=1KiB --out out --overwrite", 2);
    assert!(desk.result("out") == earlier);

    desk.json("run kmeans rows.npy -k 3 --no-labels --out out --overwrite");
    assert_eq!(desk.load::<f64>("out/centres.npy").len(), 6);
    assert!(!desk.path("out/labels.npy").exists() && desk.text("out/notes.txt") == "mine");
    assert_eq!(std::fs::read_dir(desk.path("out")).unwrap().count(), 5);
}
