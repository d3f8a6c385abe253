defaults:
  - ensemble

_target_: rulesplit.training.local_independence.LocalIndependence
correlation_weight: 3.0
correlation_ramp: [0.2, 0.5]  # behind cos², or members trade rules between regions
sparsity_weight: 0.1
scarcity_weight: 0.2
logit_weight: 0.005
guard: 0.015
box_weight: null  # from 0 to 1; null follows the data
unmixing: null  # of linear heads, from 0 to 1; null follows the evidence of conflict
attempts: 4
