# @package model
inverse_l1: 30
