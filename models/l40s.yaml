format: 1
name: l40s
product: NVIDIA L40S
borrows_from: h100
figures:
- origin: datasheet
  source: the deviceQuery listing in the README of the crate cuda-device-query
  values:
    compute_capability: 8.9
    multiprocessors: 142
    memory: 45373MiB
    l2_size: 96MiB
    dram_bandwidth: 864 GB/s
- origin: datasheet
  source: >-
    NVIDIA's specifications as mullet.se and hmc-tech.com list them, with 366 TFLOP/s for halves, 183 for tf32, 91.6
    for plain halves and 733 TOP/s for bytes at 2520 MHz
  values:
    fp16_rate: 64 per cycle
    tensor_f16_rate: 512 per cycle
    tensor_tf32_rate: 256 per cycle
    tensor_int8_rate: 1024 per cycle
- origin: datasheet
  source: CUDA C++ Best Practices Guide, throughput of native arithmetic instructions (quoted second hand)
  values:
    fp32_rate: 128 per cycle
    fp64_rate: 2 per cycle
- origin: published
  source: >-
    github.com/RRZE-HPC/gpu-benches, gpu-roofline on the L40s. The second card there has this one's 2520 MHz and 350
    W, and holds this clock under load
  values:
    clock: 2175 MHz
    tensor_clock: 2175 MHz
- origin: borrowed
  source: >-
    the L40, which has the same chip and memory, in github.com/RRZE-HPC/gpu-benches. gpu-latency has 13.7 ns in L1,
    110 ns in L2 and 251 ns in DRAM, gpu-l2-cache the bandwidth of L2, and gpu-stream 845 GB/s for read and 776 GB/s
    for scale
  values:
    l1_latency: 30 cycles
    l2_latency: 239 cycles
    dram_latency: 546 cycles
    l2_bandwidth: 5230 GB/s
    dram_read_efficiency: 0.978
    dram_copy_efficiency: 0.898
- origin: borrowed
  source: the rate of the plain pipe for fp64
  values:
    tensor_fp64_rate: 2 per cycle
- origin: borrowed
  source: all of L2 counts, since this chip's is not cut in two as Hopper's is
  values:
    l2_usable: 1
- origin: borrowed
  source: 80% of PCIe 4.0 x16, about what the Hopper cards reach of theirs
  values:
    host_to_device: 25.2 GB/s
    device_to_host: 25.2 GB/s
