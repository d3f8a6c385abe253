defaults:
  - ensemble

_target_: rulesplit.training.references.DFR
per_group: 50  # new labels
inverse_l1: 1.0
lam: 0
probes: 0
