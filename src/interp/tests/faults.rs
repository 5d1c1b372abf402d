use super::Run;
use crate::interp::StepLimit;

fn refusal(body: &str, threads: u32) -> String {
    Run::new(body, threads, "u32[32]=0").go(&mut ()).unwrap_err().to_string()
}

#[test]
fn a_stray_access_names_its_line_thread_and_place() {
    let data = "argument 1 (u32[32]=0)";
    for (body, complaint) in [
        ("ld.global.u32 r1, [own+8];", format!("30 of block 0 reads out of bounds: 4 bytes at offset 128 of {data}, which has 128 bytes")),
        ("st.u32 [own+-4], t;", format!("0 of block 0 writes out of bounds: 4 bytes at offset -4 of {data}, which has 128 bytes")),
        ("ld.global.v2.u32 {r1, r2}, [own];", format!("1 of block 0 reads 8 bytes at the misaligned offset 4 of {data}")),
        ("red.global.add.u32 [16], t;", "0 of block 0 writes address 0x10, which is in no buffer".into()),
        ("st.shared.u32 [tile+128], t;", "0 of block 0 writes out of bounds: 4 bytes at offset 128 of shared memory (static, plus --shared), which has 128 bytes".into()),
        ("ld.local.u32 r1, [r0];", "0 of block 0 reads out of bounds: 4 bytes at offset 0 of local memory, which has 0 bytes".into()),
        ("st.param.u32 [data], t;", "0 of block 0 writes param memory, which is read-only".into()),
        ("setp.eq.u32 p, t, 9; @p trap;", "9 of block 0 executes a trap".into()),
        ("cases: .branchtargets end; brx.idx t, cases; end: ret;", "1 of block 0 takes branch 1 of 1".into()),
    ] {
        assert_eq!(refusal(body, 32), format!("line 10: thread {complaint}"));
    }
}

#[test]
fn an_unknown_instruction_matters_only_if_it_is_reached() {
    let body = "setp.eq.u32 p, t, 40;\n @p frobnicate.b32 r1, t;";
    Run::new(body, 32, "u32[32]=0").go(&mut ()).unwrap();
    assert!(refusal(body, 64).starts_with("line 11: `frobnicate.b32` has no semantics"));
    for (stranger, why) in [
        ("add.s33 r1, t, t;", "names no type"),
        ("add.wobbly.s32 r1, t, t;", "does not know `.wobbly`"),
        ("add.s32 r1, t;", "too few operands"),
        ("vadd.u32.u32.u32 r1, t.b1, t;", "does not know this opcode"),
    ] {
        assert!(refusal(stranger, 32).contains(why), "{stranger}");
    }
}

#[test]
fn a_deadlock_says_who_waits_where() {
    let body = "setp.lt.u32 p, t, 32; @p bar.sync 1;\n @!p bar.sync 2;";
    let complaint =
        "block 0 is deadlocked: 32 threads wait for barrier 1 at line 10; 16 threads wait for barrier 2 at line 11";
    assert_eq!(refusal(body, 48), complaint);
    let body =
        "mbarrier.init.shared.b64 [tile], 1;\n spin: mbarrier.try_wait.parity.shared.b64 p, [tile], 0; @!p bra spin;";
    assert_eq!(refusal(body, 64), "block 0 is deadlocked: 64 threads wait for an mbarrier at line 11");
}

#[test]
fn endless_loops_are_refused() {
    for body in [
        "\n again: bra again;",
        "bra test;\n body: add.u32 r0, r0, 2; test: setp.ne.u32 p, r0, 7; @p bra body;",
        "\n again: bar.sync 0; add.u32 r0, r0, 2; setp.ne.u32 p, r0, 7; @p bra again;",
        "\n again: ld.volatile.global.u32 r1, [base]; setp.eq.u32 p, r1, 0; @p bra again;",
        "\n cases: .branchtargets again; again: brx.idx r0, cases;",
    ] {
        let complaint = refusal(body, 64);
        assert!(complaint.starts_with("line 11: block 0 is still in this loop"), "{complaint}");
    }
}

