_target_: rulesplit.data.digits.DigitsDataModule
mnist: null  # a folder that holds MNIST/raw; null is scikit-learn's digits
download: false
margin: null  # black pixels around each image; null is 2 for the digits and 0 for MNIST
batch_size: 128
seed: ${seed}
