//! `record` on the stand-in driver, and `estimate` of what it keeps. The program is `tests/recorded/program.c`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::processes::{Going, wait_until};
use crate::stand_in::{Machine, card};
use crate::support::{Desk, parse, tree};

const FILES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/recorded");
/// Those of the program's indices and of its one variable.
const STEERING_BYTES: u64 = (4 << 15) + 4;

struct Studio<'a> {
    desk: &'a Desk,
    machine: Machine<'a>,
    has_nvdisasm: bool,
}

struct Ended {
    status: i32,
    printed: String,
    messages: String,
}

impl<'a> Studio<'a> {
    fn new(desk: &'a Desk) -> Self {
        let machine = Machine::new(desk, &[card("h100", json!({}))]).with(json!({"assembled": FILES}));
        let mut cc = Command::new("cc");
        cc.arg(format!("{FILES}/program.c")).args(["-o", "program", "-Ldriver", "-lcuda", "-ldl"]);
        assert!(cc.current_dir(desk.path("")).status().unwrap().success());
        Self { desk, machine, has_nvdisasm: true }
    }

    fn command(&self, line: &str) -> Command {
        let mut command = self.machine.command(line);
        command.env("WARPPLAN_SASS_TOOLS", if self.has_nvdisasm { FILES } else { "/nowhere" });
        command
    }

    /// Records into `out`. With the right environment, `start` may put something in front of the command.
    fn record_after(&self, start: &str, flags: &str, ending: &str) -> Ended {
        let record = self.command("");
        let mut shell = Command::new("sh");
        let line = format!("{start} \"$0\" record --out out --cupti driver {flags} -- ./program \"$1\" {ending}");
        shell.args(["-c", &line]).arg(record.get_program()).arg(FILES).current_dir(self.desk.path(""));
        let output = shell.envs(record.get_envs().filter_map(|(name, value)| Some((name, value?)))).output().unwrap();
        let [printed, messages] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(!messages.contains("stand-in: "), "{messages}");
        Ended { status: output.status.code().unwrap(), printed, messages }
    }

    fn record(&self, flags: &str, ending: &str) -> Ended {
        self.record_after("", flags, ending)
    }

    /// What `record` says of a recording that succeeds.
    fn summary(&self, flags: &str) -> Value {
        let Ended { status, messages, .. } = self.record(&format!("--overwrite --json {flags}"), "steps");
        assert_eq!(status, 0, "{messages}");
        serde_json::from_str(&messages[messages.find('{').unwrap()..]).unwrap()
    }

    fn estimate(&self) -> Value {
        parse(self.command("estimate out --json").output().unwrap())["estimates"][0].take()
    }
}

fn kernel<'a>(estimate: &'a Value, name: &str) -> &'a Value {
    estimate["kernels"].as_array().unwrap().iter().find(|each| each["kernel"] == name).unwrap()
}

fn seconds(of: &Value) -> f64 {
    of["seconds"].as_f64().unwrap()
}

fn contents_of(folder: &Path) -> PathBuf {
    fs::read_dir(folder)
        .unwrap()
        .map(|file| file.unwrap().path())
        .find(|path| path.extension() == Some("zst".as_ref()))
        .unwrap()
}

