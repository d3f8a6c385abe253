# @package _global_
defaults:
  - override /data: coloured

task: colours
baselines: null

explain:
  rows: 0

model:
  member: {_target_: rulesplit.nn.conv.SmallCNN}
  steps: 600
  attempts: 1
