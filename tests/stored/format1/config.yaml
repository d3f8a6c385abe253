seed: 100
name: toy2d_axes
recipe_name: fast
baselines:
  enabled: false
  svm_rows: 10000
data:
  _target_: rulesplit.data.modules.ProblemDataModule
  problem: toy2d_axes
  grid_side: 50
  rows_per_class: null
  test_rows: 1000
  seed: 100
  batch_size: 128
model:
  n_members: 2
  member: null
  width: 4
  activation: quadratic
  start: auto
  rescale: true
  steps: 300
  epochs: null
  learning_rate: 0.05
  schedule: one_cycle
  lam: 1.0
  lam_ramp:
  - 0.1
  - 0.4
  probes: 256
  correlation_weight: 3.0
  correlation_ramp:
  - 0.2
  - 0.5
  attempts: 1
  good_enough: 0.02
trainer:
  accelerator: auto
  threads: 1
  log_points: 50
  validations: 10
  progress_bar: false
normal: {}
paper:
  activation: softplus
  learning_rate: 0.001
  epochs: 50
