# @package model
lam: 0.01
activation: relu
start: dense
learning_rate: 0.003
