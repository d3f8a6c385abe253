# @package _global_
defaults:
  - override /data: latents

task: dsprites

model:
  n_members: 3
