format: 1
name: h100
product: NVIDIA H100 80GB HBM3
figures:
- origin: datasheet
  source: the driver's device attributes
  values:
    compute_capability: 9.0
    multiprocessors: 132
    memory: 81079MiB
    l2_size: 50MiB
    l1_and_shared_size: 256KiB
    shared_per_multiprocessor: 228KiB
    shared_per_block: 227KiB
    shared_reserved_per_block: 1KiB
    threads_per_multiprocessor: 2048
    blocks_per_multiprocessor: 32
    registers_per_multiprocessor: 65536
    dram_bandwidth: 3352 GB/s
- origin: measured
  source: warpplan calibrate
  values:
    clock: 1978 MHz
    tensor_clock: 1787 MHz
    host_to_device: 55.17 GB/s
    device_to_host: 55.26 GB/s
    launch_overhead: 3.168 us
    block_interval: 1.188 cycles
    block_interval_per_multiprocessor: 74.89 cycles
    block_turnaround: 287 cycles
    warp_interval: 1.974 cycles
    fp32_rate: 128 per cycle
    fp32_latency: 4 cycles
    fp16_rate: 128 per cycle
    fp16_latency: 8 cycles
    fp64_rate: 64 per cycle
    fp64_latency: 8 cycles
    integer_rate: 64 per cycle
    integer_latency: 4 cycles
    multiply_rate: 64 per cycle
    wide_multiply_rate: 32 per cycle
    wide_multiply_latency: 9 cycles
    special_rate: 16 per cycle
    special_latency: 17 cycles
    operand_rate: 242.7 per cycle
    forwarding_latency: 1 cycles
    guard_latency: 12.05 cycles
    branch_latency: 12 cycles
    barrier_latency: 14 cycles
    barrier_interval: 2.008 cycles
    fence_latency: 677.1 cycles
    shuffle_latency: 26 cycles
    tensor_f16_rate: 1236 per cycle
    tensor_tf32_rate: 620.2 per cycle
    tensor_int8_rate: 2468 per cycle
    tensor_fp64_rate: 62.17 per cycle
    tensor_warpgroup_rate: 2046 per cycle
    tensor_latency: 18.46 cycles
    constant_latency: 28 cycles
    constant_interval: 2.002 cycles
    constant_replay_latency: 11.03 cycles
    shared_latency: 23 cycles
    wavefront_interval: 1.005 cycles
    wavefront_latency: 2.1 cycles
    shared_swap_latency: 95.59 cycles
    l1_latency: 34.17 cycles
    l1_tag_rate: 4 per cycle
    link_request_interval: 1.005 cycles
    link_read_interval: 0.4727 cycles
    link_write_interval: 1.014 cycles
    tlb_reach: 256MiB
    tlb_miss_interval: 3.207 cycles
    l2_latency: 290.3 cycles
    l2_usable: 0.5408
    l2_bandwidth: 8059 GB/s
    l2_request_cost: 1.859
    l2_write_cost: 2.03
    l2_atomic_cost: 2.825
    l2_atomic_line_cost: 9.875
    atomic_interval: 1.447 cycles
    float_atomic_interval: 3.473 cycles
    dram_latency: 720.7 cycles
    dram_latency_spread: 117.1 cycles
    dram_read_queueing: 61.79 cycles
    dram_copy_queueing: 176.3 cycles
    dram_read_efficiency: 0.9663
    dram_copy_efficiency: 0.9119
    dram_access_cost: 102B
