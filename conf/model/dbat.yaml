defaults:
  - local_independence

method: dbat
