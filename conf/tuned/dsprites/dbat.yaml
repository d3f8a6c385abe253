# @package model
lam_ramp: [0.1, 0.4]
