seed: 101
task: synthetic
name: toy2d_axes
returns: selection_score
callbacks: {}
normal:
  activation: softplus
  start: dense
  length: 1.0
  epochs: 4
  learning_rate: 0.001
baselines:
  enabled: false
  svm_rows: null
explain:
  rows: 0
data:
  _target_: rulesplit.data.synthetic.ProblemDataModule
  problem: toy2d_axes
  grid_side: 50
  rows_per_class: null
  test_rows: 500
  mix: null
  unlabelled_rows: 4000
  batch_size: 256
  seed: 101
  label_noise: 0.0
model:
  _target_: rulesplit.training.local_independence.LocalIndependence
  n_members: 2
  member: null
  wide: false
  decay: 5.0
  width: 4
  activation: softplus
  start: dense
  logits: 2
  rescale: false
  gradient_weights: varying
  steps: null
  epochs: 12
  optimizer: adam
  learning_rate: 0.001
  schedule: constant
  lam: 2.56
  lam_ramp:
  - 0
  - 0
  probes: 0
  attempts: 1
  good_enough: 0
  correlation_weight: 0
  correlation_ramp:
  - 0
  - 0
  contrast_weight: 0
  wide_lam: 0.0
  guard: 0
trainer:
  accelerator: auto
  threads: 1
  log_points: 4
  validations: 2
  progress_bar: false
  checkpoint_seconds: 30
logger:
  _target_: null
recipe_name: paper
