//! Loops that are fast-forwarded must count as if they had run.

use super::{assert_near, case};
use crate::timing::Resource;

/// `n` trips around `body`, which starts on the second line.
fn counted(body: &str) -> String {
    format!("mov.u32 i, 0; TOP: .pragma \"nounroll\";\n{body}\nadd.u32 i, i, 1; setp.lt.u32 p, i, n; @p bra TOP;")
}

const MULTIPLY: &str = "fma.rn.f32 f0, f0, f0, f0;";

#[test]
fn a_loop_counts_every_trip_however_many_there_are() {
    for trips in [1, 3, 4, 5, 65, 100_000, 4_000_000_000] {
        let counted = case(&counted(MULTIPLY)).count(trips).instructions_of_line(1);
        assert_near(counted as f64, trips.into(), 1e-6);
    }
}

#[test]
fn every_way_to_test_a_counter_ends_at_the_right_trip() {
    let forms = [
        "mov.u32 i, n; TOP:\n{} \nsub.u32 i, i, 1; setp.ne.u32 p, i, 0; @p bra TOP;",
        "neg.s32 i, n; TOP:\n{} \nadd.u32 i, i, 1; setp.eq.u32 p, i, 0; @!p bra TOP;",
        "mov.u32 i, 1; TOP: setp.le.s32 p, i, n; @!p bra END;\n{} \nadd.u32 i, i, 1; bra TOP; END:",
        "mov.u64 at, base; mad.wide.u32 w, n, 12, base; TOP:\n{} \nadd.u64 at, at, 12; setp.gt.u64 p, w, at; @p bra TOP;",
    ];
    for form in forms {
        let counted = case(&form.replace("{}", MULTIPLY)).count(1_000_003).instructions_of_line(1);
        assert_near(counted as f64, 1_000_003.0, 1e-6);
    }
}

#[test]
fn nested_loops_multiply_and_a_triangle_is_half_a_square() {
    let inner =
        |bound| format!("mov.u32 j, 0; IN:\n{MULTIPLY}\nadd.u32 j, j, 1; setp.lt.u32 q, j, {bound}; @q bra IN;");
    let trips = |bound| case(&counted(&inner(bound))).count(100_000).instructions_of_line(2) as f64;
    assert_near(trips("n"), 1e10, 1e-4);
    assert_near(trips("i"), 5e9, 0.01);
}

#[test]
fn an_exit_test_inside_an_inner_loop_is_found() {
    let body = format!(
        "mov.u32 i, 0; TOP: add.u32 i, i, 1; mov.u32 j, 0; IN:\n{MULTIPLY}
        setp.lt.u32 p, i, n; add.u32 j, j, 1; setp.lt.u32 q, j, 2; @q bra IN; @p bra TOP;"
    );
    assert_near(case(&body).count(1_000_000_000).instructions_of_line(1) as f64, 2e9, 1e-4);
}

#[test]
fn a_counter_that_is_reset_is_not_fast_forwarded_out_of_bounds() {
    let ring = "mov.u32 r1, tile; add.u32 r1, r1, j; st.shared.u32 [r1], i;
        add.u32 j, j, 4; setp.lt.u32 q, j, 8192; @q bra ON; mov.u32 j, 0; ON:";
    let estimate = case(&format!("mov.u32 j, 0; {}", counted(ring))).count(50_000_000).estimate();
    assert_near(estimate.counts.shared_wavefronts as f64, 5e7, 1e-4);
}

#[test]
fn a_stray_access_in_the_last_trip_is_still_found() {
    let sweep = |words: u32| {
        case(&counted("mad.wide.u32 at, i, 4, base; ld.global.u32 r0, [at];"))
            .args(&format!("u32[{words}]=0"), 90_000_000)
    };
    assert_near(sweep(90_000_000).estimate().counts.global_load_sectors as f64, 9e7, 1e-5);
    assert!(sweep(89_999_999).refusal().contains("out of bounds"));
}

#[test]
fn a_loop_that_data_ends_early_is_not_run_to_its_limit() {
    let halving = "shr.u32 r0, r0, 1; setp.eq.u32 q, r0, 0; @q bra END;";
    let estimate = case(&format!("mov.u32 r0, 1000000; {} END:", counted(halving))).count(1 << 30);
    assert_eq!(estimate.instructions_of_line(1), 3 * 20);
}

#[test]
fn a_loop_that_data_never_ends_runs_to_its_limit_and_says_so() {
    let body = counted("fma.rn.f32 f0, f0, f0, f0; setp.gt.f32 q, f0, 0f40800000; @q bra END;");
    let case = case(&format!("mov.f32 f0, 0f00000000; {body} END:")).count(1 << 30);
    assert_near(case.instructions_of_line(1) as f64, 3.0 * f64::from(1 << 30), 1e-5);
    assert!(case.estimate().assumptions.iter().any(|each| each.contains("runs to its limit")));
}

#[test]
fn a_long_loop_that_cannot_be_skipped_is_counted_whole_from_a_bounded_record() {
    // The generator comes back to zero after all of its 2^16 values.
    let body = "mov.u32 r0, 0; TOP:\nmad.lo.u32 r0, r0, 1664525, 1013904223;\nand.b32 r1, r0, 65535; setp.ne.u32 p, r1, 0; @p bra TOP;";
    let case = case(body).shape(100_000, 128);
    assert_near(case.instructions_of_line(1) as f64, 65_536.0 * 400_000.0, 0.001);
}

