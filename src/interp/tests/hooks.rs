use super::{Run, Verdict, watch};
use crate::ptx::Space;

const COUNT_TO_A_BILLION: &str =
    "again: add.u32 r0, r0, 1; setp.lt.u32 p, r0, 1000000000; @p bra again; st.global.u32 [own], r0;";

#[test]
fn a_generic_access_is_observed_in_each_of_its_spaces() {
    let body = "cvta.shared.u64 l, tile; setp.lt.u32 p, t, 8; selp.b64 l, l, own, p; st.u32 [l+4], t;";
    let (mut run, mut seen) = (Run::new(body, 32, "u32[33]=0"), Vec::new());
    let data = run.addresses[0];
    run.go(&mut watch(|step, _| {
        seen.extend(step.accesses.iter().map(|access| (access.space, access.write, access.lanes, access.addresses[9])));
        Verdict::Continue
    }))
    .unwrap();
    assert_eq!(seen, [(Space::Shared, true, 0xff, 4), (Space::Global, true, !0xff, data + 40)]);
}

#[test]
fn an_observer_can_fast_forward_a_loop() {
    let mut run = Run::new(COUNT_TO_A_BILLION, 32, "u32[32]=0");
    let (add, branch) = (run.pc("add.u32"), run.pc("bra"));
    let counter = run.executable.program().instructions[add].writes().next().unwrap();
    let outcome = run.go(&mut watch(|step, registers| {
        if step.pc == branch && registers.get(counter)[0] == 2 {
            registers.set(counter, &[999_999_990; 32]);
        }
        Verdict::Continue
    }));
    assert_eq!((outcome, run.word(31)), (Ok(()), 1_000_000_000));
}

#[test]
fn an_observer_can_stop_a_block() {
    let mut run = Run::new("st.global.u32 [own], 1;", 64, "u32[64]=0");
    run.go(&mut watch(|step, _| if step.warp == 1 { Verdict::StopBlock } else { Verdict::Continue })).unwrap();
    assert_eq!([run.word(31), run.word(32)], [1, 0]);
}

#[test]
fn a_skipped_store_has_addresses_and_no_effect() {
    let (mut run, mut accesses) = (Run::new("st.global.u32 [own], 1;", 32, "u32[32]=5"), 0);
    let skipped: Vec<_> = (0..=run.pc("st.global.u32")).map(|pc| pc == run.pc("st.global.u32")).collect();
    let mut machine = run.machine();
    machine.skip(&skipped);
    let outcome = machine.run_block(
        0,
        &mut watch(|step, _| {
            accesses += step.accesses.len();
            Verdict::Continue
        }),
    );
    assert_eq!((outcome, accesses, run.word(0)), (Ok(()), 1, 5));
}

#[test]
fn a_forgiven_stray_load_gives_zero() {
    let mut run = Run::new("ld.global.u32 r1, [own+64]; st.global.u32 [own], r1;", 32, "u32[32]=5");
    let mut machine = run.machine();
    machine.forgive_faults(true);
    machine.run_block(0, &mut ()).unwrap();
    assert_eq!([run.word(15), run.word(16)], [5, 0]);
}

#[test]
fn writes_lie_over_a_buffer_too_large_to_hold() {
    let body = "add.u64 own, own, 399999999872; ld.global.u32 r1, [own]; st.global.u8 [own+3], t;
                ld.global.u32 r2, [own]; st.global.u32 [own+-128], r2; atom.global.add.u32 r3, [base], 2;";
    let mut run = Run::new(body, 32, "u32[100000000000]=iota(0,0x100)");
    run.go(&mut ()).unwrap();
    let before = (99_999_999_999u64 << 8) as u32;
    assert_eq!([run.word(99_999_999_967), run.word(0), run.word(1)], [before & 0xff_ffff | 31 << 24, 64, 0x100]);
}

#[test]
fn only_contents_that_steer_are_reported() {
    let through_shared = "ld.global.u32 r1, [own]; st.shared.u32 [tile], r1; ld.shared.u32 r2, [tile];";
    for (body, steers) in [
        (format!("{through_shared} st.global.u32 [own], r2;"), false),
        (format!("{through_shared} setp.eq.u32 p, r2, 1; @p ret;"), true),
        (format!("{through_shared} ld.shared.u32 r3, [r2];"), true),
        (format!("{through_shared} ld.shared.u32 r2, [tile+4]; ld.shared.u32 r3, [r2];"), false),
        ("st.global.u32 [own], 0; ld.global.u32 r1, [own]; setp.eq.u32 p, r1, 1; @p ret;".to_owned(), false),
    ] {
        let mut run = Run::new(&body, 32, "u32[32]");
        run.go(&mut ()).unwrap();
        assert_eq!(run.memory.relied_on(), if steers { vec!["argument 1 (u32[32])"] } else { vec![] }, "{body}");
    }
}
