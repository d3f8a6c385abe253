# @package _global_
# Nothing is tuned on this problem.
defaults:
  - backgrounds

data:
  photos: [automobile, deer]
  figures: [0, 2]  # T-shirt and pullover
