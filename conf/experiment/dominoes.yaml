# @package _global_
defaults:
  - override /data: benchmark
  - override /encoder: pretrained

task: rows
baselines: null

explain:
  rows: 0

model:
  steps: 600  # linear members need few
  learning_rate: 3e-2
  attempts: 1

encoder:
  size: [256, 128]  # four times the images' own, as the encoder was trained on large ones

data:
  benchmark: dominoes
  top: digits  # or garments
  photos: [automobile, truck]
  figures: null  # 0 and 1, or coat and dress
