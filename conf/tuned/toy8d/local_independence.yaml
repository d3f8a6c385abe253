# @package _global_
model:
  steps: 2000

normal:
  length: 0.3
