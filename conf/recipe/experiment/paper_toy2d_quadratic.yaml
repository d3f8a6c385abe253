# @package _global_
baselines:
  svm_rows: null
