_target_: rulesplit.training.beta_vae.BetaVAE
network: broadcast
latents: 10
gamma: 1.0
capacity: 20.0  # nats
capacity_steps: 100  # a slow ramp starves latents early, and a slack latent never comes back
patches: 48
steps: 40000
optimizer: muon
learning_rate: 3e-3
schedule: trapezoid
clip: 300.0
