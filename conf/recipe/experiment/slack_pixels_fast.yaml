# @package _global_
model:
  steps: 1000
  probes: 0  # the penalty alone is on trial here
  correlation_weight: 0
  attempts: 1
