# Equation 2 alone, with our members and schedule. recipe=paper has the authors' own.
defaults:
  - ensemble

_target_: rulesplit.training.local_independence.OrthogonalGradients
probes: 0
