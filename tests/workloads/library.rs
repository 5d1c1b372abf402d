//! The library gives the command's bytes, wherever its rows and results lie.

use std::sync::{Arc, Mutex};

use warpplan::{Activity, CancelToken, Data, DataView, ErrorKind, Event, Run, Runtime, Workload};

use crate::support::Desk;

const ROWS: usize = 300;

fn on_cpu(name: &str, options: &str) -> Workload {
    let options = options.split_whitespace().map(|option| option.split_once('=').unwrap());
    options.fold(Workload::new(name).device("cpu"), |workload, (name, value)| workload.option(name, value))
}

#[track_caller]
fn assert_same(run: &Run, desk: &Desk, folder: &str) {
    assert!(!run.arrays.is_empty());
    for (name, array) in run.arrays.iter().filter(|(name, _)| *name != "state.json") {
        let file = desk.bytes(&format!("{folder}/{name}"));
        assert!(array.bytes() == &file[if name.ends_with(".npy") { 128 } else { 0 }..], "{folder}/{name}");
    }
}

#[test]
fn every_clustering_fits_and_predicts_in_memory_as_the_command_does() {
    let desk = Desk::with_blobs(ROWS, 3, 3);
    let values: Vec<f32> = desk.load("rows.npy");
    let rows = DataView::borrowed(&values, 3).unwrap();
    let (counted, shifted) = (["k=3 n-init=1", "-k 3 --n-init 1"], ["bandwidth=0.9", "--bandwidth 0.9"]);
    for (name, [options, flags]) in
        [("kmeans", counted), ("gmm", counted), ("td", counted), ("mean-shift", shifted), ("mg", shifted)]
    {
        let report = desk.json(&format!("run {name} rows.npy {flags} --out {name}"));
        let run = on_cpu(name, options).run_in_memory(&rows).unwrap();
        assert_same(&run, &desk, name);
        assert_eq!(
            (run.inertia, run.clusters as u64),
            (report["inertia"].as_f64(), report["clusters"].as_u64().unwrap())
        );
        for predicting in [Workload::predicting(&run), Workload::predicting_from(desk.path(name))] {
            let labelled = predicting.device("cpu").run_in_memory(&rows).unwrap();
            assert_eq!(labelled.arrays["labels.npy"].bytes(), run.arrays["labels.npy"].bytes(), "{name}");
        }
    }
}

#[test]
fn categories_gaps_and_weights_in_memory_give_the_bytes_of_a_table() {
    let (desk, kinds) = (Desk::new(), ["pear", "fig", "unused"]);
    let row = |index: usize| [if index == 5 { -1.0 } else { (index % 2) as f32 }, (index * 7919 % 101) as f32];
    let weights = Vec::from_iter((0..ROWS).map(|index| index as u8 % 3));
    let line = |index: usize| {
        let [kind, mass] = row(index);
        format!("{},{mass},{}\n", if kind < 0.0 { "" } else { kinds[kind as usize] }, weights[index])
    };
    desk.write("fruit.csv", "kind,mass,count\n".to_owned() + &String::from_iter((0..ROWS).map(line)));
    desk.json("run kmeans fruit.csv -k 3 --n-init 1 --one-hot kind --missing drop --standardize --weights count --distances --out out");

    let rows = Data::from_vec((0..ROWS).flat_map(row).collect(), 2).unwrap().named(["kind", "mass"]).unwrap();
    let rows = rows.with_categories(0, kinds).unwrap();
    let workload = on_cpu("kmeans", "k=3 n-init=1 missing=drop").switch("standardize").switch("distances");
    let workload = workload.input("weights", Data::from_vec(weights.clone(), 1).unwrap());
    assert!(workload.run_in_memory(&rows).unwrap_err().to_string().contains("name it in --one-hot"));
    let run = workload.option("one-hot", "kind").run_in_memory(&rows).unwrap();
    assert_same(&run, &desk, "out");
    let labelled = Workload::predicting(&run).device("cpu").run_in_memory(&rows).unwrap();
    assert_eq!(labelled.arrays["labels.npy"].bytes(), run.arrays["labels.npy"].bytes());
}

#[test]
fn strides_types_and_names_change_no_byte() {
    let values = Vec::from_iter((0..ROWS * 2).map(|index| (index * 7919 % 101) as f32));
    let centres = |rows: DataView, options: &str| {
        let run = on_cpu("kmeans", &format!("k=4 n-init=1 {options}")).run_in_memory(&rows).unwrap();
        run.arrays["centres.npy"].values::<f64>().unwrap().to_vec()
    };
    let expected = centres(Data::from_values(&values, 2).unwrap(), "");
    let by_column = Vec::from_iter((0..ROWS * 2).map(|index| values[index % ROWS * 2 + index / ROWS]));
    assert_eq!(centres(DataView::strided(&by_column, [ROWS, 2], [1, ROWS]).unwrap(), ""), expected);
    let padded = Vec::from_iter(values.chunks(2).flat_map(|row| [row[0], row[1], f32::NAN]));
    assert_eq!(centres(DataView::strided(&padded, [ROWS, 2], [3, 1]).unwrap(), ""), expected);
    assert_eq!(
        centres(DataView::borrowed(&padded, 3).unwrap().named(["x", "y", "z"]).unwrap(), "columns=x,y"),
        expected
    );
    assert_eq!(centres(Data::from_vec(values.iter().map(|value| *value as u8).collect(), 2).unwrap(), ""), expected);
    assert!(DataView::strided(&values, [ROWS, 2], [2, 2]).unwrap_err().to_string().contains("needs more than 600"));
}

