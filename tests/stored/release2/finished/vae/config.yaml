seed: 101
task: vae
name: dsprites_vae
returns: measures.vae.reconstruction
callbacks: {}
normal: null
baselines: null
explain: null
data:
  _target_: rulesplit.data.images.sprite_images
  source: rendered
  cache: null
  url: null
  sha256: null
  seed: 101
  batch_size: 32
model:
  _target_: rulesplit.training.beta_vae.BetaVAE
  network: broadcast
  latents: 10
  gamma: 1.0
  capacity: 20.0
  capacity_steps: 100
  patches: 48
  steps: 60
  optimizer: muon
  learning_rate: 0.003
  schedule: trapezoid
  clip: 300.0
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
