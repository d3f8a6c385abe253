defaults:
  - ensemble

_target_: rulesplit.training.references.DFR
per_group: 50  # new labels
lam: 0
probes: 0
