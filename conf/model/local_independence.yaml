# The recipe adds the other keys.
n_members: ???
member: null  # or any module, such as {_target_: torch.nn.Linear, in_features: 2, out_features: 1}
