# @package _global_
model:
  activation: relu
  learning_rate: 1e-4
  epochs: 200

baselines:
  svm_rows: null
