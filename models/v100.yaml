format: 1
name: v100
product: Tesla V100-SXM2-16GB
borrows_from: h100
figures:
- origin: datasheet
  source: >-
    NVIDIA A100 Tensor Core GPU Architecture whitepaper, comparison of data-centre GPUs (quoted second hand)
  values:
    compute_capability: 7.0
    multiprocessors: 80
    clock: 1530 MHz
    tensor_clock: 1530 MHz
    memory: 16GiB
    l2_size: 6MiB
    dram_bandwidth: 900 GB/s
    fp32_rate: 64 per cycle
    fp16_rate: 64 per cycle
    fp64_rate: 32 per cycle
    integer_rate: 64 per cycle
    tensor_f16_rate: 512 per cycle
    tensor_int8_rate: absent
- origin: published
  source: >-
    github.com/RRZE-HPC/gpu-benches, on a V100 PCIe. gpu-latency has 154 ns in L2 and 314 ns in DRAM, gpu-cache the
    bandwidth of L2, and gpu-stream 867 GB/s for read and 809 GB/s for scale
  values:
    l1_latency: 28 cycles
    l2_latency: 235 cycles
    dram_latency: 480 cycles
    l2_bandwidth: 2440 GB/s
    dram_read_efficiency: 0.963
    dram_copy_efficiency: 0.899
- origin: published
  source: Jia et al., arXiv:1804.06826, on a V100 PCIe (quoted second hand)
  values:
    shared_latency: 19 cycles
- origin: published
  source: github.com/accel-sim/accel-sim-framework, the tuner's output for a TITAN V, which has the same chip
  values:
    fp16_latency: 6 cycles
- origin: borrowed
  source: all of L2 counts, since this chip's is not cut in two as Hopper's is
  values:
    l2_usable: 1
- origin: borrowed
  source: 80% of PCIe 3.0 x16, about what the Hopper cards reach of theirs
  values:
    host_to_device: 12.6 GB/s
    device_to_host: 12.6 GB/s
