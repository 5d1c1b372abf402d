format: 1
name: l4
product: NVIDIA L4
borrows_from: l40s
figures:
- origin: datasheet
  source: a published deviceQuery listing of such a card
  values:
    compute_capability: 8.9
    multiprocessors: 58
    memory: 22518MiB
    l2_size: 48MiB
    dram_bandwidth: 300 GB/s
- origin: datasheet
  source: CUDA C++ Best Practices Guide, throughput of native arithmetic instructions (quoted second hand)
  values:
    fp32_rate: 128 per cycle
    fp64_rate: 2 per cycle
- origin: published
  source: github.com/sitar-lab/NeuSight, whose large additions of two arrays reach 233 GB/s on an L4
  values:
    dram_copy_efficiency: 0.777
- origin: borrowed
  source: >-
    the clock of an L40 at its limit of 300 W, in gpu-roofline of github.com/RRZE-HPC/gpu-benches. The L4 boosts to
    2040 MHz, but has less power for each multiprocessor, so it is unlikely to hold more
  values:
    clock: 1605 MHz
    tensor_clock: 1605 MHz
- origin: borrowed
  source: >-
    the L40's L2 bandwidth for a multiprocessor and cycle at the boost, its cycles in L1, its 251 ns in DRAM, and its
    ratio of reads to copies
  values:
    l1_latency: 34 cycles
    l2_bandwidth: 1750 GB/s
    dram_latency: 403 cycles
    dram_read_efficiency: 0.846
