# @package model
lam: 0.3  # latents are only nearly orthogonal
steps: 2000
