# @package _global_
defaults:
  - ensemble@model

model:
  _target_: rulesplit.training.peers.DivDis
  width: 128  # the heads share it
  lam: 30
  share_weight: 10.0
  lam_ramp: [0, 0]

normal:  # as beside our method
  width: 64
