seed: 101
task: rows
name: arrays
returns: selection_score
callbacks: {}
normal:
  activation: relu
  start: dense
  length: 1.0
baselines: null
explain:
  rows: 0
data:
  _target_: rulesplit.data.arrays.ArraysDataModule
  path: features.npz
  numeric: false
  batch_size: 128
  label_noise: 0.0
  seed: 101
model:
  _target_: rulesplit.training.local_independence.LocalIndependence
  n_members: 2
  member: null
  wide: auto
  decay: 5.0
  width: 64
  activation: quadratic
  start: auto
  logits: 1
  rescale: true
  gradient_weights: varying
  steps: 60
  epochs: null
  optimizer: adam
  learning_rate: 0.01
  schedule: one_cycle
  lam: 1.0
  lam_ramp:
  - 0.1
  - 0.4
  probes: 256
  attempts: 1
  good_enough: 0.02
  correlation_weight: 3.0
  correlation_ramp:
  - 0.2
  - 0.5
  contrast_weight: 4.0
  wide_lam: 0.0
  guard: 0.015
trainer:
  accelerator: auto
  threads: 1
  log_points: 4
  validations: 2
  progress_bar: false
  checkpoint_seconds: 30
logger:
  _target_: null
recipe_name: fast
