# @package _global_
model:
  box_weight: 0  # an encoder made the rows, and the unlabelled images cover their domain
  steps: 1200
  attempts: 3

normal:
  length: 0.3
