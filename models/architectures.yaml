# What a compute capability fixes for every card that has it. src/model/architecture.rs defines the properties.
# A value holds from its key (86 is capability 8.6) up to the next key, so an unlisted card takes the nearest older one.
# `figures` are figures of a model, which a model file may leave out. Null means that cards differ.

- source: NVIDIA's occupancy calculator, cuda_occupancy.h of CUDA 12.9
  properties:
    schedulers: {70: 4}
    register_allocation_unit: {70: 256}
    shared_allocation_bytes: {70: 256, 80: 128}
    carveouts_kib:
      70: [0, 8, 16, 32, 64, 96]
      75: [32, 64]
      80: [0, 8, 16, 32, 64, 100, 132, 164, 196, 228]
  figures:
    blocks_per_multiprocessor: {70: 32, 75: 16, 80: 32, 86: 16, 89: 24, 90: 32, 101: 24, 103: 32, 120: 24}
    shared_per_multiprocessor: {70: 96KiB, 75: 64KiB, 80: 164KiB, 86: 100KiB, 90: 228KiB, 120: 100KiB}

- source: >-
    CUDA C++ Programming Guide, technical specifications per compute capability. For 7.0, NVIDIA's A100 whitepaper, and
    for 12.0 its Blackwell GeForce whitepaper (both quoted second hand) and a published deviceQuery listing of an
    RTX 5090. The limits on a block's shared memory for 12.0 are taken to be those of 8.9
  figures:
    threads_per_multiprocessor: {70: 2048, 75: 1024, 80: 2048, 86: 1536, 90: 2048, 120: 1536}
    registers_per_multiprocessor: {70: 65536}
    l1_and_shared_size: {70: 128KiB, 75: 96KiB, 80: 192KiB, 86: 128KiB, 90: 256KiB, 120: 128KiB}
    shared_per_block: {70: 96KiB, 75: 64KiB, 80: 163KiB, 86: 99KiB, 90: 227KiB, 120: 99KiB}
    shared_reserved_per_block: {70: 0B, 80: 1KiB}

- source: the targets for which ptxas 12.9 accepts the tensor probes and the k-means kernels
  properties:
    largest_mma: {70: m8n8k4, 75: m16n8k8, 80: m16n8k16}
    has_wgmma: {70: false, 90: true, 100: false}
    has_specific_target: {70: false, 90: true}
  figures:
    tensor_tf32_rate: {70: absent, 80: null}
    tensor_fp64_rate: {70: absent, 80: null}
    tensor_warpgroup_rate: {70: absent, 90: null, 100: absent}

- source: what ptxas 12.9 makes of microbench/peers/instruction_sets.cu for each target, as nvdisasm shows it
  properties:
    has_ldmatrix: {70: false, 75: true}
    merges_shared_increments: {70: false, 80: true}
    narrows_floats_in_integer_pipe: {70: false, 80: true}
    converts_integers_in_integer_pipe: {70: false, 86: true}
    constants_need_uniform_registers: {70: false, 90: true}
    shared_addresses_hold_cluster_rank: {70: false, 90: true}
    has_three_way_min_max: {70: false, 90: true, 101: false, 103: true, 120: false}

- source: microbench/peers/queues.cc on an H200. Assumed for the other architectures
  properties:
    merged_store_lines: {70: 24}  # 24 are merged, and 32 are not
    bank_queue_entries: {70: 30}
    link_queue_cycles: {70: 128}  # about three more stores of 48 cycles each
    l1_ways: {70: 4}  # 13% of 1,024 scattered lines miss, and 59% of 2,048
    page_mib: {70: 2}

- source: >-
    microbench/peers/beside_mma.cc on an H200, for products that read 6, 7 and 10 registers. Assumed for the other
    architectures
  properties:
    mma_holds_integer_cycles: {70: 0.35}  # 1.9, 2.7 and 3.4 cycles, in the mean of LOP3 and VIMNMX
    mma_holds_fma_cycles: {70: 0.5}  # 3.8, 2.9 and 4.8

- source: microbench/peers/operands.cc on an H200
  properties:
    wgmma_queue_cycles: {70: 1000}  # at least: 32 products of 32 cycles each are issued at once
    wgmma_bank_share: {70: 0.98}  # loads beside them move 2 bytes a cycle

- source: >-
    microbench/peers/hopper.cc on an H100 80GB HBM3. Merging is the mean rate with 2 to 16 sharers, divided by the rate
    with none; older cards are taken to have none. The other values are assumed for every architecture
  properties:
    l2_merging_of_neighbours: {70: 1, 90: 1.9}
    l2_merging_under_tensor_load: {70: 1, 90: 1.43}
    l2_merging_of_others: {70: 1, 90: 1.1}
    l2_merging_crowd: {70: 64}
    cluster_sector_cycles: {70: {load: 3.1, store: 1.7, atomic: 3.3}}
    cluster_latency_cycles: {70: 216}
    texture_passes: {70: 8}
    texture_latency_cycles: {70: 127}
    cached_instructions: {70: 2048}
    uncached_stall_cycles: {70: 2.8}
    uncached_issue_cycles: {70: 1.75}

- source: >-
    microbench/peers/l2_footprints.cc on an H200. The curve is assumed for the other architectures, and the far half for
    8.0 and 10.0, whose L2 has two halves too
  properties:
    l2_far_half_cycles: {70: 0, 80: 180, 86: 0, 90: 180, 120: 0}  # peaks at 305 and 485 cycles
    l2_losses_start: {70: 0.85}  # 28 MiB; about half is lost at 42
    l2_losses_end: {70: 1.7}  # 56 MiB

- source: tests/patterns on an H100 80GB HBM3. Assumed for the other architectures
  properties:
    l2_dirty_share: {70: 0.29}  # streams of 4 to 128 MiB
    l2_fill_cost: {70: 1.7}  # streams that L2 takes in whole
    l2_completion_cost: {70: 7.5}  # strips_write
    dram_line_share: {70: 0.72}  # strips_read and strips_write, a sector in each line
    large_cluster_share: {70: 0.91}  # idle
    grid_barrier_cycles: {70: 590}  # grid_barriers
    grid_barrier_cycles_per_block: {70: 0.75}

- source: >-
    for 8.9, NVIDIA's Ada whitepaper, page 10 (quoted second hand): four in each quarter of a multiprocessor. For 8.6,
    published timings of convolutions on an RTX 3090, where no shared load issues faster than every two cycles. For 7.5,
    the rate of shuffles in the CUDA C++ Best Practices Guide. For 9.0, our probes. The others are assumed
  properties:
    load_store_units: {70: 32, 75: 16, 80: 32, 86: 16, 90: 32, 120: 16}
