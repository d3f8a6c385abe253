# @package _global_
model:
  box_weight: 0  # an encoder made the rows, and the unlabelled images cover their domain
  scarcity_weight: 0.6  # with less, three members often trade rules
  steps: 1200
  attempts: 2

normal:
  length: 0.3
