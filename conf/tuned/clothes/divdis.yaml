# @package model
lam: 3
share_weight: 0
decay: 1.5
