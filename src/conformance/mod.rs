//! Compares the interpreter's results with a real card's: directly if there is a card, or else with recorded ones.

mod case;
mod instructions;
mod kernels;
mod mutation;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use case::Case;

use crate::device::cuda::{Card, Context};

/// Names a file to which the test on a card writes what `recorded.json` should hold.
const RECORD_TO: &str = "WARPPLAN_RECORD";

fn fixture(name: &str) -> PathBuf {
    Path::new("tests/conformance").join(name)
}

fn all_cases() -> impl Iterator<Item = Case> {
    kernels::cases().chain(instructions::cases())
}

fn assert_as_recorded(cases: impl Iterator<Item = Case>) {
    let recorded: BTreeMap<String, case::Digest> =
        serde_json::from_slice(&fs::read(fixture("recorded.json")).unwrap()).unwrap();
    let complaint = |case: Case| match case.interpret() {
        Ok(results) => {
            (!case.agrees(&case.digest(&results), &recorded[&case.id])).then(|| format!("{} differs", case.id))
        }
        Err(error) => Some(format!("{}: {error}", case.id)),
    };
    let complaints: Vec<_> = cases.filter_map(complaint).collect();
    assert!(complaints.is_empty(), "{}", complaints.join("\n"));
}

#[test]
fn instructions_give_what_a_card_gave() {
    assert_as_recorded(instructions::cases());
}

#[test]
fn kernels_give_what_a_card_gave() {
    assert_as_recorded(kernels::cases());
}

/// No case is skipped. Some use Hopper's instructions, so on another card this fails and names those.
#[test]
#[ignore = "needs a GPU"]
fn the_interpreter_gives_what_this_card_gives() {
    let card = Card::at(0).unwrap();
    let context = Context::whole(card).unwrap();
    let libraries = kernels::compiled(&[]).filter(|case| case.id.starts_with("libraries"));
    let (mut digests, mut complaints) = (BTreeMap::new(), Vec::new());
    for case in all_cases().chain(libraries) {
        match case.run_on(&context).and_then(|real| Ok((real, case.interpret()?))) {
            Ok((real, interpreted)) => {
                complaints.extend(case.differences(&interpreted, &real));
                digests.insert(case.id.clone(), case.digest(&real));
            }
            Err(error) => complaints.push(format!("{} did not run on the {}: {error}", case.id, card.name)),
        }
    }
    if let Some(path) = env::var_os(RECORD_TO) {
        let lines: Vec<_> =
            digests.iter().map(|(id, digest)| format!("{id:?}: {}", serde_json::json!(digest))).collect();
        fs::write(path, format!("{{\n{}\n}}\n", lines.join(",\n"))).unwrap();
    }
    assert!(complaints.is_empty(), "{}", complaints.join("\n"));
}
