# @package _global_
model:
  steps: 3000

normal:
  length: 0.3
