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

data:
  benchmark: reviews
  labelled_rows: 400
  unlabelled_rows: 380
  test_rows: 400
