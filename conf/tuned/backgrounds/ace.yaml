# @package model
lam: 1
lam_ramp: [0.1, 0.4]
