# @package _global_
# The weight of cos². The paper prints 0.1, and its authors ran 2.56 and 25.6.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: 0,1,2,3,4
      model.lam: 0,0.1,1,2.56,25.6
