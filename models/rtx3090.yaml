format: 1
name: rtx3090
product: NVIDIA GeForce RTX 3090
borrows_from: rtx-a6000
figures:
- origin: datasheet
  source: >-
    NVIDIA Ampere GA102 whitepaper (quoted second hand); the tensor rates are those with 32-bit sums; the memory as
    sellers list it
  values:
    compute_capability: 8.6
    multiprocessors: 82
    clock: 1695 MHz
    tensor_clock: 1695 MHz
    memory: 24GiB
    l2_size: 6MiB
    dram_bandwidth: 936 GB/s
    tensor_f16_rate: 256 per cycle
    tensor_tf32_rate: 128 per cycle
- origin: datasheet
  source: CUDA C++ Best Practices Guide, throughput of native arithmetic instructions (quoted second hand)
  values:
    fp32_rate: 128 per cycle
    fp64_rate: 2 per cycle
- origin: borrowed
  source: the A40's L2 bandwidth for a multiprocessor and cycle
  values:
    l2_bandwidth: 2358 GB/s
- origin: borrowed
  source: the RTX 4090, which has GDDR6X too
  values:
    dram_read_efficiency: 0.92
    dram_copy_efficiency: 0.92
