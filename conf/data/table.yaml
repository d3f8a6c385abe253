_target_: rulesplit.data.table.TableDataModule
path: ???  # any file that `rulesplit find` reads
target: ???
split: null  # a column that says train, val, test or unlabelled
test_share: 0.2  # of the labelled rows, if there is no such column
rules: null  # columns with each true rule's label; null is the target
groups: null  # columns that make the groups of worst-group accuracy
ignore: null
hints: {}  # such as +data.hints.encoding=cp1250
numeric: null  # true for a number and false for classes; null decides as `find` does
batch_size: 128
val_share: 0.0  # of the labelled rows, to hold out for val/loss
label_noise: 0.0
seed: ${seed}
