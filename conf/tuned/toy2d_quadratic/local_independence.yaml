# @package model
steps: 1500
