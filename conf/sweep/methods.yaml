# @package _global_
# Our method and its peers.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: 0,1,2,3,4
      model: local_independence,restarts,bagging,ncl,divdis,dbat,another_explanation
