# @package model
share_weight: 1
activation: relu
learning_rate: 0.03
