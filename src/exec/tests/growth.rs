//! A long run holds no more memory than a short one.

use std::process::Command;
use std::sync::Mutex;

use super::*;
use crate::device::{WorkDone, WorkOrder};
use crate::exec::Keeping;
use crate::units::{KIB, Seconds};

const PASSES: usize = 10_000;

/// After each pass, notes the bytes in use on the process's heap and the most that the device has held.
struct Weighed(Box<dyn Device>, Arc<Mutex<Vec<(u64, Bytes)>>>);

impl Device for Weighed {
    fn run(&mut self, order: &WorkOrder) -> Result<WorkDone> {
        let outcome = self.0.run(order)?;
        // SAFETY: it only reads the allocator's counters, under the allocator's locks.
        let heap = unsafe { libc::mallinfo2() };
        self.1.lock().unwrap().push(((heap.uordblks + heap.hblkhd) as u64, outcome.peak_memory));
        Ok(outcome)
    }
}

#[test]
fn ten_thousand_passes_hold_no_more_memory_than_three_thousand() {
    // Other tests share this heap, so it runs again in a process of its own.
    if std::env::var_os("WARPPLAN_TEST_ALONE").is_none() {
        let mut alone = Command::new(std::env::current_exe().unwrap());
        let output =
            alone.args(["ten_thousand_passes", "--nocapture"]).env("WARPPLAN_TEST_ALONE", "1").output().unwrap();
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(output.status.success() && said.contains("1 passed"), "{said}");
        return println!("{said}");
    }
    let (folder, weights) = (tempfile::tempdir().unwrap(), Arc::new(Mutex::new(Vec::with_capacity(2 * PASSES))));
    let open = |plan: &Plan, index, _| {
        let device = open_with(&[], plan, index)?;
        Ok(if index == 0 { Box::new(Weighed(device, weights.clone())) } else { device })
    };
    let keeping = Keeping { path: folder.path().join("checkpoint"), every: Some(Seconds(0.1)), earlier: None };
    let run_options = RunOptions { checkpoints: Some(keeping), open: &open, ..RunOptions::default() };
    // Each start makes an iteration, and a pass for its inertia.
    let starts =
        kmeans::Options { init: kmeans::Init::Random, n_init: Some(PASSES as u32 / 2), ..kmeans::Options::new(3) };
    let request = Request::Kmeans(kmeans::Options { max_iter: 1, max_changed: Some(0.0), ..starts });
    let platform = platform(&[&["sim:t4", "cpu"]], &Ranks::default());
    let source = Arc::new(Table::blobs(Shape { rows: 64, ..SHAPE }, 5, 1.0, Draws::new(1)));
    let planning = Planning { platform, strategy: Strategy::Even, saved: None };
    run_with(run_options, &request, source, planning, &Sink::Folder(folder.path().into()), Instant::now()).unwrap();

    let weights = weights.lock().unwrap();
    let [early, late] = [3000, PASSES].map(|passes| *weights[passes - 100..passes].iter().min().unwrap());
    println!("heap and card after 3,000 passes {early:?}, and after 10,000 {late:?}");
    // The report's list of iteration times grows by 48 KiB. Anything else has under 5 bytes a pass.
    assert!(late.0 <= early.0 + (48 + 32) * KIB && late.1 == early.1);
}
