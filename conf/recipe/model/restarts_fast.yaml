# @package _global_
defaults:
  - local_independence_fast

model:
  lam: 0
  probes: 0
  correlation_weight: 0
  attempts: 1
