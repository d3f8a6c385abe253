"""Other people's figures, shown for comparison: accuracy on each rule, in the paper's order.

`diverse` and `normal` are from the authors' notebooks (dtak/local-independence-public).
The other rows are Table 1 of Ross, Pan and Doshi-Velez (2018).
"""

PUBLISHED: dict[str, dict[str, tuple[float, ...]]] = {
    "toy2d_axes": {"diverse": (0.99, 0.99), "normal": (0.76, 0.74)},
    "toy2d_rotated": {"diverse": (0.98, 0.98), "normal": (0.77, 0.73)},
    "toy2d_quadratic": {"diverse": (0.98, 0.93), "normal": (0.82, 0.67)},
    "dsprites": {"diverse": (0.815, 0.982, 0.984), "normal": (0.623, 0.725, 0.726)},
    "toy8d": {
        "diverse": (1.00, 0.99, 0.97, 0.96),
        "normal": (0.72, 0.73, 0.59, 0.56),
        "logistic_regression": (0.70, 0.75, 0.61, 0.49),
        "decision_tree": (0.57, 0.77, 0.54, 0.57),
        "random_forest": (0.67, 0.72, 0.56, 0.50),
        "svm": (0.47, 0.55, 0.59, 0.65),
    },
}
