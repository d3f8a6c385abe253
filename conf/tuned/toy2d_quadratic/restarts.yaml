# @package model
activation: relu
