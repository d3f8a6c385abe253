# @package _global_
defaults:
  - ensemble@model

model:
  _target_: rulesplit.training.peers.Bagging
  learning_rate: 3e-2
  lam: 0
  probes: 0

normal:  # as beside our method
  learning_rate: 1e-2
