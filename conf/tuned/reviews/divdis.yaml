# @package model
lam: 10
share_weight: 0
decay: 15
