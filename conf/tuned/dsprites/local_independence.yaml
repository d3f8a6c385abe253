# @package _global_
model:
  lam: 0.3  # latents are only nearly orthogonal
  steps: 2000

normal:
  length: 0.3
