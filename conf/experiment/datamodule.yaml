# @package _global_
defaults:
  - override /data: datamodule

task: rows
baselines: null

explain:
  rows: 0

model:
  n_members: null
