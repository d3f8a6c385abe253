# @package _global_
data:
  unlabelled_rows: 50000
  sampled: false

model:
  steps: 6000
