# @package _global_
defaults:
  - override /data: grid2d

data:
  problem: toy2d_axes

model:
  n_members: 2

paper: {activation: softplus, learning_rate: 1e-3, epochs: 50}
