# @package _global_
defaults:
  - override /data: sample8d

model:
  n_members: 4

baselines:
  enabled: true
