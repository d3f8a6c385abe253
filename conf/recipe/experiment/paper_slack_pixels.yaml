# @package _global_
# The paper gives no settings for this figure, so these follow its 2D runs.
model:
  activation: relu
  steps: 1000
  epochs: null

normal: null

trainer:
  threads: 1
