defaults:
  - ensemble

_target_: rulesplit.training.references.Ceiling
lam: 0
probes: 512
