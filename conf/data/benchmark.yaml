_target_: rulesplit.data.benchmarks.BenchmarkDataModule
benchmark: ???
mix: 0.5  # the share of unlabelled rows on which the two rules disagree
shortcut: 1.0  # the share of labelled rows on which the shortcut holds
labelled_rows: 2000
unlabelled_rows: 3400
test_rows: 1000

cifar: ${oc.env:RULESPLIT_CIFAR,null}  # each is a folder or an archive
mnist: ${oc.env:RULESPLIT_MNIST,null}
fashion: ${oc.env:RULESPLIT_FASHION,null}
sentences: ${oc.env:RULESPLIT_SENTENCES,null}
download: false  # whether to fetch images that have no path

batch_size: 128
val_share: 0.0  # of the labelled rows, to hold out for val/loss
label_noise: 0.0
seed: ${seed}
