# @package model
lam: 3
