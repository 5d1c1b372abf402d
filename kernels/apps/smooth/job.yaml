format: 1
about: Replaces each pixel of an image by the mean of those within a radius
source: smooth.cu
settings:
  radius: 1
split:
  data: f32
halo: radius
concatenate:
  smoothed: f32[columns]
launches:
  - block: [128, 8]
    threads: [columns, rows]
    args: [data, smoothed, columns, rows, radius]