#[test]
fn a_chain_is_bound_by_latency_until_enough_warps_fill_the_pipe() {
    let chain = || case(&counted(&"fma.rn.f64 d0, d0, d0, d0;".repeat(64))).count(1_000_000);
    let figures = chain().model.figures().clone();
    assert_near(chain().cycles(), 64e6 * figures.fp64_latency.0, 0.03);
    assert_eq!(chain().estimate().bottleneck, Resource::InstructionLatency);
    let full = chain().shape(132, 1024);
    assert_near(full.cycles(), 64e6 * 1024.0 / figures.fp64_rate.0, 0.03);
    assert_eq!(full.estimate().bottleneck, Resource::Fp64);
}

#[test]
fn one_block_more_than_a_wave_takes_a_second_wave() {
    let alone = |blocks| {
        case(&counted(MULTIPLY))
            .count(100_000)
            .shape(blocks, 32)
            .with(|case| case.launch.shared_bytes = 200_000)
            .cycles()
    };
    assert_near(alone(132), alone(1), 0.01);
    assert_near(alone(133), 2.0 * alone(1), 0.01);
    assert_near(alone(132_000_000), 1e6 * alone(1), 0.01);
}

#[test]
fn one_heavy_block_sets_the_time_of_a_grid() {
    let body = format!("setp.ne.u32 q, r7, 0; @q bra END; {} END:", counted(MULTIPLY));
    let grid = |blocks| case(&body).count(1_000_000).shape(blocks, 32);
    assert_near(grid(5000).cycles(), grid(1).cycles(), 0.02);
}

#[test]
fn work_that_follows_from_a_loop_cut_short_in_the_survey_is_not_lost() {
    let count_odd = "mov.u32 r0, 0; mov.u32 j, 0; ODD: and.b32 r1, j, 1; add.u32 r0, r0, r1; add.u32 j, j, 1; \
        setp.lt.u32 q, j, 40; @q bra ODD; mad.lo.u32 n, r0, r7, r0;";
    let case = case(&format!("{count_odd} {}", counted(MULTIPLY))).shape(2000, 32);
    assert_near(case.instructions_of_line(1) as f64, 20.0 * 2000.0 * 2001.0 / 2.0, 0.05);
}

#[test]
fn both_sides_of_a_divergent_branch_are_paid_for() {
    let arm = MULTIPLY.repeat(64);
    let body =
        |mask| format!("and.b32 r0, t, {mask}; setp.eq.u32 q, r0, 0; @q bra ELSE; {arm} bra END; ELSE: {arm} END:");
    let cycles = |mask| case(&counted(&body(mask))).count(10_000).cycles();
    assert_near(cycles(1), 2.0 * cycles(32), 0.15);
}

#[test]
fn blocks_that_wait_for_earlier_ones_are_run_in_order() {
    let body = "mad.wide.u32 at, r7, 4, base; setp.eq.u32 q, r7, 0; @q bra GO;
        WAIT: ld.volatile.global.u32 r0, [at]; setp.eq.u32 p, r0, 0; @p bra WAIT;
        GO: st.volatile.global.u32 [at+4], n;";
    let estimate = case(body).shape(100_000, 32).estimate();
    assert_near(estimate.counts.global_store_sectors as f64, 1e5, 1e-6);
    assert!(estimate.assumptions.iter().any(|each| each.contains("in order")));
}

#[test]
fn a_loop_that_reads_past_l1_waits_for_nobody_if_nothing_writes_there() {
    let search = "mov.u32 i, 0; mov.u32 j, n; mul.lo.u32 r1, t, 40503; rem.u32 r1, r1, n;
        TOP: add.u32 r2, i, j; shr.u32 r2, r2, 1; mad.wide.u32 at, r2, 4, base; LOAD r0, [at];
        setp.lt.u32 q, r0, r1; @q add.u32 i, r2, 1; @!q mov.u32 j, r2; setp.lt.u32 p, i, j; @p bra TOP;";
    let walk = "mov.u32 i, t; TOP: mad.wide.u32 at, i, 4, base; LOAD r0, [at]; shr.u32 i, r0, 1;
        setp.ne.u32 p, i, 0; @p bra TOP;";
    for body in [search, walk] {
        // The second is what the SASS of the first looks like.
        let [cached, coherent] = ["ld.global.cg.u32", "ld.relaxed.gpu.global.u32"].map(|load| {
            case(&body.replace("LOAD", load)).args("u32[1048576]=iota(0,1)", 1 << 20).shape(4096, 256).estimate()
        });
        assert_eq!((coherent.counts, &coherent.assumptions), (cached.counts, &cached.assumptions));
        assert_near(coherent.seconds.0, cached.seconds.0, 0.02);
    }
    let updates = search.replace("LOAD", "ld.relaxed.gpu.global.u32") + "st.global.u32 [at], r0;";
    let estimate = case(&updates).args("u32[1048576]=iota(0,1)", 1 << 20).shape(4096, 256).estimate();
    assert!(estimate.assumptions.iter().any(|each| each.contains("in order")));
}
