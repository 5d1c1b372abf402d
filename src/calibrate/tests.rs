//! The probes compute what they should, and the shipped models follow from the shipped readings.

use std::collections::BTreeSet;
use std::fs;

use super::fit_core::HALF_ONES;
use super::probe::{Probe, RECORD_BYTES};
use super::*;
use crate::interp::{Executable, Machine, Memory, Observer, Registers, Step, Verdict};
use crate::units::Bytes;

const REGION: u64 = 1 << 14;

/// The interpreter's stand-in for a card.
struct Table {
    memory: Memory,
    addresses: [u64; 2],
}

impl Table {
    /// With every word of the data set to `word`.
    fn new(word: u32) -> Self {
        let mut memory = Memory::default();
        let addresses =
            [("data", REGION), ("record", RECORD_BYTES)].map(|(name, bytes)| memory.alloc(name, bytes).unwrap());
        memory.write(addresses[0], bytemuck::cast_slice(&[word; REGION as usize / 4])).unwrap();
        Self { memory, addresses }
    }

    /// What the first thread computed.
    fn run(&mut self, probe: &Probe) -> u32 {
        let launch = probe.launch();
        Executable::new(&launch.kernel).unwrap().run(&launch, &self.addresses, &mut self.memory).unwrap();
        self.words(1, RECORD_BYTES)[4]
    }

    fn words(&self, buffer: usize, bytes: u64) -> Vec<u32> {
        let mut words = vec![0; bytes as usize / 4];
        self.memory.read(self.addresses[buffer], bytemuck::cast_slice_mut(&mut words)).unwrap();
        words
    }
}

/// Two warps, two steps.
fn small(kernel: &'static str, shape: u32) -> Probe {
    Probe { threads: 64, steps: 2, region: REGION, shape, ..Probe::of(kernel) }
}

fn repeated(times: u32, start: u32, step: impl Fn(u32) -> u32) -> u32 {
    (0..times).fold(start, |x, _| step(x))
}

/// Each probe that is checked by its result alone: its shape, the data's words, and the result.
fn expectations() -> Vec<(&'static str, u32, u32, u32)> {
    vec![
        ("fp32", 1, 0, 128),
        ("fp64", 1, 0, 128),
        ("fp16", HALF_ONES, 0, 0x5800_5800),
        ("integer", 3, 0, repeated(128, 1, |x| x.rotate_left(3))),
        ("multiply", 3, 0, repeated(128, 0, |x| x.wrapping_mul(x).wrapping_add(3))),
        ("multiply_high", 1, 0, u32::MAX - 128),
        ("special", 1, 0, 1),
        ("two_pipes", 3, 0, repeated(128, 1, |x| x.rotate_left(3).wrapping_pow(2).wrapping_add(3))),
        ("operands", 1, 0, 2 * 8 * (0..8).sum::<u32>()),
        ("branch", 1, 0, 2),
        ("barrier", 7, 0, 7),
        ("fence", 7, 0, 7),
        // Each shuffle doubles the distance between lanes, until it is a whole warp.
        ("shuffle", 1, 0, 32),
        ("read_shared", 4, 0, 32),
        ("add_shared_float", 4, 0, 31),
        ("stream_read", 4096, 5, 1 + 2),
        ("trickle_read", 0, 5, 1 + 2 + 2 * 5),
        ("scatter_read", 1, 5, 8 * 5),
        ("tensor_f16", HALF_ONES, 0, 32 * 16 * 4),
        ("tensor_tf32", 1f32.to_bits(), 0, 32 * 8 * 4),
        ("tensor_int8", 0x0101_0101, 0, 32 * 32 * 4),
        ("tensor_fp64", 1, 0, 32 * 4 * 2),
        ("tensor_wmma", HALF_ONES, 0, 32 * 16 * 8),
        ("tensor_warpgroup", HALF_ONES, 0, 32 * 16),
        ("read_l1", 4, 5, 32 * 5),
        ("nothing", 1, 0, 0),
    ]
}

#[test]
fn probes_compute_what_a_plain_loop_does() {
    for (kernel, shape, word, result) in expectations() {
        assert_eq!(Table::new(word).run(&Probe { threads: 128, ..small(kernel, shape) }), result, "{kernel}");
    }
}

#[test]
fn linked_lines_form_one_cycle_which_the_chases_follow() {
    let mut table = Table::new(0);
    table.run(&small("link_lines", 1));
    let (words, base) = (table.words(0, REGION), table.addresses[0] as u32);
    let next = |offset: u32| words[offset as usize / 4].wrapping_sub(base);
    let visited: BTreeSet<u32> = (0..128).map(|steps| repeated(steps, 0, next)).collect();
    assert_eq!(visited, (0..128).map(|line| line * 128).collect());
    for kernel in ["chase_l1", "chase_l2"] {
        assert_eq!(table.run(&small(kernel, 32)), repeated(32, 0, next), "{kernel}");
    }
}

