# @package _global_
# The paper gives no settings for this figure, so these follow its 2D runs.
model:
  activation: relu
  learning_rate: 1e-3
  steps: 1000
  epochs: null

trainer:
  threads: 1
