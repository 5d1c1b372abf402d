//! What reaches the compiler.

use std::fs;
use std::process::Output;

use crate::support::{Desk, parse};

const KERNEL: &str = "extern \"C\" __global__ void scale(const float* from, float* to, int rows) {
    if (threadIdx.x < rows) to[threadIdx.x] = from[threadIdx.x] * FACTOR;
}";
const JOB: &str = "format: 1\nsplit: {data: f32}\nconcatenate: {scaled: f32}
launches: [{block: 32, threads: rows, args: [data, scaled, rows]}]\n";
const ESTIMATE: &str = "estimate --grid 1 --block 32 --device t4 --arg f32[32] --arg f32[32] --arg i32=32";

/// A shell would leave a file in the folder that `MARKS` names.
const ODD: &str = "a 'b' \"c\", $(cd $MARKS; touch d) `cd $MARKS; touch e` \\";

fn desk_with_rows() -> Desk {
    let desk = Desk::new();
    desk.save("rows.npy", 1, &[1f32; 4]);
    desk
}

/// With odd names for the working folder and for `$TMPDIR`.
fn call_in_odd_folder(desk: &Desk, line: &str, more: &[&str]) -> Output {
    let (folder, marks) = (desk.path(ODD), desk.path("marks"));
    [&folder, &marks].into_iter().for_each(|folder| fs::create_dir_all(folder).unwrap());
    let mut command = desk.command(line);
    command.args(more).current_dir(&folder).env("TMPDIR", &folder).env("MARKS", &marks).env("CUDA_VISIBLE_DEVICES", "");
    let output = command.output().unwrap();
    assert_eq!(fs::read_dir(marks).unwrap().count(), 0, "a shell ran part of a name");
    output
}

#[test]
#[ignore = "needs nvcc"]
fn odd_names_and_defines_mean_what_they_say() {
    let desk = desk_with_rows();
    fs::create_dir_all(desk.path(ODD).join(format!("-{ODD}"))).unwrap();
    desk.write("above.h", "#define ABOVE 1000");
    desk.write(&format!("{ODD}/-{ODD}/listed.h"), "#define LISTED 100");
    desk.write(&format!("{ODD}/@{ODD}.cu"), format!("#include \"../above.h\"\n#include <listed.h>\n{KERNEL}"));
    let text = "$(cd $MARKS; touch f), 'g' -o";
    let defines =
        [format!("TEXT=\"{text}\""), "ADD(a, b)=a + b".into(), "FACTOR=(ADD(ABOVE, LISTED) + sizeof TEXT)".into()];
    let fields =
        format!("source: {:?}\nincludes: [{:?}]\ndefines: {defines:?}", format!("@{ODD}.cu"), format!("-{ODD}"));
    desk.write(&format!("{ODD}/job.yaml"), format!("{JOB}{fields}"));
    parse(call_in_odd_folder(&desk, "run job.yaml ../rows.npy --device cpu --out ../out --json", &[]));
    assert_eq!(desk.load::<f32>("out/scaled.npy"), [1100.0 + text.len() as f32 + 1.0; 4]);
}

#[test]
#[ignore = "needs nvcc"]
fn messages_and_listings_name_the_users_file() {
    let (desk, name) = (Desk::new(), "my $(cd $MARKS; touch h) kernel.cu");
    desk.write(name, KERNEL);
    let call = |flags: &str| call_in_odd_folder(&desk, &format!("{ESTIMATE} {flags}"), &[&format!("../{name}")]);
    let listing = String::from_utf8(call("-D FACTOR=2 --lines").stdout).unwrap();
    assert!(listing.contains(&format!("{name}:2")) && listing.contains("* FACTOR;"), "{listing}");
    for (flags, cause) in [("", format!("{name}(2): error")), ("-D @flags", "`@flags` is not NAME".into())] {
        let message = String::from_utf8(call(flags).stderr).unwrap();
        assert!(message.contains(&cause), "{message}");
    }
}

#[test]
#[ignore = "needs nvcc"]
fn a_result_is_not_resumed_once_a_header_has_changed() {
    let desk = desk_with_rows();
    desk.write("job.yaml", format!("{JOB}source: scale.cu"));
    desk.write("outer.h", "#include \"factor.h\"");
    for include in ["#include \"outer.h\"", "#define QUOTED(name) #name\n#include QUOTED(outer.h)"] {
        let run = "run job.yaml rows.npy --device cpu --out out";
        desk.write("scale.cu", format!("{include}\n{KERNEL}"));
        desk.write("factor.h", "#define FACTOR 2");
        desk.json(&format!("{run} --overwrite"));
        desk.write("unused.h", include);
        desk.json(&format!("{run} --resume"));
        desk.write("factor.h", "#define FACTOR 3");
        assert!(desk.refusal(&format!("{run} --resume"), 2).contains("--overwrite"));
    }
}

#[test]
#[ignore = "needs nvcc, with NVRTC in its toolkit"]
fn nvrtc_compiles_where_there_is_no_nvcc() {
    let (desk, nvcc) = (desk_with_rows(), which::which("nvcc").unwrap().canonicalize().unwrap());
    fs::create_dir(desk.path("toolkit")).unwrap();
    for folder in ["lib", "lib64"] {
        let libraries = nvcc.ancestors().nth(2).unwrap().join(folder);
        std::os::unix::fs::symlink(libraries, desk.path("toolkit").join(folder)).unwrap();
    }
    let call = |line: &str| desk.command(line).env("PATH", "").env("CUDA_HOME", desk.path("toolkit")).output().unwrap();
    desk.write("factor.h", "#define FACTOR (BASE + 1)");
    desk.write("scale.cu", format!("#include \"factor.h\"\n{KERNEL}"));

    desk.write("job.yaml", format!("{JOB}source: scale.cu\ndefines: [BASE=2]"));
    parse(call("run job.yaml rows.npy --device cpu --out out --json"));
    assert_eq!(desk.load::<f32>("out/scaled.npy"), [3.0; 4]);

    let listing = String::from_utf8(call(&format!("{ESTIMATE} scale.cu -D BASE=2 --lines")).stdout).unwrap();
    assert!(listing.contains("NVRTC") && listing.contains("scale.cu:3"), "{listing}");
    let message = String::from_utf8(call(&format!("{ESTIMATE} scale.cu")).stderr).unwrap();
    assert!(message.contains("NVRTC") && message.contains("scale.cu(3): error"), "{message}");
}
