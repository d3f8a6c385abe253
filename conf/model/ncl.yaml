defaults:
  - ensemble

_target_: rulesplit.training.peers.NegativeCorrelation
lam: 0.5
lam_ramp: [0, 0]
probes: 0
