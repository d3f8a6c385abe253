seed: 101
task: synthetic
name: toy2d_axes
returns: selection_score
callbacks: {}
normal:
  activation: relu
  start: dense
  length: 1.0
  width: 64
baselines:
  enabled: false
  svm_rows: 10000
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
  batch_size: 128
  seed: 101
  label_noise: 0.0
model:
  _target_: rulesplit.training.peers.DivDis
  n_members: 2
  member: null
  wide: auto
  decay: 5.0
  width: 4
  activation: relu
  start: auto
  logits: 1
  rescale: true
  gradient_weights: varying
  steps: 60
  epochs: null
  optimizer: adam
  learning_rate: 0.01
  schedule: one_cycle
  lam: 30
  lam_ramp:
  - 0.1
  - 0.4
  probes: 256
  attempts: 1
  good_enough: 0.02
  share_weight: 1.0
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