#[test]
fn the_chases_on_chip_go_round_their_tables() {
    /// The addresses that the first thread loads from.
    struct Loads(Vec<u64>);
    impl Observer for Loads {
        fn step(&mut self, step: &Step, _: &mut Registers) -> Verdict {
            self.0.extend(step.accesses.iter().filter(|access| !access.write).map(|access| access.addresses[0]));
            Verdict::Continue
        }
    }
    for (kernel, shape) in [("chase_shared", 3), ("chase_constant", 1)] {
        let (launch, mut table, mut loads) =
            (Probe { shape, ..Probe::of(kernel) }.launch(), Table::new(0), Loads(Vec::new()));
        let executable = Executable::new(&launch.kernel).unwrap();
        Machine::new(&executable, &launch, &table.addresses, &mut table.memory)
            .unwrap()
            .run_block(0, &mut loads)
            .unwrap();
        assert_eq!(loads.0, Vec::from_iter((0..64).map(|step| step * u64::from(shape) % 32 * 4)), "{kernel}");
    }
}

#[test]
fn streams_and_atomics_write_what_they_should() {
    let after = |kernel, shape, word| {
        let mut table = Table::new(word);
        table.run(&small(kernel, shape));
        table.words(0, REGION)
    };
    let half = REGION as usize / 8;
    assert_eq!(after("stream_write", 0, 9)[255..261], [0, 2, 0, 0, 0, 2]);
    assert_eq!(after("stream_copy", REGION as u32 / 2, 9)[half + 252..half + 257], [1, 0, 0, 0, 2]);
    assert_eq!(after("trickle_copy", REGION as u32 / 2, 9)[half + 63..half + 65], [10, 11]);
    assert_eq!(after("scatter_add", 1, 0).iter().sum::<u32>(), 8 * (1..=64).sum::<u32>());
    assert_eq!(after("scatter_add_float", 1, 0).into_iter().map(f32::from_bits).sum::<f32>(), 8.0 * 64.0);
}

#[test]
fn no_probe_is_left_untested() {
    let others = "chase_shared chase_constant link_lines chase_l1 chase_l2 stream_write \
        stream_copy trickle_copy scatter_add scatter_add_float";
    let tested: BTreeSet<&str> = expectations().into_iter().map(|each| each.0).chain(others.split(' ')).collect();
    let files: Vec<_> = fs::read_dir("kernels/ptx/probes").unwrap().map(|file| file.unwrap().path()).collect();
    assert_eq!(tested, files.iter().filter_map(|file| file.file_stem()?.to_str()).collect());
}

fn readings(name: &str) -> Calibration {
    serde_json::from_str(&fs::read_to_string(format!("models/readings/{name}.json")).unwrap()).unwrap()
}

#[test]
fn each_measured_model_is_the_fit_of_its_readings() {
    for entry in fs::read_dir("models/readings").unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        assert_eq!(readings(name).refit().unwrap().model().unwrap(), GpuModel::built_in(name).unwrap(), "{name}");
    }
}

#[test]
fn readings_that_are_missing_or_absurd_make_no_model() {
    let mut missing = readings("h200");
    missing.readings.retain(|probe, _| !probe.starts_with("fence"));
    assert!(missing.refit().unwrap_err().to_string().contains("probe `fence"));
    let mut stopped = readings("h200");
    stopped.readings.values_mut().for_each(|reading| reading.cycles.0 = 0.0);
    assert!(stopped.refit().and_then(|fitted| fitted.model()).is_err());
    let mut tiny = readings("h200");
    tiny.scale.data_bytes = 1;
    assert!(tiny.refit().is_err());
}

#[test]
fn figures_are_kept_only_from_a_card_known_to_be_idle() {
    let status = |busy, processes| Status { free_memory: Bytes(1), slot: String::new(), link: None, busy, processes };
    assert!(undisturbed(Some(&status(false, 0)), Some(&status(true, 1))));
    assert!(!undisturbed(Some(&status(true, 1)), Some(&status(true, 2))));
    assert!(!undisturbed(Some(&status(false, 0)), Some(&status(true, 2))));
    assert!(!undisturbed(None, None));
}

#[test]
#[ignore = "needs a GPU"]
fn a_card_calibrates_to_its_own_datasheet() {
    let card = Card::at(0).unwrap();
    let model = Calibration::measure(card).unwrap().model().unwrap();
    let figures = model.figures();
    assert!(model.is_measured() && model.sms() == card.sms);
    assert!(figures.shared_latency < figures.l2_latency && figures.l2_latency < figures.dram_latency);
    assert!((0.6..=1.0).contains(&figures.dram_read_efficiency.0) && [64.0, 128.0].contains(&figures.fp32_rate.0));
}
