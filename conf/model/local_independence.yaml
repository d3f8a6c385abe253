# The recipe adds the other keys.
method: local_independence
n_members: ???
member: null  # or any module, such as {_target_: torch.nn.Linear, in_features: 2, out_features: 1}
