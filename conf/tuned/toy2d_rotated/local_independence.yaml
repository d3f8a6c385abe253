# @package _global_
model:
  steps: 1200

normal:
  length: 0.3
