use std::fs;

use serde_bytes::ByteBuf;
use serde_json::json;

use super::excerpt::{Excerpt, Sampling};
use super::*;
use crate::launch::Arg;
use crate::model::GpuModel;
use crate::units::Seconds;

const HEAP: u64 = 0x7f00_0000_0000;
const HEAP_BYTES: u64 = 1 << 24;

/// Launches of `gather` of `tests/recorded`, each with its parameters and its microseconds.
fn gathers(launches: &[([u64; 3], f64)]) -> Recording {
    let cubin = ByteBuf::from(*include_bytes!("../../tests/recorded/kernels.cubin"));
    let (grid, block) = ([64, 1, 1], [256, 1, 1]);
    let shape = Shape { kernel: 0, grid, block, cluster: None, shared_bytes: 0, carveout: None, is_cooperative: false };
    let launch = |(words, _): &([u64; 3], f64)| RecordedLaunch {
        parameters: Some(ByteBuf::from(bytemuck::bytes_of(words))),
        allocations: vec![Allocation { addresses: HEAP..HEAP + HEAP_BYTES, is_host: false }],
        ..RecordedLaunch::new(shape)
    };
    let entry = |index: usize| Entry { card: 0, seconds: Seconds(launches[index].1 * 1e-6), work: Work::Launch(index) };
    Recording {
        modules: vec![Module { cubin, listing: Some(include_str!("../../tests/recorded/kernels.sass").into()) }],
        kernels: vec![Kernel { symbol: "gather".into(), module: Some(0) }],
        launches: launches.iter().map(launch).collect(),
        timeline: (0..launches.len()).map(entry).collect(),
        ..Recording::default()
    }
}

fn survey(recording: &mut Recording) -> crate::error::Result<Survey> {
    let code = Code::read(recording, &[]);
    Survey::take(recording, &code, 0, Seconds(1e-5), &GpuModel::built_in("h100").unwrap())
}

#[test]
fn arrays_in_one_allocation_get_buffers_of_their_own_and_only_indices_are_read() {
    let [indices, x, y] = [1, 2, 3].map(|place| HEAP + (place << 22));
    let mut recording = gathers(&[([indices, x, y], 10.0)]);
    assert!(survey(&mut recording).err().unwrap().to_string().contains("not kept"));

    recording.blobs.push(ByteBuf::from(bytemuck::bytes_of(&[1000i32, 5000])));
    recording.launches[0].excerpts.push(Excerpt { addresses: indices..x, sampling: None, blob: 0 });
    let Survey { replay, reach } = survey(&mut recording).unwrap();
    let steering = Vec::from_iter(replay.views.iter().map(|view| view.steering().count()));
    assert_eq!(steering, [64 * 256 * 4, 0, 0]);
    // Whole lines of 128 bytes.
    assert_eq!(reach.buffers[&1].span, x - HEAP + 3968..x - HEAP + 20096);
    assert_eq!([0, 1, 2].map(|buffer| reach.buffers[&buffer].written), [0.0, 0.0, 1.0]);

    recording.launches[0].allocations[0].is_host = true;
    assert!(survey(&mut recording).err().unwrap().to_string().contains("host's memory"));
}

#[test]
fn indices_go_on_past_a_word_that_only_looks_like_a_pointer() {
    let [indices, stray, x, y] = [1 << 16, 3 << 15, 2 << 22, 3 << 22].map(|offset| HEAP + offset);
    let mut recording = gathers(&[([indices, x, y], 10.0)]);
    recording.launches[0].parameters.as_mut().unwrap().extend(stray.to_le_bytes());
    for (blob, (addresses, index)) in [(indices..stray, 0i32), (stray..x, 5000)].into_iter().enumerate() {
        recording.blobs.push(ByteBuf::from(index.to_le_bytes()));
        recording.launches[0].excerpts.push(Excerpt { addresses, sampling: None, blob });
    }
    assert_eq!(survey(&mut recording).unwrap().reach.buffers[&2].span, x - HEAP..x - HEAP + 20096);
}

#[test]
fn a_number_beside_the_upper_half_of_an_old_pointer_keeps_its_value() {
    let heap = HEAP - HEAP_BYTES..HEAP + HEAP_BYTES;
    let (mut recording, count) = (gathers(&[([0; 3], 10.0)]), 6400);
    let cubin = ByteBuf::from(*include_bytes!("../../tests/sass/sm_90.cubin"));
    recording.modules = vec![Module { cubin, listing: Some(include_str!("../../tests/sass/sm_90.sass").into()) }];
    recording.kernels[0].symbol = "mixed".into();
    recording.blobs.push(ByteBuf::from([1, 2, 3, 4]));
    let launch = &mut recording.launches[0];
    // The last word is a number of 32 bits, one of 16 and padding.
    launch.parameters = Some(ByteBuf::from(bytemuck::bytes_of(&[heap.start, HEAP + 8192, count, HEAP + 7])));
    launch.excerpts.push(Excerpt { addresses: heap.start..HEAP, sampling: None, blob: 0 });
    (launch.allocations[0].addresses, launch.shape.block) = (heap, [64, 1, 1]);
    let Survey { replay, .. } = survey(&mut recording).unwrap();
    assert_eq!(replay.launch.args[3], Arg::value(7));
}

