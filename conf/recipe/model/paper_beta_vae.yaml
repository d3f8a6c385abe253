# @package _global_
# For a GPU. Two CPU cores would need about a week.
data:
  batch_size: 64

model:
  network: paper
  capacity_steps: 100000
  patches: null
  steps: 7800000  # as in the authors' checkpoint
  optimizer: adam
  learning_rate: 5e-4
  schedule: constant
  clip: null

trainer:
  threads: null  # all cores
  log_points: 1000
  validations: 100
