defaults:
  - sprites

_target_: rulesplit.experiments.paper.dsprites.EncodedSprites
vae: null  # a checkpoint or run folder of experiment=dsprites_vae; null is the shipped one
rows_per_class: 46080  # together, an eighth of dSprites
test_rows: 10000
unlabelled_rows: 50000
sampled: false
batch_size: 128
label_noise: 0.0
