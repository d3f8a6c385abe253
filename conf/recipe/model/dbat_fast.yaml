# @package _global_
# The best that scripts/tune_methods.py found on each problem. Other experiments get toy8d's.
defaults:
  - local_independence_fast

model:
  lam: 0.03
  probes: 256
  correlation_weight: 0
  attempts: 1
  lam_ramp: ${per_experiment:[0,0],{toy2d_quadratic:[0.1,0.4],dsprites:[0.1,0.4]}}
  activation: ${per_experiment:quadratic,{toy2d_quadratic:relu}}
