//! Sectors, banks, caches and atomics.

use super::{Case, assert_near, case};
use crate::model::GpuModel;
use crate::timing::{CacheState, Resource, survival};

/// Each thread loads the word `stride` bytes after its neighbour's, and uses it.
fn strided(stride: u32) -> Case {
    case(&format!("mad.wide.u32 at, t, {stride}, base; ld.global.u32 r0, [at]; add.u32 r0, r0, r0;"))
}

#[test]
fn a_warp_touches_the_sectors_that_its_lanes_cover() {
    for (stride, sectors) in [(0, 1), (4, 4), (8, 8), (12, 12), (32, 32), (4096, 32)] {
        assert_eq!(strided(stride).estimate().counts.global_load_sectors, sectors, "{stride}");
    }
}

#[test]
fn shared_accesses_take_the_passes_that_the_probes_show() {
    let word = "ld.shared.u32 r2, [r1];";
    let wide = "ld.shared.v4.u32 {r2, r3, r4, r5}, [r1];";
    let cases = [
        ("mul.lo.u32 r0, t, 0;", word, 1),
        ("mul.lo.u32 r0, t, 4;", word, 1),
        ("mul.lo.u32 r0, t, 8;", word, 2),
        ("mul.lo.u32 r0, t, 128;", word, 32),
        ("mul.lo.u32 r0, t, 132;", word, 1),
        ("mul.lo.u32 r0, t, 16;", wide, 4),
        ("mul.lo.u32 r0, t, 0;", wide, 2),
        ("and.b32 r0, t, 30; shl.b32 r0, r0, 3;", wide, 2),
        ("and.b32 r0, t, 3; shl.b32 r0, r0, 4;", wide, 4),
        ("and.b32 r0, t, 0;", "atom.shared.add.u32 r2, [r1], t;", 32),
        ("and.b32 r0, t, 0;", "atom.shared.add.u32 r2, [r1], 1;", 1),
    ];
    for (offset, access, passes) in cases {
        let estimate = case(&format!("{offset} mov.u32 r6, tile; add.u32 r1, r6, r0; {access}")).estimate();
        assert_eq!(estimate.counts.shared_wavefronts, passes, "{offset} {access}");
    }
}

#[test]
fn a_load_takes_a_second_pass_only_if_some_of_its_lines_are_there_and_some_are_not() {
    // The first load takes one pass, and brings the first line.
    let passes_of_both = |offset: u32| {
        let fetch = "mad.wide.u32 at, t, 4, base; ld.global.u32 r0, [at]; mad.wide.u32 w, r0, 4, at;";
        let estimate = case(&format!("{fetch} ld.global.u32 r1, [w+{offset}]; add.u32 r1, r1, r1;")).estimate();
        let l1 = estimate.utilisation.iter().find(|each| each.resource == Resource::L1).unwrap();
        l1.percent_of_peak * estimate.kernel_seconds().0
    };
    assert_near(passes_of_both(128) / passes_of_both(0), 1.0, 0.01);
    assert_near(passes_of_both(64) / passes_of_both(0), 1.5, 0.01);
}

#[test]
fn a_stream_runs_at_the_speed_of_dram_or_of_a_small_partitions_links() {
    let load = "ld.global.v4.u32 {r0, r1, r2, r3}, [at]; ld.global.v4.u32 {r3, r4, r5, r6}, [at+1073741824];";
    let stream = || case(&format!("mad.wide.u32 at, t, 16, base; {load} add.u32 r0, r0, r6;")).shape(1 << 18, 256);
    let (bytes, figures) = (2.0 * f64::from(1 << 30), stream().model.figures().clone());
    let whole = stream().estimate();
    assert_near(whole.counts.dram_bytes as f64, bytes, 0.01);
    assert_near(bytes / whole.kernel_seconds().0, figures.dram_read_bandwidth().0, 0.03);
    assert_eq!(whole.bottleneck, Resource::Dram);
    let part = stream().with(|case| case.model = case.model.partition(8).unwrap());
    assert!(part.cycles() >= bytes / 32.0 / 8.0 * figures.link_read_interval.0);
}

#[test]
fn data_that_all_blocks_read_comes_from_dram_once() {
    let body = "mov.u32 r1, %tid.x; mad.wide.u32 at, r1, 128, base; ld.global.u32 r0, [at]; add.u32 r0, r0, r0;";
    let estimate = case(body).shape(100_000, 1024).estimate();
    assert!(estimate.counts.dram_bytes < 4 * 1024 * 64, "{:?}", estimate.counts);
    assert!(estimate.hit_rates.l1.unwrap() > 99.0);
}

#[test]
fn random_reads_hit_l2_by_the_share_of_the_table_that_it_holds() {
    let gather = |words: u32| {
        let body =
            "mad.wide.u32 at, t, 4, base; ld.global.u32 r0, [at]; mad.wide.u32 w, r0, 4, base; ld.global.u32 r1, [w];";
        let case = case(body).args(&format!("u32[{words}]=uniform(0,{words})"), 1).shape(16_384, 256);
        case.estimate().hit_rates.l2.unwrap()
    };
    assert!(gather(1 << 22) > 85.0 && gather(1 << 29) < 5.0);
}

#[test]
fn a_warm_cache_helps_only_data_that_fits() {
    let warm = |blocks| strided(4).shape(blocks, 256).with(|case| case.options.cache = CacheState::Warm).estimate();
    assert_eq!(warm(4096).counts.dram_bytes, 0);
    assert!(warm(4096).seconds < strided(4).shape(4096, 256).estimate().seconds);
    assert_near(warm(1 << 20).counts.dram_bytes as f64, f64::from(1 << 30), 0.01);
}

