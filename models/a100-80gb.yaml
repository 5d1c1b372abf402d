format: 1
name: a100-80gb
product: NVIDIA A100-SXM4-80GB
borrows_from: h100
figures:
- origin: datasheet
  source: NVIDIA A100 datasheet and architecture whitepaper (quoted second hand)
  values:
    compute_capability: 8.0
    multiprocessors: 108
    clock: 1410 MHz
    tensor_clock: 1410 MHz
    memory: 80GiB
    l2_size: 40MiB
    dram_bandwidth: 2039 GB/s
    fp32_rate: 64 per cycle
    fp16_rate: 128 per cycle
    fp64_rate: 32 per cycle
    integer_rate: 64 per cycle
    tensor_f16_rate: 1024 per cycle
    tensor_tf32_rate: 512 per cycle
    tensor_int8_rate: 2048 per cycle
    tensor_fp64_rate: 64 per cycle
- origin: published
  source: >-
    github.com/RRZE-HPC/gpu-benches, on an A100 80GB. gpu-latency has the latencies, gpu-l2-cache the bandwidth of L2,
    and gpu-stream 1,776 GB/s for read and 1,737 GB/s for scale
  values:
    l1_latency: 33 cycles
    l2_latency: 206 cycles
    dram_latency: 552 cycles
    l2_bandwidth: 5400 GB/s
    dram_read_efficiency: 0.871
    dram_copy_efficiency: 0.852
- origin: borrowed
  source: the 40 GB card, as measured by Luo et al., arXiv:2402.13499, table IV (quoted second hand)
  values:
    shared_latency: 29 cycles
- origin: borrowed
  source: 80% of PCIe 4.0 x16, about what the Hopper cards reach of theirs
  values:
    host_to_device: 25.2 GB/s
    device_to_host: 25.2 GB/s
