# @package _global_
# The best that scripts/tune_methods.py found on each problem. Other experiments get toy8d's.
defaults:
  - local_independence_fast

model:
  lam: 0
  probes: 0
  correlation_weight: 0
  attempts: 1
  learning_rate: ${per_experiment:1e-3,{toy2d_axes:3e-3,toy2d_rotated:3e-3,dsprites:3e-2}}
  activation: ${per_experiment:quadratic,{toy2d_axes:relu,toy2d_rotated:relu,toy2d_quadratic:relu,dsprites:relu}}

normal:  # as beside our method
  learning_rate: 1e-2
