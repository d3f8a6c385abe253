# @package model
share_weight: 1
start: dense