#[test]
fn a_program_is_recorded_unchanged_and_priced_from_its_code() {
    let desk = Desk::new();
    let mut studio = Studio::new(&desk);
    let (recorded, alone) = (studio.record("", "steps"), studio.record_after("exec ./program \"$1\" steps;", "", ""));
    assert!(recorded.status == 0 && alone.printed.starts_with("checksum"), "{}", recorded.messages);
    assert_eq!(recorded.printed, alone.printed);
    assert!(recorded.messages.starts_with("recorded 21 launches of 5 kernels and 6 copies"), "{}", recorded.messages);
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!(mode(&desk.path("out")), 0o700);
    assert_eq!(
        Vec::from_iter(fs::read_dir(desk.path("out")).unwrap().map(|file| mode(&file.unwrap().path()))),
        [0o600; 2]
    );

    // The listings are in the recording.
    studio.has_nvdisasm = false;
    let estimate = studio.estimate();
    assert_eq!(
        (&estimate["device"], &estimate["percent_priced_from_code"]),
        (&json!("h100"), &json!(100.0)),
        "{estimate:#}"
    );
    for (name, launches) in [("gather", 3), ("clear", 3), ("iterate", 6), ("scale", 9)] {
        assert_eq!(kernel(&estimate, name)["launches"], launches, "{name}");
    }
    // The variable asks for 300 dependent rounds, and the twin of `scale` makes 400. Each takes over 4 ns.
    assert!(seconds(kernel(&estimate, "iterate")) > 6.0 * 300.0 * 4e-9, "{estimate:#}");
    assert_eq!(kernel(&estimate, "scale")["bottleneck"], "instruction_latency");
    assert!(seconds(kernel(&estimate, "clear")) < 3.0 * 20e-6);
    let parts = ["kernels", "copies"].into_iter().flat_map(|list| estimate[list].as_array().unwrap());
    assert!((parts.map(seconds).sum::<f64>() / seconds(&estimate) - 1.0).abs() < 1e-9);
    assert_eq!(estimate["copies"][0]["bytes"], 4 * (4 << 15) + 4);
}

#[test]
fn only_memory_that_steers_is_kept_and_no_more_than_the_cap() {
    let desk = Desk::new();
    let studio = Studio::new(&desk);
    assert_eq!(studio.summary("")["memory_bytes"], STEERING_BYTES);
    let contents = zstd::decode_all(fs::File::open(contents_of(&desk.path("out"))).unwrap()).unwrap();
    let holds = |bytes: &[u8]| memchr::memmem::find(&contents, bytes).is_some();
    assert!(holds(bytemuck::bytes_of(&[7919, 2 * 7919, 3 * 7919])) && !holds(b"SECRET") && !holds(FILES.as_bytes()));

    assert!((4000..=4096).contains(&studio.summary("--keep 4KiB")["memory_bytes"].as_u64().unwrap()));
    let estimate = studio.estimate();
    assert!(estimate["percent_priced_from_code"] == 100.0 && estimate["assumptions"].to_string().contains("--keep"));

    assert_eq!(studio.summary("--keep 0")["memory_bytes"], 0);
    let estimate = studio.estimate();
    for gone in ["gather", "iterate"].map(|name| kernel(&estimate, name)) {
        assert!(gone["priced_from"] == "measurement" && gone["reason"].to_string().contains("not kept"), "{gone}");
        assert!((seconds(gone) / gone["measured_seconds"].as_f64().unwrap() - 1.0).abs() < 1e-9);
    }
    assert_eq!(kernel(&estimate, "scale")["priced_from"], "sass");
}

#[test]
fn a_range_or_a_count_picks_a_part() {
    let desk = Desk::new();
    let studio = Studio::new(&desk);
    // Step n has three kernels, and n + 1 launches of a graph of two.
    for (flags, launches, copies) in [
        ("--range step", 5, 1),
        ("--range step --skip 2", 9, 1),
        ("--range step --skip 1 --count 5", 16, 2),
        ("--skip 1 --count 2", 3, 0),
    ] {
        let summary = studio.summary(flags);
        assert_eq!((&summary["launches"], &summary["copies"]), (&json!(launches), &json!(copies)), "{flags}");
    }
    let earlier = tree(&desk.path("out"));
    assert_eq!(earlier.len(), 2);
    for (flags, message) in [
        ("--range epoch", "no NVTX range called `epoch`"),
        ("--range inner", "no kernel in the range `inner`"),
        ("--range step --skip 3", "passes over all 3 ranges"),
        ("--skip 15", "passes over all 15 launches"),
    ] {
        let Ended { status, messages, .. } = studio.record(&format!("--overwrite {flags}"), "steps");
        assert!(status == 1 && messages.contains(message), "{flags}: {messages}");
    }
    let Ended { status, printed, messages } = studio.record("", "steps");
    assert!(status == 2 && printed.is_empty() && messages.contains("--overwrite"), "{messages}");
    assert!(tree(&desk.path("out")) == earlier);
}

