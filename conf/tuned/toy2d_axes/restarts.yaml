# @package model
activation: relu
learning_rate: 3e-3
