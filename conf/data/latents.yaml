defaults:
  - sprites

vae: null  # a checkpoint or run folder of experiment=dsprites_vae; null is the shipped one
rows_per_class: 46080  # together, an eighth of dSprites
test_rows: 10000
label_noise: 0.0
