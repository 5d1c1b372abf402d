//! Cards that are lost among the claimed chunks of a sort and of jobs.

use std::time::Duration;

use super::*;
use crate::data::Noise;
use crate::device::faulty::Call;
use crate::units::Seconds;
use crate::workload::{job, sort};

const DEVICES: &[&str] = &["sim:t4,memory=96KiB", "sim:t4", "cpu"];

/// The number of incidents, and every file of the result.
fn outcome(request: &Request, source: &Arc<dyn Source>, flaws: &[(usize, Flaw)]) -> (usize, Vec<Option<Vec<u8>>>) {
    let (folder, open) = (tempfile::tempdir().unwrap(), |plan: &Plan, index, _| open_with(flaws, plan, index));
    let platform = platform(&[if flaws.is_empty() { &["cpu"] } else { DEVICES }], &Ranks::default());
    let run_options = RunOptions { open: &open, timeout: Seconds(1.0), ..RunOptions::default() };
    let planning = Planning { platform, strategy: Strategy::Even, saved: None };
    let summary =
        run_with(run_options, request, source.clone(), planning, &Sink::Folder(folder.path().into()), Instant::now())
            .unwrap();
    let files = request.files().unwrap().into_iter().map(|file| fs::read(folder.path().join(file)).ok());
    (summary.incidents.len(), files.collect())
}

#[test]
fn no_chunk_is_lost_or_counted_twice() {
    let words = String::from_iter((0..12_000).map(|index| format!("w{} ", Draws::new(0).below(index, 300))));
    let shape = Shape { rows: words.len() as u64, dims: 1, element: Scalar::U8 };
    let text: Arc<dyn Source> = Arc::new(Table::from_bytes("text", shape, words.as_bytes()));
    let keys: Arc<dyn Source> = Arc::new(Noise::new(Shape { rows: 20_000, dims: 1, element: Scalar::I32 }));
    let app = |name, set: &[String]| Request::Job(job::Options::new(name, set).unwrap());
    let hangs = Flaw::Stalls(Call::Wait, 3, Duration::from_millis(1500));
    for (request, source, flaws) in [
        (Request::Sort(sort::Options::default()), &keys, [Flaw::Fails(Call::Allocate, 2), Flaw::Fails(Call::Wait, 3)]),
        (app("word-count", &[]), &text, [Flaw::Fails(Call::Launch, 9), hangs]),
        (
            app("string-match", &["pattern=w1".into()]),
            &text,
            [Flaw::Fails(Call::Copy, 1), Flaw::Fails(Call::ReadBack, 0)],
        ),
    ] {
        let (_, undisturbed) = outcome(&request, source, &[]);
        for flaw in flaws {
            assert!(outcome(&request, source, &[(0, flaw)]) == (1, undisturbed.clone()), "{request}, {flaw:?}");
        }
    }
}
