# @package model
learning_rate: 0.003
