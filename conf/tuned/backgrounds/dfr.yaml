# @package model
inverse_l1: 0.3
