# @package model
activation: relu
learning_rate: 1e-2
