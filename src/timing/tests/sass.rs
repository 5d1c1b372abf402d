//! Machine code, from the cubins and listings in `tests/sass`, so that no toolkit is needed.

use std::fs;

use super::{Case, assert_near, case};
use crate::error::Result;
use crate::interp::{Executable, Machine, Memory};
use crate::launch::{Arguments, Kernel};
use crate::ptx::Opcode;
use crate::random::Draws;
use crate::sass::{Assembly, Cubin};
use crate::timing::{PricedFrom, lower};

const TARGETS: [u32; 5] = [70, 75, 90, 100, 120];

fn files(target: u32) -> (Vec<u8>, String) {
    (
        fs::read(format!("tests/sass/sm_{target}.cubin")).unwrap(),
        fs::read_to_string(format!("tests/sass/sm_{target}.sass")).unwrap(),
    )
}

fn mixed(count: u64) -> Case {
    let mut arguments = Arguments::new(|_| unreachable!("no test reads a file"));
    let texts =
        [&format!("u32[{}]=uniform(0,4e9)", count.max(64)), "u32[65]=0", &format!("i64={count}"), "i32=7", "i16=-3"];
    let args = texts.map(|text| arguments.parse("argument", text).unwrap()).to_vec();
    let kernel = Kernel::new(fs::read_to_string("tests/sass/mixed.ptx").unwrap(), "mixed");
    case("").shape(1, 64).with(|case| {
        (case.launch.kernel, case.launch.args, case.buffers, case.options.registers) =
            (kernel, args, arguments.buffers, None)
    })
}

impl Case {
    fn assembled(mut self, cubin: &[u8], listing: &str, has_ptx: bool) -> Result<Self> {
        let source = has_ptx.then_some(&*self.launch.kernel.ptx);
        self.options.assembly =
            Some(Assembly::read(&Cubin::parse(cubin)?, listing, &self.launch.kernel.name, source)?.into());
        Ok(self)
    }

    fn output_of(&self, executable: &Executable) -> Vec<u8> {
        let ((mut memory, addresses), mut output) =
            (Memory::generated(&self.buffers).unwrap(), vec![0; self.buffers[1].bytes() as usize]);
        let mut machine = Machine::new(executable, &self.launch, &addresses, &mut memory).unwrap();
        machine
            .skip(&Vec::from_iter(executable.program().instructions.iter().map(|each| each.opcode == Opcode::Opaque)));
        machine.run_block(0, &mut ()).unwrap();
        memory.read(addresses[1], &mut output).unwrap();
        output
    }
}

#[test]
fn lifted_code_computes_what_its_ptx_does() {
    for (cubin, listing) in TARGETS.map(files) {
        let case = mixed(1000).assembled(&cubin, &listing, true).unwrap();
        let assembly = case.options.assembly.as_ref().unwrap();
        let lifted = Executable::of_program(assembly.program.clone(), &assembly.ptx);
        assert_eq!(
            case.output_of(&lifted),
            case.output_of(&Executable::new(&case.launch.kernel).unwrap()),
            "{assembly:?}"
        );
    }
}

#[test]
fn lifted_products_of_matrices_compute_what_their_ptx_does() {
    let file = |ending: &str| fs::read(format!("tests/sass/products.{ending}")).unwrap();
    let [ptx, listing] = ["ptx", "sass"].map(|ending| String::from_utf8(file(ending)).unwrap());
    for keeps in ["u32=0", "u32=1"] {
        let mut arguments = Arguments::new(|_| unreachable!("no test reads a file"));
        let args =
            ["u32[2048]=uniform(0,4e9)", "u32[6144]=0", keeps].map(|text| arguments.parse("argument", text).unwrap());
        let case = case("").shape(1, 128).with(|case| {
            (case.launch.kernel, case.launch.args, case.buffers) =
                (Kernel::new(&*ptx, "products"), args.to_vec(), arguments.buffers)
        });
        let case = case.assembled(&file("cubin"), &listing, true).unwrap();
        let assembly = case.options.assembly.as_ref().unwrap();
        let lifted = case.output_of(&Executable::of_program(assembly.program.clone(), &assembly.ptx));
        let expected = case.output_of(&Executable::new(&case.launch.kernel).unwrap());
        for (product, (lifted, expected)) in lifted.chunks(2048).zip(expected.chunks(2048)).enumerate() {
            assert!(lifted == expected && expected[..8] != expected[16..24], "product {product} with {keeps}");
        }
    }
}

#[test]
fn a_product_holds_up_other_arithmetic_by_the_registers_that_it_reads() {
    let (cubin, listing) =
        (fs::read("tests/sass/products.cubin").unwrap(), fs::read_to_string("tests/sass/products.sass").unwrap());
    let assembly = Assembly::read(&Cubin::parse(&cubin).unwrap(), &listing, "products", None).unwrap();
    let code = lower::read_sass(&assembly, case("").model.figures());
    let held = |form: &str| {
        let mut ops = code.regions.iter().flat_map(|region| &region.ops);
        let op = ops.find(|op| assembly.program.instructions[op.pc as usize].mnemonic.ends_with(form)).unwrap();
        f64::from(op.blocks_fma)
    };
    // The cycles that `microbench/peers/beside_mma.cc` finds.
    assert_near(held("m16n8k16.f32.f16.f16"), 4.8, 0.1);
    assert_near(held("m16n8k8.f32.f16.f16"), 2.9, 0.25);
    assert_eq!(held("m64n8k16.f32.f16.f16"), 0.0);
}

