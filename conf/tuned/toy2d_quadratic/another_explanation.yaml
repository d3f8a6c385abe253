# @package model
cutoff: 1
activation: relu