#[test]
fn l2_loses_data_as_the_probe_of_footprints_finds() {
    let h200 = GpuModel::built_in("h200").unwrap();
    // The mean of its five sweeps, on a whole card and on 32 multiprocessors.
    for (mib, lost) in [(24.0, 0.01), (32.0, 0.08), (36.0, 0.22), (40.0, 0.41), (48.0, 0.82), (56.0, 0.97)] {
        assert!((1.0 - survival(mib * 1048576.0, h200.figures()) - lost).abs() < 0.1, "{mib} MiB");
    }
}

#[test]
fn what_another_launch_has_left_in_l2_may_lie_in_its_far_half() {
    let body = "mad.wide.u32 at, t, 128, base; ld.global.u32 r0, [at]; st.shared.u32 [tile], r0;";
    let further = |model| {
        let read_again = case(body).on(model).with(|case| case.options.cache = CacheState::Warm);
        case(body).on(model).with(|case| case.options.resident = vec![1.0]).cycles() - read_again.cycles()
    };
    assert_near(further("h200"), 180.0, 0.2);
    assert_eq!(further("rtx4090"), 0.0);
}

#[test]
fn the_carveout_decides_whether_a_working_set_stays_in_l1() {
    let sweeps = "mov.u32 i, 0; TOP: and.b32 r1, i, 1023; mad.wide.u32 at, r1, 128, base; ld.global.u32 r0, [at];
        add.u32 r2, r2, r0; add.u32 i, i, 1; setp.lt.u32 p, i, n; @p bra TOP;";
    let hits = |percent| {
        case(sweeps)
            .count(10 * 1024)
            .with(|case| case.options.carveout = Some(percent))
            .estimate()
            .hit_rates
            .l1
            .unwrap()
    };
    assert_near(hits(0), 90.0, 0.01);
    assert!(hits(100) < 1.0);
}

#[test]
fn atomics_on_one_word_take_turns_unless_the_compiler_merges_a_warps() {
    let on_one_word = |atomic: &str| case(atomic).shape(100_000, 256);
    let floats = on_one_word("red.global.add.f32 [base], 0f3F800000;");
    let figures = floats.model.figures().clone();
    assert_near(floats.cycles(), 25.6e6 * figures.float_atomic_interval.0, 0.05);
    assert_eq!(floats.estimate().bottleneck, Resource::Atomics);
    assert_near(on_one_word("red.global.add.u32 [base], 1;").cycles(), 0.8e6 * figures.atomic_interval.0, 0.05);
}

#[test]
fn local_memory_is_coalesced_only_while_lanes_use_the_same_index() {
    let cycles = |mask: u32| {
        let stores: String = (0..32).map(|word| format!("st.local.u32 [at+{}], t;", 4 * word)).collect();
        let body = format!(
            ".local .align 4 .b32 own[2048]; mov.u64 w, own; and.b32 r0, t, {mask}; mad.wide.u32 at, r0, 256, w; {stores}"
        );
        case(&body).shape(10_000, 256).cycles()
    };
    assert!(cycles(31) > 8.0 * cycles(0));
}

#[test]
fn an_asynchronous_copy_overlaps_the_work_before_its_wait() {
    let copy = "mov.u32 r1, tile; cp.async.cg.shared.global [r1], [base], 16; cp.async.commit_group;";
    let (wait, work) = ("cp.async.wait_group 0;", "fma.rn.f32 f0, f0, f0, f0;".repeat(400));
    let (early, late) = (case(&format!("{copy} {wait} {work}")), case(&format!("{copy} {work} {wait}")));
    assert_near(early.cycles() - late.cycles(), early.model.figures().dram_latency.0, 0.35);
}

#[test]
fn a_grid_far_larger_than_its_data_counts_the_blocks_that_work() {
    let body = "setp.ge.u32 p, t, n; @p ret; mul.wide.u32 at, t, 4; add.u64 at, at, base; ld.global.u32 r0, [at]; \
        st.global.u32 [at+1048576], r0;";
    for (blocks, count) in [(32, 96), (32, 2048), (100_000, 96), (100_000, 4096)] {
        let counts = case(body).count(count).shape(blocks, 128).estimate().counts;
        let found = [counts.global_load_sectors * 32, counts.global_store_sectors * 32, counts.dram_bytes];
        assert_eq!(found, [4 * u64::from(count); 3], "{count} words, {blocks} blocks");
    }
}

#[test]
fn wide_accesses_are_not_taken_for_scattered_ones() {
    let advice = |body: &str| case(body).shape(100_000, 256).estimate().advice;
    let global =
        |stride: u32| format!("mad.wide.u32 at, t, {stride}, base; ld.global.v4.u32 {{r0, r1, r2, r3}}, [at+16];");
    assert!(advice(&global(16)).contains("DRAM is near its peak") && advice(&global(128)).contains("32.0 lines"));
    let shared = |stride: u32| {
        let load = "ld.volatile.shared.v4.u32 {r0, r1, r2, r3}, [i];".repeat(64);
        format!("and.b32 i, t, 31; mov.u32 j, tile; mad.lo.u32 i, i, {stride}, j; {load}")
    };
    assert!(advice(&shared(16)).contains("Shared memory is the limit") && advice(&shared(128)).contains("32.0 passes"));
}
