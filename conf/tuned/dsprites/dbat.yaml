# @package model
lam: 0.3
lam_ramp: [0.1, 0.4]
start: dense
learning_rate: 0.03
