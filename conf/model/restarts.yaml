defaults:
  - local_independence

method: restarts
