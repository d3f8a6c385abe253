# @package _global_
# From one member to two more than the experiment has rules.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: 0,1,2,3,4
      model.n_members: range(1,${past_members:${model.n_members},3})
