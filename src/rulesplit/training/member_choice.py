"""Whether rows of unknown origin get linear heads or networks. Most need no torch to tell."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulesplit.arrays import Floats
from rulesplit.encoders.relevance import concentration, relevance
from rulesplit.seeds import derive_seed

TRIAL_ROWS, TRIAL_STEPS = 4000, 200


def suits_linear_heads(x: Floats, y: NDArray[Any], seed: int) -> bool:
    """Whether these labelled rows behave like an encoder's features.

    They do if the label's signal is spread over many columns, and on held-out rows a linear model
    is within two standard errors of a network. That comparison alone would not do: the labels show
    only the easiest rule, which may be linear although the others are not.

    Args:
        y: the positions of classes as integers, or a numeric target as floats.
    """
    numeric = y.dtype.kind == "f"
    if concentration(relevance(x, y, numeric)) > 0.5:
        return False
    from rulesplit.data.rows import RowsDataModule
    from rulesplit.training.fit import Method, fit_ensemble
    from rulesplit.training.runtime import Runtime

    rows = np.random.default_rng(derive_seed(seed, "member")).permutation(len(x))[:TRIAL_ROWS]
    held, train = np.split(rows, [len(rows) // 4])
    data, errors = RowsDataModule(x[train], y[train], seed=seed, numeric=numeric), []
    for wide, rate in ((True, 3e-2), (False, 1e-2)):
        method = Method(wide=wide, steps=TRIAL_STEPS, learning_rate=rate).normal()
        answers = fit_ensemble(method, data, seed, Runtime("cpu")).ensemble.predict(x[held], 0)
        wrong = (answers - y[held]) ** 2 if numeric else np.take(data.classes, answers) != y[held]
        errors.append(wrong.astype(float))
    gap = errors[0] - errors[1]
    return bool(gap.mean() <= 2 * gap.std() / np.sqrt(len(gap)))
