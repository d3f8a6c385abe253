defaults:
  - ensemble

_target_: rulesplit.training.ace.ACE
mix: null  # null is the data's true rate
lam: 0.25
lam_ramp: [0, 0]
