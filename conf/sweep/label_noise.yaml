# @package _global_
# The share of training labels that are flipped.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: 0,1,2,3,4
      data.label_noise: 0,0.05,0.1,0.2
