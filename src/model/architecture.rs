//! What a compute capability fixes for every card that has it. `models/architectures.yaml` has values and sources.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;

use super::quantity::ComputeCapability;
use crate::store;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Architecture {
    /// Warp schedulers in a multiprocessor. Each has an equal part of the register file.
    pub schedulers: u64,
    /// A warp's registers are allocated in multiples of this, and a block's shared memory in multiples of the next.
    pub register_allocation_unit: u64,
    pub shared_allocation_bytes: u64,
    /// The sizes that shared memory can be set to, as far as the card has that much. The rest is L1.
    pub carveouts_kib: Vec<u64>,
    /// The largest shape of `mma` on halves.
    pub largest_mma: MmaShape,
    pub has_wgmma: bool,
    /// Whether there is a target such as `sm_90a`, with instructions that later cards lack.
    pub has_specific_target: bool,
    pub has_ldmatrix: bool,
    /// Whether lanes that add 1 to the same word of shared memory are served in one pass.
    pub merges_shared_increments: bool,
    /// Where these two are false, such conversions use the slower pipe for special functions.
    pub narrows_floats_in_integer_pipe: bool,
    pub converts_integers_in_integer_pipe: bool,
    /// Whether a constant or a parameter is first loaded, where older instructions read constant memory directly.
    pub constants_need_uniform_registers: bool,
    /// Whether the address of a shared variable includes the block's rank in its cluster, and so must be computed.
    pub shared_addresses_hold_cluster_rank: bool,
    pub has_three_way_min_max: bool,
    /// The lanes of loads and stores that a multiprocessor issues in a cycle.
    pub load_store_units: f64,
    /// A store is merged with an earlier one to any of this many recent lines, on its way to L2.
    pub merged_store_lines: usize,
    /// The accesses that may wait for the banks of L1, and the work that may wait for the link to L2, before warps stall.
    pub bank_queue_entries: usize,
    pub link_queue_cycles: f64,
    pub l1_ways: usize,
    /// For each register that `mma` reads: how long the pipes for integers and for floats go without operands.
    pub mma_holds_integer_cycles: f32,
    pub mma_holds_fma_cycles: f32,
    /// How far a warp may run ahead of products whose factors are both in shared memory.
    pub wgmma_queue_cycles: u16,
    /// The most of the banks' time that those products take from other accesses.
    pub wgmma_bank_share: f64,
    pub page_mib: u64,
    /// L2 serves this many times its bandwidth when neighbouring blocks read the same lines together, and when blocks
    /// further apart do. A crowd of this many blocks counts as neighbours.
    pub l2_merging_of_neighbours: f64,
    pub l2_merging_of_others: f64,
    pub l2_merging_crowd: f64,
    /// The most that merging gives while tensor cores work.
    pub l2_merging_under_tensor_load: f64,
    /// Where L2 has two halves: how much longer a load takes if only the far one has its line.
    pub l2_far_half_cycles: f64,
    /// L2 starts to lose data when other data of this many times its usable size has come since, and has then lost all.
    pub l2_losses_start: f64,
    pub l2_losses_end: f64,
    /// The share of L2 that may hold data which is not yet written to DRAM.
    pub l2_dirty_share: f64,
    /// What L2 spends on a sector that comes from DRAM, and on a write that must wait for the rest of its sector. Both
    /// are in units of one sector of a streaming read.
    pub l2_fill_cost: f64,
    pub l2_completion_cost: f64,
    /// The least that a line costs in DRAM, as a share of an access at a random place.
    pub dram_line_share: f64,
    /// The share of the multiprocessors that clusters of more than two blocks can use.
    pub large_cluster_share: f64,
    /// From the last arrival at a grid's barrier until all blocks have seen it: at least, and for each block.
    pub grid_barrier_cycles: f64,
    pub grid_barrier_cycles_per_block: f64,
    /// For each sector of another block's shared memory, and from a load of it to its result.
    pub cluster_sector_cycles: CyclesByAccess,
    pub cluster_latency_cycles: f64,
    /// A warp's fetch from a texture that L1 holds.
    pub texture_passes: u16,
    pub texture_latency_cycles: f64,
    /// In a loop of more instructions than this, each takes the next two times: of its warp, and of a scheduler
    /// with up to four warps. More warps share each fetch.
    pub cached_instructions: usize,
    pub uncached_stall_cycles: f64,
    pub uncached_issue_cycles: f64,
    /// Figures of a model, by name and spelled as in a model file.
    #[serde(skip)]
    pub(super) figures: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
pub struct CyclesByAccess {
    pub load: f64,
    pub store: f64,
    pub atomic: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MmaShape {
    M8n8k4,
    M16n8k8,
    M16n8k16,
}

/// For each name, its value from each `sm_` number on.
type ValuesByName = BTreeMap<String, BTreeMap<u32, Value>>;

/// The values that come from one source.
#[derive(Deserialize)]
struct Section {
    #[serde(default)]
    properties: ValuesByName,
    #[serde(default)]
    figures: ValuesByName,
}

/// An architecture for each `sm_` number at which a value changes.
static TABLE: LazyLock<BTreeMap<u32, Architecture>> = LazyLock::new(|| {
    let sections: Vec<Section> = store::parse_yaml(include_str!("../../models/architectures.yaml")).expect("the table");
    let all = sections.iter().flat_map(|section| section.properties.values().chain(section.figures.values()));
    let numbers = BTreeSet::from_iter(all.flat_map(BTreeMap::keys));
    numbers.into_iter().map(|&number| (number, Architecture::read(&sections, number))).collect()
});

impl Architecture {
    pub fn of(capability: ComputeCapability) -> &'static Self {
        TABLE.range(..=capability.sm_number().max(70)).next_back().expect("the table starts at sm_70").1
    }

    fn read(sections: &[Section], number: u32) -> Self {
        let current = |(name, values): (&String, &BTreeMap<u32, Value>)| {
            Some((name.clone(), values.range(..=number).next_back()?.1.clone())).filter(|(_, value)| !value.is_null())
        };
        let properties = sections.iter().flat_map(|section| &section.properties).filter_map(current).collect();
        let figures = sections.iter().flat_map(|section| &section.figures).filter_map(current);
        let spell = |value: Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let figures = figures.map(|(name, value)| (name, spell(value))).collect();
        Self { figures, ..serde_json::from_value(Value::Object(properties)).expect("every property has a value") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_holds_until_the_next_listed_capability() {
        let has_wgmma = |major, minor| Architecture::of(ComputeCapability::new(major, minor)).has_wgmma;
        assert_eq!([has_wgmma(8, 9), has_wgmma(9, 0), has_wgmma(9, 5), has_wgmma(99, 9)], [false, true, true, false]);
    }

    #[test]
    fn every_section_names_its_source() {
        let sections: Vec<Value> = store::parse_yaml(include_str!("../../models/architectures.yaml")).unwrap();
        assert!(sections.iter().all(|section| section["source"].is_string()));
    }
}
