seed: 101
task: synthetic
name: toy2d_axes
baselines:
  enabled: false
  svm_rows: 10000
explain:
  rows: 0
data:
  _target_: rulesplit.data.modules.ProblemDataModule
  problem: toy2d_axes
  grid_side: 50
  rows_per_class: null
  test_rows: 500
  seed: 101
  label_noise: 0.0
  batch_size: 128
model:
  method: bagging
  n_members: 2
  member: null
  width: 4
  activation: quadratic
  start: auto
  logits: 1
  rescale: true
  steps: 60
  epochs: null
  learning_rate: 0.001
  schedule: one_cycle
  lam: 0
  lam_ramp:
  - 0.1
  - 0.4
  gradient_weights: varying
  probes: 0
  correlation_weight: 0
  correlation_ramp:
  - 0.2
  - 0.5
  attempts: 1
  good_enough: 0.02
trainer:
  accelerator: auto
  threads: 1
  log_points: 4
  validations: 2
  progress_bar: false
  checkpoint_seconds: 0
logger:
  kind: csv
recipe_name: fast
normal:
  activation: relu
  start: dense
  learning_rate: 0.01
  steps: 20
paper:
  activation: softplus
  learning_rate: 0.001
  epochs: 50
