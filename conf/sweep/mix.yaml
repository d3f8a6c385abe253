# @package _global_
# Every method against the share of unlabelled rows on which the rules disagree.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: 0,1,2,3,4
      data.mix: 0,0.05,0.1,0.5,1
      model: local_independence,restarts,bagging,ncl,divdis,dbat,another_explanation,ace,dfr
