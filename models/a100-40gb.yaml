format: 1
name: a100-40gb
product: NVIDIA A100-PCIE-40GB
borrows_from: a100-80gb
figures:
- origin: datasheet
  source: NVIDIA A100 Tensor Core GPU Architecture whitepaper, comparison of data-centre GPUs (quoted second hand)
  values:
    compute_capability: 8.0
    multiprocessors: 108
    clock: 1410 MHz
    tensor_clock: 1410 MHz
    memory: 40GiB
    l2_size: 40MiB
    dram_bandwidth: 1555 GB/s
    fp32_rate: 64 per cycle
    fp16_rate: 128 per cycle
    fp64_rate: 32 per cycle
    integer_rate: 64 per cycle
    tensor_f16_rate: 1024 per cycle
    tensor_tf32_rate: 512 per cycle
    tensor_int8_rate: 2048 per cycle
    tensor_fp64_rate: 64 per cycle
- origin: published
  source: Luo et al., arXiv:2402.13499, tables IV and V (quoted second hand)
  values:
    shared_latency: 29 cycles
    dram_read_efficiency: 0.9
    dram_copy_efficiency: 0.9
