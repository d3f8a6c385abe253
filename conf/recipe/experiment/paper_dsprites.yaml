# @package _global_
data:
  unlabelled_rows: 0
  sampled: true

model:
  steps: 5000
  epochs: null
  lam: 25.6  # their code sums the penalty over 256 rows with weight 0.1

normal:
  epochs: null
