# @package _global_
defaults:
  - override /data: grid2d

data:
  problem: toy2d_oblique
