_target_: rulesplit.data.arrays.ArraysDataModule
path: ???  # an .npz with x and y, and perhaps unlabelled, test_x, test_y, test_groups and rules
numeric: false  # true for a target of whole numbers that are no classes
batch_size: 128
val_share: 0.0  # of the labelled rows, to hold out for val/loss
label_noise: 0.0
seed: ${seed}
