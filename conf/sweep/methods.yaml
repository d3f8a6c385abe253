# @package _global_
# Our method and its peers.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: local_independence,restarts,bagging,ncl,divdis,dbat
      seed: 0,1,2,3,4