/// As a device runs it: with no limit on its time.
fn finished(body: &str) -> Result<Run, String> {
    let mut run = Run::new(body, 64, "u32[64]=0");
    run.executable.run(&run.launch, &run.addresses, &mut run.memory).map_err(|error| error.to_string())?;
    Ok(run)
}

#[test]
fn a_loop_that_may_yet_end_is_refused_after_a_count_of_instructions() {
    let body = "\n again: mad.lo.u32 r0, r0, 5, 1; setp.ne.u32 p, r0, 0; @p bra again;";
    let complaint = Run::new(body, 32, "u32[32]=0").go(&mut StepLimit(10_000)).unwrap_err().to_string();
    // The first turn has 4 + 682 * 3 instructions, and each later one 683 * 3.
    assert!(complaint.contains("after 10246 warp instructions"), "{complaint}");
    assert!(complaint.ends_with("too long to trace"), "{complaint}");
}

#[test]
fn a_loop_that_cannot_end_is_named_whatever_else_changes_in_it() {
    for body in [
        "add.u32 r0, r0, 1; and.b32 r1, r0, 1024; setp.eq.u32 p, r1, 0; @p st.u32 [own], r0; @p bra again; bra again;",
        "add.u32 r0, r0, 1; st.shared.u32 [tile], r0; ld.volatile.u32 r1, [base]; setp.eq.u32 p, r1, 0; @p bra again;",
        "atom.exch.b32 r1, [base], 1; add.u32 r0, r0, 1; setp.lt.u32 p, r1, 2; @p bra again;",
        "bar.sync 0; add.u32 r0, r0, 2; setp.ne.u32 p, r0, 7; @p bra again;",
        "add.u32 r0, r0, 1; and.b32 r0, r0, 7; setp.lt.u32 p, r0, 300; @p bra again;",
    ] {
        let complaint = finished(&format!("\n again: {body}")).err().unwrap_or_default();
        assert!(complaint.starts_with("line 11: block 0 is still in this loop"), "{body}: {complaint}");
    }
}

#[test]
fn a_long_loop_ends_wherever_it_keeps_its_count() {
    const TRIPS: u32 = 1 << 21;
    for body in [
        "add.u32 r0, r0, 1; setp.lt.u32 p, r0, TRIPS;",
        "add.u32 r0, r0, 1; add.u32 r1, r1, 2; setp.ne.u32 p, r1, 2 * TRIPS;",
        "ld.u32 r0, [own]; add.u32 r0, r0, 1; st.u32 [own], r0; setp.lt.u32 p, r0, TRIPS;",
        "add.u32 r0, r0, 1; shr.u32 r1, r0, 21; st.u32 [own], r1; ld.u32 r2, [own]; setp.eq.u32 p, r2, 0;",
        "add.u32 r0, r0, 1; add.cc.u32 r1, r1, 2048; addc.u32 r2, 0, 0; setp.eq.u32 p, r2, 0;",
    ] {
        let run =
            finished(&format!("again: {body} @p bra again; st.u32 [own], r0;").replace("TRIPS", &TRIPS.to_string()));
        assert_eq!(run.map(|run| run.word(63)), Ok(TRIPS), "{body}");
    }
}

#[test]
fn calls_that_cannot_return_are_refused() {
    assert!(refusal("call f; } .func f() { call f;", 32).contains("overflows its stack"));
    assert!(
        refusal("call f; } .extern .func f(); .func g() {", 32).contains("calls `f`, which this file does not define")
    );
    assert!(refusal("call base;", 32).contains("calls an address that is no function's"));
    let assertion = "mov.u64 l, text; call __assertfail, (l, l, 12); } .global .b8 text[] = {111, 107, 0};
                     .extern .func __assertfail(.param .b64 a, .param .b64 b, .param .b32 c); .func g() {";
    assert!(refusal(assertion, 32).ends_with("fails the assertion `ok` at ok:12"));
}