#[test]
fn the_exit_status_is_the_programs_and_a_recording_is_whole_or_absent() {
    let desk = Desk::new();
    let studio = Studio::new(&desk);
    for (ending, status, is_kept, message) in [
        ("nothing", 1, false, "nothing was recorded: the program launched no kernel"),
        ("crash", 134, false, "program crashed, with signal: 6 (SIGABRT)"),
        ("vanish", 1, false, "ended abruptly, and the times of 15 launches were lost"),
        ("leave", 0, true, "recorded 21 launches"),
        ("stop", 143, true, "(SIGTERM), so the recording may end early"),
        ("fail", 3, true, "recorded 21 launches"),
    ] {
        let ended = studio.record("--overwrite", ending);
        assert!(ended.status == status && ended.messages.contains(message), "{ending}: {}", ended.messages);
        assert_eq!(desk.path("out").exists(), is_kept, "{ending}");
    }
}

#[test]
fn a_log_that_cannot_be_written_does_not_stop_the_program() {
    let desk = Desk::new();
    let limited = "mv program real; printf '#!/bin/sh\\ntrap \"\" XFSZ; ulimit -f 64; exec ./real \"$@\"' > program; chmod +x program;";
    let Ended { status, printed, messages } = Studio::new(&desk).record_after(limited, "", "steps");
    assert!(status == 1 && printed.starts_with("checksum") && messages.contains("out: File too large"), "{messages}");
    assert!(!desk.path("out").exists());
}

#[test]
#[ignore = "needs namespaces"]
fn a_disk_that_is_really_full_gets_no_recording() {
    let desk = Desk::new();
    let start = "mkdir out; unshare -rm sh -c 'mount -t tmpfs -o size=64k none out; \"$@\"; status=$?; ls -A out; exit $status' sh";
    let Ended { status, printed, messages } = Studio::new(&desk).record_after(start, "", "steps");
    assert!(status == 1 && messages.contains("out: No space left on device"), "{messages}");
    assert!(printed.starts_with("checksum") && printed.lines().count() == 1, "{printed}");
}

#[test]
fn without_nvdisasm_no_memory_is_kept_and_the_code_is_read_later() {
    let desk = Desk::new();
    let mut studio = Studio { has_nvdisasm: false, ..Studio::new(&desk) };
    let Ended { status, messages, .. } = studio.record("", "steps");
    assert!(status == 0 && messages.contains("no memory was kept") && messages.contains("nvdisasm"), "{messages}");
    assert_eq!(studio.estimate()["percent_priced_from_code"], 0.0);
    studio.has_nvdisasm = true;
    let estimate = studio.estimate();
    assert_eq!(
        ["scale", "gather", "iterate"].map(|name| &kernel(&estimate, name)["priced_from"]),
        ["sass", "measurement", "measurement"]
    );
}

#[test]
fn cupti_is_found_among_the_wheels_or_else_asked_for() {
    let desk = Desk::new();
    let studio = Studio::new(&desk);
    desk.write("python", "#!/bin/sh\n[ \"$1\" = -c ] && echo site || exec ./program \"$@\"\n");
    fs::set_permissions(desk.path("python"), fs::Permissions::from_mode(0o755)).unwrap();
    let record = || {
        let output =
            studio.command("record --out out -- ./python").args([FILES, "steps"]).env("CUDA_HOME", "/nowhere").output();
        output.map(|output| (output.status.code(), String::from_utf8(output.stderr).unwrap())).unwrap()
    };
    fs::rename(desk.path("driver/libcupti.so.12"), desk.path("cupti")).unwrap();
    let (status, message) = record();
    assert!(status == Some(2) && message.contains("found no CUPTI") && !desk.path("out").exists(), "{message}");

    fs::create_dir_all(desk.path("site/nvidia/cu13/lib")).unwrap();
    fs::rename(desk.path("cupti"), desk.path("site/nvidia/cu13/lib/libcupti.so.13")).unwrap();
    let (status, message) = record();
    assert!(status == Some(1) && message.contains("no CUPTI that a driver for CUDA 12 can use"), "{message}");

    fs::rename(desk.path("site/nvidia/cu13"), desk.path("site/nvidia/cuda_cupti")).unwrap();
    let folder = desk.path("site/nvidia/cuda_cupti/lib");
    fs::rename(folder.join("libcupti.so.13"), folder.join("libcupti.so.12")).unwrap();
    assert_eq!(record().0, Some(0));
}