#[test]
fn a_counter_of_two_registers_is_fast_forwarded_past_32_bits() {
    for (cubin, listing) in TARGETS.map(files) {
        let estimate = mixed(1 << 35).assembled(&cubin, &listing, false).unwrap().estimate();
        assert_eq!(estimate.priced_from, PricedFrom::Sass);
        assert_near(estimate.counts.global_load_sectors as f64, (1u64 << 32) as f64, 1e-4);
    }
}

#[test]
fn costs_and_counts_refer_to_the_ptx() {
    let ((cubin, listing), lowered) = (files(90), mixed(1 << 20).estimate());
    let case = mixed(1 << 20).assembled(&cubin, &listing, true).unwrap();
    let estimate = case.estimate();
    assert_eq!((estimate.priced_from, lowered.priced_from), (PricedFrom::Sass, PricedFrom::Ptx));
    assert_near(estimate.counts.ptx_warp_instructions as f64, lowered.counts.ptx_warp_instructions as f64, 0.01);
    let dearest = estimate.lines.iter().max_by(|a, b| a.seconds.0.total_cmp(&b.seconds.0)).unwrap();
    let line = case.launch.kernel.ptx.lines().nth(dearest.ptx_line as usize - 1).unwrap();
    assert!(line.contains("ld.global"), "{line}");
}

#[test]
fn an_unknown_instruction_is_named_and_the_ptx_is_priced_if_there_is_any() {
    let (cubin, listing) = files(90);
    let changed = |has_ptx| mixed(100).assembled(&cubin, &listing.replace(" POPC ", " NOVEL.OP "), has_ptx).unwrap();
    assert!(changed(false).refusal().contains("`NOVEL.OP`"));
    let estimate = changed(true).estimate();
    assert_eq!(estimate.priced_from, PricedFrom::Ptx);
    assert!(estimate.assumptions.iter().any(|each| each.contains("`NOVEL.OP`")));
}

#[test]
fn machine_code_that_does_something_else_than_its_ptx_is_not_trusted() {
    let (cubin, listing) = files(90);
    let estimate = mixed(1 << 20).assembled(&cubin, &listing.replace(" S2R ", " EXIT ;S2R "), true).unwrap().estimate();
    assert_eq!(estimate.priced_from, PricedFrom::Ptx);
    assert!(estimate.assumptions.iter().any(|each| each.contains("it moves 0 sectors")), "{:?}", estimate.assumptions);
}

#[test]
fn cold_code_waits_for_l2_at_each_far_jump() {
    let skips = |length: usize, is_code_cold| {
        let stretch =
            |place| format!("setp.eq.u32 p, n, 1; @p bra past{place}; {} past{place}:", "bar.sync 0; ".repeat(length));
        case(&String::from_iter((0..4).map(stretch))).with(|case| case.options.is_code_cold = is_code_cold).cycles()
    };
    assert_near(skips(200, true) - skips(200, false), 4.0 * case("").model.figures().l2_latency.0, 0.01);
    assert_eq!(skips(20, true), skips(20, false));
}

#[test]
fn scheduling_that_is_spelled_out_changes_nothing() {
    let (cubin, listing) = files(120);
    let assembly = |listing: &str| mixed(100).assembled(&cubin, listing, false).unwrap().options.assembly;
    assert_eq!(assembly(&listing.replace(" ;", " &req={0,1} &wr=0x1 ?trans8;")), assembly(&listing));
}

#[test]
fn a_listing_with_colour_codes_is_refused() {
    let (cubin, listing) = files(90);
    let coloured = listing.replacen("/*0010*/", "\x1b[31m/*0010*/", 1);
    let refusal = mixed(100).assembled(&cubin, &coloured, false).err().unwrap();
    assert!(refusal.to_string().contains("colour codes"), "{refusal}");
}

#[test]
fn damaged_machine_code_is_estimated_or_refused() {
    let (all, mut outcomes) = (TARGETS.map(files), [0; 2]);
    for seed in 0..200 {
        let (draws, (mut cubin, listing)) = (Draws::new(seed), all[seed as usize % all.len()].clone());
        let mut words: Vec<&str> = listing.split_inclusive([' ', '.', '[', ']', '\n']).collect();
        for change in 0..3 {
            let pick = |which: u64, count: usize| draws.below(4 * change + which, count as u64) as usize;
            let (from, to, byte) = (pick(0, words.len()), pick(1, words.len()), pick(2, cubin.len()));
            // Loops keep their tests and steps, since proving one endless takes seconds.
            let line_of = |index: usize| {
                words[..index].iter().rev().take_while(|word| !word.ends_with('\n')).copied().collect::<String>()
            };
            if !["ISETP", "IADD", "BRA", "IMAD"].iter().any(|kept| line_of(to).contains(kept)) {
                words[to] = words[from];
            }
            if seed % 2 == 0 {
                cubin[byte] = pick(3, 256) as u8;
            }
        }
        let outcome = mixed(100).assembled(&cubin, &words.concat(), false).and_then(|case| case.attempt());
        outcomes[usize::from(outcome.is_ok())] += 1;
    }
    assert!(outcomes.iter().all(|count| *count > 20), "{outcomes:?}");
}
