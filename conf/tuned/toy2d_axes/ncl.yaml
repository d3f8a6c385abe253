# @package model
lam: 1
start: dense
learning_rate: 0.003
