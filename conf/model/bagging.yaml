defaults:
  - local_independence

method: bagging
