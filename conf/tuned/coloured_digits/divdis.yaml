# @package _global_
model:
  lam: 10
  share_weight: 0
  learning_rate: 3e-3
  optimizer: {_target_: torch.optim.Adam, weight_decay: 0.001}
