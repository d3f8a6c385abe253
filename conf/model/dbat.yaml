defaults:
  - ensemble

_target_: rulesplit.training.peers.DBat
lam: 0.03
lam_ramp: [0, 0]
