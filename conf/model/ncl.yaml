defaults:
  - local_independence

method: ncl
