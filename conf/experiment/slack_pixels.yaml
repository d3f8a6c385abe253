# @package _global_
defaults:
  - override /data: digits

task: slack_pixels
normal: null
baselines: null
explain: null

model:
  n_members: 2
  member: {_target_: rulesplit.nn.conv.ConvNet}
  rescale: false
  gradient_weights: spread  # the remedy; the plain penalty is always trained beside it
