# @package _global_
model:
  steps: 1500

normal:
  length: 0.3
