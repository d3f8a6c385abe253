# @package _global_
defaults:
  - local_independence_fast

model:
  lam: 10
  probes: 256
  correlation_weight: 0
  attempts: 1
  width: 128
