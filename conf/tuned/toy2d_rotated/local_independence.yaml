# @package _global_
model:
  steps: 600

normal:
  length: 0.3
