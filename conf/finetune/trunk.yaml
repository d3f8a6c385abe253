# One pretrained trunk under all the heads, trained after them.
copies: false
steps: 500
learning_rate: null  # null follows the size of the model's weights
batch_size: 32  # labelled images in a step, and as many unlabelled ones
augment: true  # random crops and flips
self_training: true  # our method goes on with its heads' own answers; false keeps its loss
workers: null  # processes that decode images; null is up to 8 on a GPU, and none on a CPU
