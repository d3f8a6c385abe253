"""Whether rules really differ. Low cos² alone is no evidence, as slack columns give it for free."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesClassifier

from rulesplit.data.problems import Floats
from rulesplit.discovery.sample import SHUFFLED_ROWS, Classes, Sample
from rulesplit.discovery.scout import Group
from rulesplit.seeds import derive_seed

ROOM = 0.005  # the share of shuffled rows that are clearly unlike any real one


def disagreement(labels: NDArray[np.generic]) -> Floats:
    """The share of rows on which each two members differ: (rows, M) -> (M, M)."""
    shares: Floats = (labels[:, :, None] != labels[:, None, :]).mean(0)
    return shares


def between_pairs(matrix: Floats) -> Floats:
    """The entries for the pairs a < b."""
    return matrix[np.triu_indices(len(matrix), 1)]


def likeness_within_classes(log_odds: Floats, y: Classes) -> float:
    """The highest rank correlation of two members' log-odds (rows, M) among rows of one class.

    Members that read one signal through different correlated columns rise and fall together.
    """
    ranks = pd.DataFrame(log_odds).groupby(y).rank(pct=True)
    return float(between_pairs(ranks.corr().fillna(1).to_numpy()).max())


def has_room(sample: Sample, group: Group) -> bool:
    """Whether shuffling these columns makes rows that the table clearly lacks.

    Accurate rules agree on rows like the table's. So without such rows, no two of them can differ.
    """
    real = sample.x[:SHUFFLED_ROWS, sorted(group)]
    rows = np.vstack([real, sample.shuffled()[: len(real), sorted(group)]])
    ranks = np.stack([np.unique(c, return_inverse=True)[1] for c in rows.T], axis=1)
    seed = derive_seed(sample.seed, "room")
    trees = ExtraTreesClassifier(
        60, max_features=None, min_samples_leaf=3, bootstrap=True, oob_score=True, random_state=seed
    )
    trees.fit(ranks, np.arange(len(rows)) >= len(real))
    return bool((trees.oob_decision_function_[len(real) :, 1] > 0.85).mean() > ROOM)
