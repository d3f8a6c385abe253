seed: 101
task: dsprites
name: dsprites
returns: selection_score
callbacks: {}
normal:
  activation: relu
  start: dense
  length: 0.3
baselines:
  enabled: false
  svm_rows: 10000
explain:
  rows: 0
data:
  _target_: rulesplit.paper.dsprites.EncodedSprites
  source: rendered
  cache: null
  url: null
  sha256: null
  seed: 101
  vae: null
  rows_per_class: 200
  test_rows: 200
  unlabelled_rows: 200
  sampled: false
  batch_size: 128
  label_noise: 0.0
encoder:
  _target_: rulesplit.paper.dsprites.frozen_vae
  path: null
model:
  _target_: rulesplit.training.local_independence.LocalIndependence
  n_members: 3
  member: null
  wide: auto
  decay: 5.0
  width: 4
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
  lam: 0.3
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
