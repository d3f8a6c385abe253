# @package model
activation: relu
lam_ramp: [0.1, 0.4]
