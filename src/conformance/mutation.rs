//! Damaged PTX gets a result or an error, from the reader to the estimator, and never a panic.

use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use super::case::Case;
use crate::error::Result;
use crate::interp::{Executable, Machine, Memory, StepLimit};
use crate::launch::{Kernel, Launch};
use crate::model::GpuModel;
use crate::timing::{self, Options};

static CASES: LazyLock<Vec<Case>> = LazyLock::new(|| super::all_cases().collect());

#[rustfmt::skip]
const STRANGERS: [&str; 36] = [
    "", "0", "-1", "3", "64", "4294967295", "9223372036854775807", "1e999", "0f7FC00000", "_", "%clock64", "%tid.w", "é",
    "{", "}", "[", "(", ";", "{}", "()", "[0]", "!", ".pred", ".b128", ".b1", ".s4", ".f64", ".u8", ".f16x2", ".v8", ".v0",
    ".shared", ".param", ".m0n0k0", ".m64n256k16", ".sat",
];

/// Which piece of the PTX to change, in which way, and which other piece to use.
type Mutation = (Index, u8, Index);

/// Cuts PTX into words, suffixes and marks.
fn pieces(ptx: &str) -> Vec<&str> {
    let is_word = |byte: u8| byte.is_ascii_alphanumeric() || b"_$%".contains(&byte);
    let joined = |a: &u8, b: &u8| is_word(*b) && (is_word(*a) || *a == b'.');
    ptx.as_bytes().chunk_by(joined).map(|piece| std::str::from_utf8(piece).unwrap()).collect()
}

fn mutate(kernel: &Kernel, mutations: &[Mutation]) -> Kernel {
    let mut pieces = pieces(&kernel.ptx);
    // Most changes should fall in the kernel that will run.
    let start = pieces.windows(3).position(|three| three[0] == ".entry" && three[2] == kernel.name).unwrap();
    let end = (start + 1..pieces.len()).find(|&at| pieces[at] == ".entry").unwrap_or(pieces.len());
    for (place, how, donor) in mutations {
        let range = if how % 8 == 0 { 0..pieces.len() } else { start..end };
        let targets: Vec<usize> = range.filter(|&at| !pieces[at].trim().is_empty()).collect();
        let (at, kind) = (*place.get(&targets), |piece: &str| {
            piece.bytes().next().map(|first| {
                if first.is_ascii_digit() {
                    b'0'
                } else if first.is_ascii_alphabetic() {
                    b'a'
                } else {
                    first
                }
            })
        });
        let alike: Vec<&str> =
            pieces.iter().chain(&STRANGERS).copied().filter(|piece| kind(piece) == kind(pieces[at])).collect();
        let strange: Vec<&str> = STRANGERS.into_iter().filter(|piece| kind(piece) == kind(pieces[at])).collect();
        pieces[at] = match how % 5 {
            0 => *donor.get(&STRANGERS),
            1 | 2 if !strange.is_empty() => *donor.get(&strange),
            _ => *donor.get(&alike),
        };
    }
    Kernel::new(pieces.concat(), &kernel.name)
}

fn exercise(case: &Case, kernel: Kernel) -> Result<()> {
    let (executable, (mut memory, addresses)) = (Executable::new(&kernel)?, Memory::generated(&case.buffers)?);
    let launch = Launch { kernel, ..case.launch.clone() };
    let mut machine = Machine::new(&executable, &launch, &addresses, &mut memory)?;
    case.symbols.iter().try_for_each(|(symbol, value)| machine.fill_symbol(symbol, value))?;
    machine.run_block(0, &mut StepLimit(400_000))?;
    let options = Options { symbols: case.symbols.clone(), lines: true, accept_guesses: true, ..Options::default() };
    timing::estimate(&launch, &case.buffers, &GpuModel::built_in("h100")?, &options).map(drop)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 50, ..ProptestConfig::default() })]

    #[test]
    fn damaged_ptx_never_panics(cases in prop::array::uniform4(any::<Index>()), mutations in prop::collection::vec(any::<Mutation>(), 1..4)) {
        for case in cases.map(|index| index.get(&CASES)) {
            if let Err(error) = exercise(case, mutate(&case.launch.kernel, &mutations)) {
                prop_assert_eq!(error.exit_status(), 2, "{}", error);
            }
        }
    }
}
