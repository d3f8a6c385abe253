"""Grouped permutation importance: a model's score when a set of columns is shuffled."""

from collections.abc import Callable, Collection, Hashable, Iterator, Sequence

import numpy as np
import pandas as pd

from rulesplit.arrays import Floats
from rulesplit.find.describe.findings import Reliance
from rulesplit.find.search.scores import Score, critical
from rulesplit.find.search.targets import Classes, Target

ANSWERS, MOST_DRAWS = 10_000, 10  # a small table is permuted repeatedly, to reach ANSWERS rows


def measure_reliance(
    answer: Callable[[pd.DataFrame], Floats],
    table: pd.DataFrame,
    y: Floats,
    target: Target,
    column_sets: Sequence[Collection[Hashable]],
    seed: int | None,
) -> tuple[Score, list[Reliance]]:
    """Return the model's score, and its reliance on each set of columns.

    A set is "broken" by permuting its columns together across rows. They keep their joint
    distribution, and become independent of the target and the other columns.
    """
    rng, before = np.random.default_rng(seed), answer(table.copy())
    intact = _score(before[None], y, target)
    lead = intact.value - (1 / len(np.unique(y)) if isinstance(target, Classes) else 0)

    def broken(columns: Collection[Hashable]) -> Iterator[Floats]:
        for _ in range(min(-(-ANSWERS // len(table)), MOST_DRAWS)):
            rows, order = table.copy(), rng.permutation(len(table))
            for name in columns:
                rows[name] = table[name].take(order).set_axis(table.index)
            yield answer(rows)

    found = []
    for columns in column_sets:
        after = np.array(list(broken(columns)))
        score = _score(after, y, target)
        lost = float(np.clip((intact.value - score.value) / lead, 0, 1)) if lead > 0 else np.nan
        found.append(Reliance(lost, score, float(target.differ(after, before).mean())))
    return intact, found


def _score(answers: Floats, y: Floats, target: Target) -> Score:
    """Balanced accuracy or R², as a mean over several draws of the answers (draws, rows)."""
    if isinstance(target, Classes):
        by_class = pd.Series((answers == y).mean(0)).groupby(y)
        # Add half a row's worth of variance, so that an interval never shrinks to a point.
        spread = by_class.var(ddof=0) + 0.5 / by_class.size()
        value, error = (
            by_class.mean().mean(),
            np.sqrt((spread / by_class.size()).sum()) / len(spread),
        )
    else:
        loss, guessing = ((answers - y) ** 2).mean(0), (y - y.mean()) ** 2
        value = 1 - loss.sum() / guessing.sum()
        error = np.linalg.norm(loss - (1 - value) * guessing) / guessing.sum()
    reach = critical() * error
    least = 0 if isinstance(target, Classes) else -np.inf
    return Score(float(value), float(max(value - reach, least)), float(min(value + reach, 1)))
