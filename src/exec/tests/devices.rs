//! Cards that fail, hang or lack memory.

use std::ops::Range;
use std::time::Duration;

use super::*;
use crate::device::faulty::Call;
use crate::exec::executor::Executor;
use crate::exec::record::{Mishap, Record};
use crate::exec::workers::DeviceWorkers;
use crate::exec::{Checkpoint, Keeping};
use crate::units::Seconds;
use crate::workload::{Input, Outline, Setting, Sweep};

/// The first streams some of its rows, in many chunks.
const THREE: &[&str] = &["sim:t4,memory=16KiB", "sim:t4", "cpu"];
const NEVER: Seconds = Seconds(3600.0);

/// Pricing takes longer than a run, so one plan serves many.
fn plan(devices: &[&str]) -> Plan {
    let input = Input::Rows(rows());
    let forecast = request().start(rows(), &Setting::alone(Path::new(""))).unwrap().forecast().unwrap();
    Plan::new(platform(&[devices], &Ranks::default()), &forecast, &input, Strategy::Even, None).unwrap()
}

fn executor<'a>(plan: &'a Plan, main: Outline, flaws: &[(usize, Flaw)], timeout: Seconds) -> Executor<'a> {
    let devices = plan.platform.local_members().map(|index| (index, open_with(flaws, plan, index).unwrap()));
    Executor::new(plan, DeviceWorkers::start(devices.collect()).unwrap(), main, Strategy::Planned, timeout)
}

fn outlast(plan: &Plan, source: Arc<dyn Source>, flaws: &[(usize, Flaw)], timeout: Seconds) -> Record {
    let folder = tempfile::tempdir().unwrap();
    let mut workload = request().start(source, &Setting::alone(folder.path())).unwrap();
    let mut executor = executor(plan, workload.forecast().unwrap().passes[0].outline(), flaws, timeout);
    while workload.phase().is_some() {
        workload.step(&mut executor).unwrap();
    }
    assert_undisturbed(&workload.summary(), folder.path());
    executor.record
}

fn mishaps(record: &Record) -> Vec<(usize, Mishap)> {
    record.incidents.iter().map(|incident| (incident.index, incident.kind)).collect()
}

#[test]
fn a_card_may_fail_at_any_call_and_part_way_through_a_pass() {
    let plan = plan(THREE);
    for call in [Call::Allocate, Call::Copy, Call::Launch, Call::ReadBack, Call::Wait] {
        for after in if call == Call::Allocate { [0, 3, 9] } else { [0, 7, 30] } {
            let record = outlast(&plan, rows(), &[(0, Flaw::Fails(call, after))], NEVER);
            assert_eq!(mishaps(&record), [(0, Mishap::Failed)], "{call:?} {after}");
            assert_eq!(record.split[0], 0);
        }
    }
}

#[test]
fn cards_may_fail_one_after_another() {
    let flaws = [(0, Flaw::Fails(Call::ReadBack, 4)), (1, Flaw::Fails(Call::Launch, 3))];
    let record = outlast(&plan(&["sim:t4,memory=16KiB", "sim:t4", "sim:t4"]), rows(), &flaws, NEVER);
    assert_eq!(mishaps(&record), [(0, Mishap::Failed), (1, Mishap::Failed)]);
    assert_eq!(record.split, [0, 0, SHAPE.rows]);
}

#[test]
fn a_pass_over_other_rows_than_were_forecast_outlasts_a_card_too() {
    let (plan, fewer) = (plan(THREE), Table::gather(&*rows(), &Vec::from_iter(0..777)).unwrap());
    let over_a_sample = request().forecast(&Input::Rows(Arc::new(fewer))).unwrap().passes.remove(0).work;
    assert_ne!(over_a_sample.outline().shape, SHAPE);
    let mut executor = executor(&plan, over_a_sample.outline(), &[(1, Flaw::Fails(Call::Launch, 1))], NEVER);
    let sums = [(); 4].map(|()| executor.sweep(over_a_sample.clone(), Arc::new(())).unwrap().into_vec());
    assert!(
        sums.iter().all(|each| *each == sums[0])
            && sums[0][..5].iter().sum::<i64>() == over_a_sample.outline().shape.rows as i64
    );
    assert_eq!(mishaps(&executor.record), [(1, Mishap::Failed)]);
}

#[test]
fn a_hung_card_is_left_behind_whether_or_not_it_wakes() {
    let plan = plan(THREE);
    for sleep in [Duration::from_secs(3), Duration::from_secs(3600)] {
        let record = outlast(&plan, rows(), &[(0, Flaw::Stalls(Call::Wait, 6, sleep))], Seconds(1.0));
        assert_eq!(mishaps(&record), [(0, Mishap::Hung)]);
    }
}

/// Its storage stalls once, when a card first reads this row.
struct Stalling(Arc<dyn Source>, std::sync::Once);

impl Source for Stalling {
    fn name(&self) -> String {
        self.0.name()
    }

    fn shape(&self) -> Shape {
        self.0.shape()
    }

    fn read(&self, rows: Range<u64>, bytes: &mut [u8]) -> Result<()> {
        if rows.start == 0 && (2..SHAPE.rows / 2).contains(&rows.end) {
            self.1.call_once(|| std::thread::sleep(Duration::from_secs(2)));
        }
        self.0.read(rows, bytes)
    }
}

#[test]
fn slow_storage_and_slow_emulation_are_not_held_against_a_card() {
    let source = Arc::new(Stalling(rows(), std::sync::Once::new()));
    let flaws = [(1, Flaw::Stalls(Call::Launch, 0, Duration::from_secs(2)))];
    assert_eq!(mishaps(&outlast(&plan(THREE), source.clone(), &flaws, Seconds(1.0))), []);
    assert!(source.1.is_completed());
}

#[test]
fn a_card_with_less_memory_keeps_fewer_rows_and_one_with_none_is_lost() {
    let alone = plan(&["sim:t4,memory=64KiB"]);
    let needed = outlast(&alone, rows(), &[], NEVER).peak_memory[0].0;
    let record = outlast(&alone, rows(), &[(0, Flaw::Has(needed / 2))], NEVER);
    assert!(!record.incidents.is_empty() && mishaps(&record).iter().all(|each| *each == (0, Mishap::ShortOfMemory)));
    assert_eq!(mishaps(&outlast(&plan(THREE), rows(), &[(1, Flaw::Has(100))], NEVER)), [(1, Mishap::Failed)]);
}

#[test]
fn when_the_last_card_fails_the_checkpoint_is_the_way_on() {
    let [folder, keep] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let path = keep.path().join("checkpoint");
    let attempt = |device: &str| {
        let keeping = Keeping { path: path.clone(), every: None, earlier: Checkpoint::read(&path).unwrap() };
        let open = |plan: &Plan, index, _| open_with(&[(0, Flaw::Fails(Call::Launch, 11))], plan, index);
        let run_options = RunOptions { checkpoints: Some(keeping), open: &open, ..RunOptions::default() };
        run(platform(&[&[device]], &Ranks::default()), rows(), run_options, folder.path())
    };
    let message = attempt("sim:t4").unwrap_err().to_string();
    for part in ["sim:t4 failed in pass", "the card fell off the bus", "poison every context", "--resume"] {
        assert!(message.contains(part), "{message}");
    }
    let resumed = attempt("cpu").unwrap();
    assert!(resumed.kept.resumed_at_step > Some(2));
    assert_undisturbed(&resumed.result, folder.path());
}
