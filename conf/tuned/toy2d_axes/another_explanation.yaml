# @package model
lam: 0.01
cutoff: 0.33
activation: relu
start: dense
