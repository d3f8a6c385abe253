# @package model
share_weight: 1
lam_ramp: [0.1, 0.4]
