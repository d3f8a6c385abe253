# @package _global_
model:
  steps: 2500

normal:
  length: 0.3
