# @package _global_
# On the 2D and 8D problems, these are RuleSplitClassifier's defaults.
data:
  batch_size: 128

model:
  width: 64
  activation: quadratic
  start: auto
  logits: 1
  rescale: true
  steps: 3000
  epochs: null
  learning_rate: 1e-2
  schedule: one_cycle
  lam: ${per_experiment:1.0,{dsprites:0.3}}  # latents are only nearly orthogonal
  lam_ramp: [0.1, 0.4]  # a penalty before the labels are fitted leaves members stuck near linear
  gradient_weights: varying
  probes: 256
  correlation_weight: 3.0
  correlation_ramp: [0.2, 0.5]  # behind cos², or members trade rules between regions
  attempts: 3
  good_enough: 0.02

normal:  # an ordinary network, with the same width and schedule
  activation: relu
  start: dense

baselines:
  svm_rows: 10000  # its time grows with the square of the rows
