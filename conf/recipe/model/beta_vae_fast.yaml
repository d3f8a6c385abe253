# @package _global_
data:
  batch_size: 32

model:
  network: broadcast
  capacity_steps: 100  # a slow ramp starves latents early, and a slack latent never comes back
  patches: 48
  steps: 40000
  optimizer: muon
  learning_rate: 3e-3
  schedule: trapezoid
  clip: 300.0
