# @package model
activation: relu
lam: 10