#[test]
fn a_signal_reaches_the_program() {
    let desk = Desk::new();
    desk.write("waits", "trap 'exit 7' TERM; sleep 0.2; : > ready; while :; do sleep 0.05; done");
    let mut going = Going::start(desk.command("record --out out --cupti waits -- sh waits"));
    wait_until(|| desk.path("ready").exists() || going.has_ended());
    going.signal("TERM");
    let (status, message) = going.end();
    assert!(status == Some(7) && message.contains("never started CUDA") && !desk.path("out").exists(), "{message}");
}

/// A copy of the recording that was made of the program on a real card. It is of format 1, and is never made again.
fn with_real_recording() -> Desk {
    let desk = Desk::new();
    fs::create_dir(desk.path("out")).unwrap();
    for file in
        fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/format-1/recording")).unwrap().map(Result::unwrap)
    {
        fs::copy(file.path(), desk.path("out").join(file.file_name())).unwrap();
    }
    desk
}

#[test]
fn a_real_recording_gives_its_table_on_any_card_with_no_gpu() {
    let desk = with_real_recording();
    let report = desk.json("estimate out --device h200 --device h200,sms=8 --device t4 --html page.html");
    let [whole, part, other] = [0, 1, 2].map(|place| &report["estimates"][place]);
    assert!(whole["percent_priced_from_code"] == 100.0 && part["percent_priced_from_code"] == 100.0, "{report:#}");
    assert!((seconds(whole) / report["measured_seconds"].as_f64().unwrap() - 1.0).abs() < 0.25, "{report:#}");
    assert!(seconds(kernel(part, "gather")) > 1.5 * seconds(kernel(whole, "gather")));
    for scaled in other["kernels"].as_array().unwrap() {
        assert!(
            scaled["priced_from"] == "measurement" && scaled["reason"] == "its code is for sm_90, which t4 cannot run"
        );
        assert!(seconds(scaled) > scaled["measured_seconds"].as_f64().unwrap() && scaled["bottleneck"].is_string());
    }
    let text = String::from_utf8(desk.call("estimate out").stdout).unwrap();
    for expected in
        ["measured on NVIDIA H200", "against the measurement", "gather", "limited by", "host to device", "advice"]
    {
        assert!(text.contains(expected) && desk.text("page.html").contains("gather"), "{expected}: {text}");
    }
    let page = desk.text("page.html");
    let tables = page.split("The report").next().unwrap();
    assert_eq!(
        ["limited by", "priced from its code", "scaled from its measurement"]
            .map(|words| tables.matches(words).count()),
        [3, 2, 1]
    );
    assert!(desk.refusal("estimate out --grid 4", 2).contains("--grid"));
    assert!(desk.refusal("estimate out --html out/recording.json", 2).contains("the recording"));
}

#[test]
fn a_damaged_recording_is_refused() {
    let flipped = |mut bytes: Vec<u8>| {
        let middle = bytes.len() / 2;
        bytes[middle] ^= 1;
        Some(bytes)
    };
    let newer = |bytes| Some(String::from_utf8(bytes).unwrap().replace("\"format\": 1", "\"format\": 2").into_bytes());
    let halved = |bytes: Vec<u8>| Some(bytes[..bytes.len() / 2].to_vec());
    type Damage = fn(Vec<u8>) -> Option<Vec<u8>>;
    let cases: [(bool, Damage, &str); 6] = [
        (false, flipped, "does not match its checksum"),
        (false, halved, "does not match its checksum"),
        (false, |_| None, "is missing"),
        (true, halved, "the recording is damaged"),
        (true, newer, "this is format 2"),
        (true, |_| None, "no recording"),
    ];
    for (is_index, damage, expected) in cases {
        let desk = with_real_recording();
        let path = if is_index { desk.path("out/recording.json") } else { contents_of(&desk.path("out")) };
        damage(fs::read(&path).unwrap())
            .map_or_else(|| fs::remove_file(&path), |bytes| fs::write(&path, bytes))
            .unwrap();
        let message = desk.refusal("estimate out", 2);
        assert!(message.contains(expected), "{message}");
    }
}
