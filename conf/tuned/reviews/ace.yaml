# @package model
lam: 0.3
