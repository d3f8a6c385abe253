# @package _global_
# The best that scripts/tune_methods.py found on each problem. Other experiments get toy8d's.
defaults:
  - local_independence_fast

model:
  lam: 0.5
  probes: 0
  correlation_weight: 0
  attempts: 1
  lam_ramp: [0, 0]
