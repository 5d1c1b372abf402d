//! Times small calls on a warm `Runtime`: k-means on 10,000 x 16 borrowed rows, with k = 8, one start and 20 iterations.
//!
//! `cargo run --release --example warm_call -- --device gpu:0`

use std::time::Instant;

use clap::Parser;
use warpplan::{DataView, Error, Runtime, Workload};

#[derive(Parser)]
struct Args {
    #[arg(long, default_value = "cpu")]
    device: Vec<String>,
    #[arg(long, default_value_t = 10_000)]
    rows: u64,
    #[arg(long, default_value_t = 101)]
    calls: usize,
}

fn main() -> Result<(), Error> {
    let args = Args::parse();
    // Noise has no clusters, so the fit takes all its iterations.
    let noise = |index: u64| (xxhash_rust::xxh3::xxh3_64(&index.to_le_bytes()) >> 40) as f32;
    let values = Vec::from_iter((0..args.rows * 16).map(noise));
    let (rows, runtime) = (DataView::borrowed(&values, 16)?, Runtime::new().on_event(drop));
    let kmeans = Workload::new("kmeans").option("k", 8).option("n-init", 1).option("max-iter", 20).option("tol", 0);
    let kmeans = args.device.iter().fold(kmeans.on(&runtime), |kmeans, device| kmeans.device(device));

    let call = || {
        let start = Instant::now();
        kmeans.run_in_memory(&rows).map(|run| (1e3 * start.elapsed().as_secs_f64(), run))
    };
    let (first, _) = call()?;
    let mut calls = (0..args.calls.max(1)).map(|_| call()).collect::<Result<Vec<_>, _>>()?;
    calls.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (median, run) = &calls[calls.len() / 2];
    println!("first call {first:.2} ms; then a median of {median:.2} ms, and {:.2} at best", calls[0].0);
    let report: serde_json::Value = serde_json::from_str(&run.plan.json).expect("a report is JSON");
    println!("the median call made {} iterations: {}", run.iterations, report["measured_phases"]);
    Ok(())
}
