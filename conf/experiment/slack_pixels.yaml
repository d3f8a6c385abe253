# @package _global_
defaults:
  - override /data: digits

task: slack_pixels
returns: measures.with_remedy.cos2_by_spread
normal: null
baselines: null
explain: null

model:
  member: {_target_: rulesplit.nn.conv.ConvNet}
  wide: false
  rescale: false
  gradient_weights: spread  # the remedy; the plain penalty is always trained beside it
  steps: 400
  probes: 0
  attempts: 1
