# @package _global_
defaults:
  - override /data: latents
  - override /encoder: beta_vae

task: dsprites

model:
  n_members: 3
  steps: 6000
