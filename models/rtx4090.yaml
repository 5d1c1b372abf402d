format: 1
name: rtx4090
product: NVIDIA GeForce RTX 4090
borrows_from: l40s
figures:
- origin: datasheet
  source: >-
    NVIDIA Ada GPU Architecture whitepaper, appendix A (quoted second hand); the rate for halves is that with 32-bit
    sums; the clock and the memory as sellers list them
  values:
    compute_capability: 8.9
    multiprocessors: 128
    clock: 2520 MHz
    tensor_clock: 2520 MHz
    memory: 24GiB
    l2_size: 72MiB
    dram_bandwidth: 1008 GB/s
    tensor_f16_rate: 256 per cycle
    tensor_int8_rate: 1024 per cycle
- origin: datasheet
  source: CUDA C++ Best Practices Guide, throughput of native arithmetic instructions (quoted second hand)
  values:
    fp32_rate: 128 per cycle
    fp64_rate: 2 per cycle
- origin: published
  source: Luo et al., arXiv:2402.13499, tables IV and V (quoted second hand)
  values:
    shared_latency: 30.1 cycles
    l2_latency: 273 cycles
    dram_latency: 541.5 cycles
    dram_read_efficiency: 0.92
    dram_copy_efficiency: 0.92
- origin: borrowed
  source: half of the rate for halves, as on the L40S
  values:
    tensor_tf32_rate: 128 per cycle
- origin: borrowed
  source: the L40's L2 bandwidth for a multiprocessor and cycle, and its cycles in L1
  values:
    l1_latency: 34 cycles
    l2_bandwidth: 4771 GB/s
