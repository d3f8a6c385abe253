# @package model
lam: 100
share_weight: 0
activation: relu
start: dense
