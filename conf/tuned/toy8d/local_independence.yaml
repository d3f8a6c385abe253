# @package model
steps: 2500
