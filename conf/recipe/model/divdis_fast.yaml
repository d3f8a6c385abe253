# @package _global_
# The best that scripts/tune_methods.py found on each problem. Other experiments get toy8d's.
defaults:
  - local_independence_fast

model:
  lam: ${per_experiment:30,{toy2d_quadratic:10}}
  probes: 256
  correlation_weight: 0
  attempts: 1
  lam_ramp: ${per_experiment:[0,0],{toy2d_axes:[0.1,0.4],toy2d_rotated:[0.1,0.4]}}
  activation: ${per_experiment:quadratic,{toy2d_axes:relu,toy2d_rotated:relu,toy2d_quadratic:relu,dsprites:relu}}
  width: 128  # the heads share it

normal:  # as beside our method
  width: 64
