defaults:
  - local_independence

method: divdis
