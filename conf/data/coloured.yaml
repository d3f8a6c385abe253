_target_: rulesplit.data.coloured.ColouredDigits
mix: 0.5  # the share of unlabelled images on which shape and colour disagree
mnist: ${oc.env:RULESPLIT_MNIST,null}  # a folder or an archive; null is scikit-learn's digits
download: false  # whether to fetch MNIST if it has no path
images: 4000  # at most
batch_size: 128
val_share: 0.0
label_noise: 0.0
seed: ${seed}
