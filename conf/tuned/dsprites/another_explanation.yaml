# @package model
lam: 10
learning_rate: 0.03
