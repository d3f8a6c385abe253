# @package _global_
# Several jobs at a time on this machine.
defaults:
  - override /hydra/launcher: joblib

hydra:
  mode: MULTIRUN
  launcher:
    n_jobs: 2  # each takes a core and up to 2 GB
    batch_size: 1
    pre_dispatch: n_jobs  # with jobs in a queue, a stopped worker would start the next

trainer:
  progress_bar: false
