# @package _global_
# The authors' settings in 2D. ../experiment has what differs elsewhere.
data:
  batch_size: 256

model:
  _target_: rulesplit.training.local_independence.OrthogonalGradients
  wide: false
  width: 256
  activation: softplus
  start: dense
  logits: 2  # our reading: the paper is silent, and with 1 the 8D run ends short of its figures
  rescale: false
  steps: null
  epochs: 50
  learning_rate: 1e-3
  schedule: constant
  lam: 2.56  # not the paper's 0.1: their code sums the penalty over 256 rows with weight 0.01
  lam_ramp: [0, 0]
  probes: 0
  attempts: 1
  good_enough: 0

normal:
  activation: ${model.activation}
  start: ${model.start}
  length: 1.0
  epochs: 50
  learning_rate: 1e-3

trainer:
  threads: null  # all cores
