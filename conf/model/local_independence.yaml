defaults:
  - ensemble

_target_: rulesplit.training.local_independence.LocalIndependence
correlation_weight: 3.0
correlation_ramp: [0.2, 0.5]  # behind cos², or members trade rules between regions
contrast_weight: 4.0
guard: 0.015
attempts: 3
