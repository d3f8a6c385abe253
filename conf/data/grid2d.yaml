_target_: rulesplit.data.synthetic.ProblemDataModule
problem: ???
grid_side: 50  # about half of the points are kept
rows_per_class: null
test_rows: 25000
mix: null  # the share of unlabelled rows on which the rules disagree; null for no such rows
unlabelled_rows: 4000
batch_size: 128
seed: ${seed}
label_noise: 0.0