#[test]
fn a_read_before_an_allocation_is_out_of_bounds() {
    let [x, indices, y] = [1, 2, 3].map(|place| HEAP + (place << 22));
    let mut recording = gathers(&[([indices, x, y], 10.0)]);
    recording.launches[0].allocations[0].addresses.start = x;
    recording.blobs.push(ByteBuf::from((-1i32).to_le_bytes()));
    recording.launches[0].excerpts.push(Excerpt { addresses: indices..y, sampling: None, blob: 0 });
    assert!(survey(&mut recording).err().unwrap().to_string().contains("4 bytes at offset -4 of"));
}

#[test]
fn launches_are_alike_by_their_arguments_and_later_by_their_times() {
    let at = |offset: u64, scalar: u64| [HEAP + offset, HEAP + offset + 4096, scalar];
    let recording = gathers(&[
        (at(0, 1), 10.0),
        (at(8192, 1), 15.0),
        (at(8196, 1), 10.0),
        (at(0, 1), 30.0),
        (at(0, 2), 31.0),
        (at(0, 3), 60.0),
    ]);
    assert_eq!(Classes::of(&recording).class_of, [0, 0, 1, 2, 2, 3]);
}

#[test]
fn each_piece_of_a_sample_stands_for_its_own_stretch() {
    let excerpt = Excerpt { addresses: 1000..1400, sampling: Some(Sampling { piece: 10, stride: 100 }), blob: 0 };
    assert_eq!([1000, 1017, 1103, 1399, 1405].map(|address| excerpt.place(address, 40)), [0, 7, 13, 39, 5]);
    assert_eq!([900, 1004, 1090, 1101].map(|end| excerpt.bytes_before(end)), [0, 4, 10, 11]);
}

#[test]
fn the_cap_cuts_only_the_longest() {
    let longest = |room| trim::longest_within(vec![64, 1024, 4096], room);
    assert_eq!([5184, 5183, 1344, 100].map(longest), [usize::MAX, 4032, 640, 0]);
}

#[test]
fn a_card_without_a_model_gets_the_nearest() {
    let card = |product: &str, capability, sms| Card { product: product.into(), capability, sms, partition: None };
    assert_eq!(card("NVIDIA H200", [9, 0], 132).model().unwrap().name(), "h200");
    assert_eq!(card("Quadro RTX 4000", [7, 5], 36).model().unwrap().name(), "t4");
    assert_eq!(
        Card { partition: Some(32), ..card("NVIDIA H200", [9, 0], 132) }.model().unwrap().label(),
        "h200,sms=32"
    );
}

#[test]
fn a_program_on_a_partition_has_its_copies_there_too() {
    let (folder, shape) = (tempfile::tempdir().unwrap(), [1, 1, 1]);
    let timing = |id: u64| json!({"correlation": id, "stream": 1, "node": 0, "nanoseconds": [10 * id, 10 * id + 5]});
    let copy = |id| {
        let run = json!({"timing": timing(id), "direction": "memset", "bytes": 4, "is_pageable": false});
        [json!({"call": {"correlation": id, "card": 0, "work": {"copy": [0, 0]}}}), json!({"copy_ran": run})]
    };
    let launch = [
        json!({"call": {"correlation": 2, "card": 0, "partition": 32, "work": {"kernel": []}}}),
        json!({"kernel_ran": {"timing": timing(2), "name": "k", "grid": shape, "block": shape, "cluster": shape,
            "is_cooperative": false}}),
    ];
    let card = json!({"card": {"index": 0, "product": "NVIDIA H200", "capability": [9, 0], "sms": 132}});
    let events = [copy(1), launch, copy(3), [card, json!({"ended": {"seen": 1}})]].concat();
    let log = folder.path().join("log");
    fs::write(log.with_extension(protocol::EVENTS), String::from_iter(events.iter().map(|each| format!("{each}\n"))))
        .unwrap();
    fs::write(log.with_extension(protocol::BYTES), [0]).unwrap();
    let recording = log::read(folder.path()).unwrap().recording;
    assert_eq!(Vec::from_iter(recording.cards.iter().map(Card::to_string)), ["32 SMs of NVIDIA H200"]);
    assert_eq!(recording.timeline.len(), 3);
}
