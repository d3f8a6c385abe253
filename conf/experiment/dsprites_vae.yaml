# @package _global_
defaults:
  - override /data: sprites
  - override /model: beta_vae

task: vae
returns: measures.vae.reconstruction
normal: null
baselines: null
explain: null

data:
  batch_size: 32
