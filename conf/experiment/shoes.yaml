# @package _global_
# Nothing is tuned on this problem.
defaults:
  - dominoes

encoder:
  size: null

data:
  top: garments
  photos: [ship, truck]
  figures: [5, 9]  # sandal and ankle boot
