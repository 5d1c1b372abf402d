format: 1
name: rtx5090
product: NVIDIA GeForce RTX 5090
borrows_from: rtx4090
figures:
- origin: datasheet
  source: a published deviceQuery listing of such a card
  values:
    compute_capability: 12.0
    multiprocessors: 170
    clock: 2407 MHz
    tensor_clock: 2407 MHz
    memory: 32109MiB
    l2_size: 96MiB
    dram_bandwidth: 1792 GB/s
    fp32_rate: 128 per cycle
- origin: datasheet
  source: >-
    NVIDIA's Blackwell GeForce whitepaper (quoted second hand), which has 209.5 TFLOP/s for halves with 32-bit sums
  values:
    tensor_f16_rate: 256 per cycle
- origin: borrowed
  source: the L40's L2 bandwidth for a multiprocessor and cycle
  values:
    l2_bandwidth: 6052 GB/s
- origin: borrowed
  source: 80% of PCIe 5.0 x16, about what the Hopper cards reach of theirs
  values:
    host_to_device: 50.4 GB/s
    device_to_host: 50.4 GB/s
