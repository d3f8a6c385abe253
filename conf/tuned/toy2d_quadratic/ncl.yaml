# @package model
lam: 0.9
lam_ramp: [0.1, 0.4]
