format: 1
about: Spreads heat over a plate whose edges keep their temperature
source: heat.cu
settings:
  steps: none
  tolerance: none
split:
  data: f32
halo: 1
concatenate:
  heat: f32[columns]
max:
  change: f32
launches:
  - block: 256
    threads: [columns, (own_rows + 15) / 16]
    args: [data, heat, columns, rows, own_start, own_rows, change]
repeat:
  times: steps
  until: change <= tolerance
  carry:
    data: heat
  overwrites: true
