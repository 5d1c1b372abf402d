//! The launches of `kernels.jsonl`: compilers' output, from the measured kernels to Triton's.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use serde::Deserialize;

use super::case::{Case, Output};
use super::fixture;
use crate::launch::{Arguments, Kernel, Launch};
use crate::ptx::Module;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    file: String,
    kernel: Option<String>,
    grid: String,
    block: String,
    #[serde(default)]
    shared: u32,
    args: Vec<String>,
    #[serde(default)]
    symbols: Vec<(String, String)>,
    /// The arguments, counted from 1, whose values may differ by a tolerance, and why.
    inexact: Option<(Vec<usize>, f64, String)>,
}

fn lines() -> Vec<Line> {
    let text = fs::read_to_string(fixture("kernels.jsonl")).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The cases whose PTX is committed.
pub fn cases() -> impl Iterator<Item = Case> {
    lines()
        .into_iter()
        .filter_map(|line| Some(line.case(&fs::read_to_string(fixture(&line.file).with_extension("ptx")).ok()?)))
}

/// The cases written in CUDA C++, compiled with these flags by the nvcc on the path.
pub fn compiled(flags: &'static [&str]) -> impl Iterator<Item = Case> {
    let mut built = HashMap::new();
    let in_cuda = lines().into_iter().filter(|line| line.file.ends_with(".cu"));
    in_cuda.map(move |line| {
        line.case(built.entry(line.file.clone()).or_insert_with(|| compile(&fixture(&line.file), flags)))
    })
}

fn compile(source: &Path, flags: &[&str]) -> String {
    let output = tempfile::NamedTempFile::new().unwrap();
    let mut nvcc = Command::new("nvcc");
    nvcc.args(["-ptx", "-std=c++17", "-arch=compute_90a"]).args(flags).arg(source).arg("-o").arg(output.path());
    assert!(nvcc.status().expect("nvcc is on the path").success());
    fs::read_to_string(output).unwrap()
}

impl Line {
    fn case(&self, ptx: &str) -> Case {
        let module = Module::parse(ptx).unwrap();
        let id = format!(
            "{} {}",
            Path::new(&self.file).file_stem().unwrap().display(),
            self.kernel.as_deref().unwrap_or_default()
        );
        let mut arguments = Arguments::new(|_| unreachable!("no case reads a file"));
        let args =
            (1..).zip(&self.args).map(|(number, text)| arguments.parse(&number.to_string(), text).unwrap()).collect();
        let fill = |(name, value): &(String, String)| {
            (module.variable(name).unwrap().0.to_owned(), arguments.parse(name, value).unwrap())
        };
        let symbols = self.symbols.iter().map(fill).collect();
        let outputs = arguments.buffers.iter().enumerate().map(|(index, buffer)| {
            let inexact = self
                .inexact
                .as_ref()
                .filter(|(numbers, ..)| numbers.iter().any(|n| buffer.name.starts_with(&format!("{n} "))));
            Output {
                name: format!("{id}, argument {}", buffer.name),
                buffer: index,
                bytes: 0..buffer.bytes() as usize,
                element: buffer.element,
                tolerance: inexact.map(|(_, tolerance, _)| *tolerance),
            }
        });
        let kernel = Kernel::new(ptx, module.kernel(self.kernel.as_deref()).unwrap());
        let launch = Launch {
            kernel,
            grid: self.grid.parse().unwrap(),
            block: self.block.parse().unwrap(),
            shared_bytes: self.shared,
            args,
        };
        Case { outputs: outputs.collect(), id: id.trim().to_owned(), launch, buffers: arguments.buffers, symbols }
    }
}

/// Each buffer of a case, after the interpreter has run it.
fn values(id: &str) -> Vec<Vec<f64>> {
    let case = cases().find(|case| case.id == id).unwrap();
    let results = case.interpret().unwrap();
    case.outputs
        .iter()
        .map(|output| output.elements(&results).map(|bits| output.element.decode(bits)).collect())
        .collect()
}

#[test]
fn tiled_products_equal_the_plain_sum() {
    for (id, n, b_is_transposed) in [
        ("kernels matmul_registers", 128, false),
        ("kernels matmul_wmma", 64, true),
        ("triton_matmul_sm80", 128, false),
        ("triton_matmul_sm90", 128, false),
    ] {
        let [a, b, c] = &values(id)[..] else { panic!("{id} has three buffers") };
        for (row, column) in (0..n * n).map(|index| (index / n, index % n)) {
            let plain: f64 =
                (0..n).map(|k| a[row * n + k] * b[if b_is_transposed { column * n + k } else { k * n + column }]).sum();
            assert!((c[row * n + column] - plain).abs() < 1e-4, "{id}: row {row}, column {column}");
        }
    }
}

#[test]
fn attention_equals_its_definition() {
    let buffers = values("triton_attention");
    let [queries, keys, values, outputs] = [0, 1, 2, 3].map(|index| buffers[index].chunks(64));
    for (query, output) in queries.zip(outputs) {
        let weight = |key: &[f64]| (query.iter().zip(key).map(|(q, k)| q * k).sum::<f64>() / 8.0).exp();
        let weights: Vec<f64> = keys.clone().map(weight).collect();
        for (column, found) in output.iter().enumerate() {
            let weighted: f64 = values.clone().zip(&weights).map(|(value, weight)| weight * value[column]).sum();
            assert!((found - weighted / weights.iter().sum::<f64>()).abs() < 5e-3);
        }
    }
}

#[test]
#[ignore = "needs nvcc"]
fn other_builds_give_the_same_results() {
    let committed: HashMap<_, _> = cases().map(|case| (case.id.clone(), case.interpret().unwrap())).collect();
    // With -G no multiply is fused with an add, which changes the last bits of the measured kernels.
    let for_debugging = compiled(&["-G"]).filter(|case| !case.id.starts_with("kernels"));
    for case in compiled(&["-lineinfo"]).chain(for_debugging) {
        let results = case.interpret().unwrap();
        if let Some(expected) = committed.get(&case.id) {
            assert_eq!(case.differences(&results, expected).collect::<Vec<_>>(), [""; 0]);
        } else if case.id == "libraries sort_and_scan" {
            assert_sorted_and_scanned(case);
        }
    }
}

fn assert_sorted_and_scanned(case: Case) {
    let mut given = vec![0i32; case.buffers[0].len as usize];
    case.buffers[0].contents(0).fill(0, bytemuck::cast_slice_mut(&mut given));
    let results: Vec<Vec<i32>> =
        case.interpret().unwrap().iter().map(|bytes| bytemuck::pod_collect_to_vec(bytes)).collect();
    let mut sums = Vec::new();
    for keys in given.chunks_mut(512) {
        keys.sort();
        sums.extend(keys.iter().scan(0, |sum, key| Some(std::mem::replace(sum, *sum + key))));
    }
    assert_eq!(results, [given.clone(), sums, vec![given.iter().sum()]]);
}
