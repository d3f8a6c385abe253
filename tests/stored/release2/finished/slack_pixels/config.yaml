seed: 101
task: slack_pixels
name: slack_pixels
returns: measures.with_remedy.cos2_by_spread
callbacks: {}
normal: null
baselines: null
explain: null
data:
  _target_: rulesplit.data.digits.DigitsDataModule
  mnist: null
  download: false
  margin: null
  batch_size: 128
  seed: 101
model:
  _target_: rulesplit.training.local_independence.LocalIndependence
  n_members: 2
  member:
    _target_: rulesplit.nn.conv.ConvNet
    channels: 2
    width: 4
  wide: false
  decay: 5.0
  width: 64
  activation: quadratic
  start: auto
  logits: 1
  rescale: false
  gradient_weights: spread
  steps: 60
  epochs: null
  optimizer: adam
  learning_rate: 0.01
  schedule: one_cycle
  lam: 1.0
  lam_ramp:
  - 0.1
  - 0.4
  probes: 0
  attempts: 1
  good_enough: 0.02
  correlation_weight: 0
  correlation_ramp:
  - 0.2
  - 0.5
  contrast_weight: 4.0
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
recipe_name: fast
