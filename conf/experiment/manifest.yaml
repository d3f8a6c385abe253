# @package _global_
defaults:
  - override /data: manifest
  - override /encoder: pretrained

task: rows
baselines: null

explain:
  rows: 0

model:
  n_members: null
  steps: 600  # linear members need few
  learning_rate: 3e-2
  attempts: 1
