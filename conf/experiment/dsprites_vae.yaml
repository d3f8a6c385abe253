# @package _global_
defaults:
  - override /data: sprites
  - override /model: beta_vae

task: vae
baselines: null
explain: null