#[test]
fn a_sort_a_job_and_a_state_take_their_other_inputs_from_memory() {
    let column = |values: &[i32]| Data::from_values(values, 1).unwrap();
    let sorted = on_cpu("sort", "").input("values", column(&[7, 8, 9])).run_in_memory(&column(&[3, -1, 2])).unwrap();
    assert_eq!(
        ["keys.npy", "values.npy"].map(|name| sorted.arrays[name].values::<i32>().unwrap()),
        [&[-1, 2, 3][..], &[8, 9, 7]]
    );

    let matrix = Data::from_values(&[1f32, 2.0, 3.0, 4.0], 2).unwrap();
    let product = on_cpu("matmul", "").input("b", matrix.clone()).run_in_memory(&matrix).unwrap();
    assert_eq!(product.arrays.values().next().unwrap().values::<f32>().unwrap(), [7.0, 10.0, 15.0, 22.0]);
    let counted = on_cpu("word-count", "").run_in_memory(&DataView::borrowed(b"b a b\n", 1).unwrap()).unwrap();
    assert_eq!(counted.arrays["pairs.tsv"].bytes(), b"a\t1\nb\t2\n");

    let (desk, mut state) = (Desk::with_blobs(ROWS, 2, 2), Data::new_state());
    for part in desk.load::<f32>("rows.npy").chunks(ROWS) {
        desk.save("part.npy", 2, part);
        desk.json("run td part.npy -k 2 --state state.json --out td --overwrite");
        let run =
            on_cpu("td", "k=2").input("state", state).run_in_memory(&DataView::borrowed(part, 2).unwrap()).unwrap();
        assert_eq!(run.arrays["state.json"].bytes(), desk.bytes("state.json"));
        state = (&run.arrays["state.json"]).into();
    }
}

#[test]
fn a_listener_hears_the_steps_and_can_cancel_them() {
    let rows = Data::from_vec(Desk::with_blobs(ROWS, 2, 1).load::<f32>("rows.npy"), 2).unwrap();
    let (heard, token) = (Arc::new(Mutex::new(Vec::new())), CancelToken::default());
    let (events, cancel) = (heard.clone(), token.clone());
    let runtime = Runtime::new().cancelled_by(&token).on_event(move |event| {
        if event == Event::Step("iteration 3".into()) {
            cancel.cancel();
        }
        events.lock().unwrap().push(event);
    });
    let kmeans = on_cpu("kmeans", "k=9 n-init=1 tol=0").on(&runtime);
    let run = kmeans.clone().option("max-iter", 2).run_in_memory(&rows).unwrap();
    let events = std::mem::take(&mut *heard.lock().unwrap());
    assert!(events.iter().any(|event| matches!(event, Event::Started(Activity::Running, _))));
    assert_eq!(events.last(), Some(&Event::Warning(run.warnings[0].clone())));
    assert_eq!(kmeans.run_in_memory(&rows).unwrap_err().kind(), ErrorKind::Cancelled);
    assert!(!heard.lock().unwrap().contains(&Event::Step("iteration 4".into())));
}

#[test]
fn errors_have_kinds_and_name_the_option() {
    let rows = Data::from_values(&[0.0, 1.0, 2.0], 1).unwrap();
    for (options, kind, cause) in [
        ("k=2 max-itre=3", ErrorKind::BadInput, "kmeans takes no --max-itre (did you mean `max-iter`?)"),
        ("k=two", ErrorKind::BadInput, "invalid value 'two' for -k: write a whole number"),
        ("k=2 metric=manhattan", ErrorKind::BadInput, "write euclidean or cosine"),
        ("k=2 no-labels=1", ErrorKind::BadInput, "takes no value"),
        ("k=2 fleet=fleet.yaml", ErrorKind::BadInput, "--fleet cannot be used with --device"),
        ("k=2 html=page.html", ErrorKind::BadInput, "needs a run into a folder"),
        ("k=2 delimiter=tab", ErrorKind::BadInput, "only --columns applies"),
        ("k=2 out=/proc/result", ErrorKind::Disk, "/proc/result"),
    ] {
        let error = on_cpu("kmeans", options).run_in_memory(&rows).unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains(cause), "{options}: {error:?}");
    }
}

#[test]
fn a_runtime_reads_a_models_file_anew_for_each_call() {
    let (desk, runtime) = (Desk::new(), Runtime::new());
    let seconds = |model: &str| {
        desk.write("card.yaml", format!("format: 1\nname: card\nborrows_from: {model}\nfigures: []\n"));
        let kernel =
            warpplan::Kernel::new("tests/measured/kernels.ptx", [1, 1, 1], [32, 1, 1]).named("saxpy").on(&runtime);
        let kernel = ["i32=32", "f32=2", "f32[32]", "f32[32]"].into_iter().fold(kernel, warpplan::Kernel::arg);
        kernel.estimate(desk.path("card.yaml").to_str().unwrap()).unwrap().seconds
    };
    assert_ne!(seconds("h100"), seconds("t4"));
}
