# What every method shares, with the values of recipe=fast.
_target_: ???
n_members: 2  # null is the number of rules, and at least 2
member: null  # or any module, such as {_target_: torch.nn.Linear, in_features: 2, out_features: 1}
wide: auto  # true for linear heads, false for networks; auto is true for an encoder's features
decay: 5.0  # of linear heads' weights, times the number of labelled rows
width: 64
activation: quadratic
start: columns
logits: 1
rescale: auto  # true for our networks, and false for your own member
shape: null  # of a row as your member gets it; null is the data's own, and [-1] is flat
gradient_weights: varying

steps: 3000
epochs: null
optimizer: adam  # or any, such as {_target_: torch.optim.SGD, momentum: 0.9}
learning_rate: 1e-2
schedule: one_cycle

lam: 1.0
lam_ramp: [0.1, 0.4]  # a penalty before the labels are fitted leaves members stuck near linear
probes: 256

attempts: 1
good_enough: 0.02
