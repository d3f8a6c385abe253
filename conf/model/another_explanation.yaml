defaults:
  - ensemble

_target_: rulesplit.training.peers.AnotherExplanation
cutoff: 0.67
lam: 1.0
lam_ramp: [0, 0]
probes: 0
